"""A model's results on a test set, in a form that any task gives and any subset can be cut from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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

    def among(self, members: np.ndarray) -> Slice:
        """The figures on the samples that `members` marks."""

        def measure(weights: np.ndarray) -> dict[str, float]:
            spread = np.zeros(len(members))
            spread[members] = weights
            return self.measure(spread)

        return Slice(
            int(members.sum()), bootstrap(measure, np.array(self.groups)[members].tolist())
        )

    def by_setting(self) -> dict[str, dict[str, Slice]]:
        """By centre and by light mode, where the data names several."""
        slices = {}
        for setting in _SETTINGS:
            values = np.array([getattr(sample, setting) or "unknown" for sample in self.samples])
            names, counts = np.unique(values, return_counts=True)
            if len(names) > 1:
                largest = sorted(names[np.argsort(-counts)[:_MAX_SLICES]].tolist())
                slices[setting] = {name: self.among(values == name) for name in largest}
        return slices

    def resampled(self) -> Resampled:
        whole = self.measure(np.ones(len(self.groups)))
        values = {name: value for name, value in whole.items() if not np.isnan(value)}
        draws = [self.measure(weights) for weights in draw_weights(self.groups)]
        return Resampled(
            test=hash_values(sorted(set(self.groups))),
            values=values,
            draws={name: [draw[name] for draw in draws] for name in values},
            groups=self._groups_bearing_on(list(values)),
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
