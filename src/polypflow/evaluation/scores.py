"""A model's results on a test set, in a form that any task gives and any subset can be cut from."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from polypflow.data.manifest import Sample
from polypflow.evaluation.intervals import Measure, bootstrap, draw_weights
from polypflow.files import hash_values
from polypflow.store.bundles import Estimate

KEY_METRICS = {
    "detection": ("map50", "map50_95", "recall", "frame_false_positive_rate"),
    "localization": ("corloc50", "roc_auc", "roc_auc_by_video", "frame_false_positive_rate"),
    "risk": ("roc_auc", "sensitivity", "specificity"),
}
"""What models are compared on, unless others are named."""

_SETTINGS = ("centre", "light_mode")
_MAX_SLICES = 20
_ENOUGH_GROUPS = 100


class Slice(NamedTuple):
    samples: int
    metrics: dict[str, Estimate]


class Resampled(BaseModel):
    """Each figure in each resample. Those of two models on one test set pair up."""

    model_config = ConfigDict(ser_json_inf_nan="constants")

    test: str
    """A hash of the groups."""
    values: dict[str, float]
    draws: dict[str, list[float]]
    groups: dict[str, int]
    """How many patients or sequences bear on each figure, counted up to a hundred."""


@dataclass(frozen=True)
class Scores:
    samples: Sequence[Sample]
    measure: Measure

    @cached_property
    def groups(self) -> list[str]:
        return [sample.group or sample.file for sample in self.samples]

    @cached_property
    def whole(self) -> dict[str, float]:
        """The figures that can be measured."""
        figures = self.measure(np.ones(len(self.samples)))
        return {name: value for name, value in figures.items() if not np.isnan(value)}

    def only(self, is_member: Callable[[Sample], bool]) -> Scores:
        members = np.array([is_member(sample) for sample in self.samples], bool)

        def measure(weights: np.ndarray) -> dict[str, float]:
            spread = np.zeros(len(members))
            spread[members] = weights
            return self.measure(spread)

        return Scores(list(compress(self.samples, members)), measure)

    def estimates(self) -> dict[str, Estimate]:
        return bootstrap(self.measure, self.groups)

    def by_setting(self) -> dict[str, dict[str, Slice]]:
        """By centre and by light mode, where the data names several."""
        slices = {setting: self._by(setting) for setting in _SETTINGS}
        return {setting: own for setting, own in slices.items() if own}

    def _by(self, setting: str) -> dict[str, Slice]:
        def value_of(sample: Sample) -> str:
            return getattr(sample, setting) or "unknown"

        def part(name: str) -> Slice:
            members = self.only(lambda sample: value_of(sample) == name)
            return Slice(len(members.samples), members.estimates())

        largest = Counter(map(value_of, self.samples)).most_common(_MAX_SLICES)
        return {name: part(name) for name, _ in sorted(largest)} if len(largest) > 1 else {}

    def resampled(self) -> Resampled:
        draws = [self.measure(weights) for weights in draw_weights(self.groups)]
        return Resampled(
            test=hash_values(sorted(set(self.groups))),
            values=self.whole,
            draws={name: [draw[name] for draw in draws] for name in self.whole},
            groups=self._groups_bearing_on(list(self.whole)),
        )

    def _groups_bearing_on(self, metrics: list[str]) -> dict[str, int]:
        """False alerts in six sequences are six pieces of evidence, beside any number of stills."""
        names, group_of_sample = np.unique(self.groups, return_inverse=True)
        # A ranking needs both classes, which one group seldom has.
        counts = {name: len(names) if name.startswith("roc_auc") else 0 for name in metrics}
        for group in range(len(names)):
            if not (short := [name for name in metrics if counts[name] < _ENOUGH_GROUPS]):
                break
            alone = self.measure((group_of_sample == group).astype(float))
            for name in short:
                counts[name] += not (name.startswith("roc_auc") or np.isnan(alone[name]))
        return {name: min(count, _ENOUGH_GROUPS) for name, count in counts.items()}
