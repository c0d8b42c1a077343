"""A risk model's figures by capture, lesion and patient, and by size and light mode."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from polypflow.evaluation.classification import calibration_error, confusion_figures, roc_auc
from polypflow.evaluation.intervals import at_least_wilson, bootstrap, ratio
from polypflow.risk.captures import Capture
from polypflow.risk.judge import Call
from polypflow.risk.rules import VERDICTS, rows_by_key, rule_on_patient
from polypflow.store.bundles import Estimate

_MAX_LIGHT_MODES = 6


class Judged(NamedTuple):
    capture: Capture
    call: Call
    cutoff: float
    """That of the model that judged it, which in cross-validation is its fold's."""


@dataclass(frozen=True)
class Answers:
    """On captures, lesions or patients. Wherever one must choose, uncertain is premalignant."""

    labels: np.ndarray
    scores: np.ndarray
    verdicts: np.ndarray
    """As places in VERDICTS."""
    groups: list[str]
    are_probabilities: bool

    @classmethod
    def on(cls, units: Sequence[Sequence[Judged]], scope: str) -> Self:
        """Each unit is the captures that the rule layer gives one verdict."""
        return cls(
            np.array([any(one.capture.is_premalignant for one in unit) for unit in units]),
            np.array([_score(unit, scope) for unit in units]),
            np.array([_verdict(unit, scope) for unit in units]),
            [unit[0].capture.sample.group or unit[0].capture.sample.file for unit in units],
            all(len(unit) == 1 for unit in units),
        )

    @cached_property
    def metrics(self) -> dict[str, Estimate]:
        estimates = bootstrap(self.measure, self.groups)
        for name, count in (
            ("sensitivity", self.labels.sum()),
            ("specificity", (~self.labels).sum()),
        ):
            if name in estimates:
                estimates[name] = at_least_wilson(estimates[name], count)
        return estimates

    @property
    def confusion(self) -> list[list[int]]:
        """Benign then premalignant by histology, against VERDICTS."""
        return np.bincount(3 * self.labels + self.verdicts, minlength=6).reshape(2, 3).tolist()

    def measure(self, weights: np.ndarray) -> dict[str, float]:
        figures = confusion_figures(self.labels, self.verdicts > 0, weights)
        figures["roc_auc"] = roc_auc(self.labels, self.scores, weights)
        figures["uncertain_share"] = ratio(weights @ (self.verdicts == 1), weights.sum())
        if self.are_probabilities:
            figures["calibration_error"] = calibration_error(self.labels, self.scores, weights)
        return figures


def breakdown(judged: Sequence[Judged], scope: str) -> dict[str, Answers]:
    """The first is by capture. A level that the data has no ids for is left out."""
    return {title: Answers.on(units, scope) for title, units in _slices(judged) if units}


def flat_metrics(slices: dict[str, Answers]) -> dict[str, Estimate]:
    """`roc_auc` by capture, and the others as in `roc_auc_by_patient`."""
    flat: dict[str, Estimate] = {}
    for place, (title, answers) in enumerate(slices.items()):
        suffix = re.sub(r"\W+", "_", f" {title.lower()}") if place else ""
        flat |= {name + suffix: estimate for name, estimate in answers.metrics.items()}
    return flat


def _slices(judged: Sequence[Judged]) -> Iterator[tuple[str, list[list[Judged]]]]:
    def units(keys: list[str | None]) -> list[list[Judged]]:
        return [[judged[row] for row in rows] for key, rows in rows_by_key(keys).items() if key]

    yield "By capture", [[one] for one in judged]
    lesions = units([one.capture.lesion_key for one in judged])
    yield "By lesion", lesions if len(lesions) < len(judged) else []
    yield "By patient", units([one.capture.sample.patient for one in judged])
    sizes = [np.median([one.capture.area_share for one in lesion]) for lesion in lesions]
    thirds = np.array_split(np.argsort(sizes), 3) if np.ptp(sizes) else []
    for title, third in zip(("Smallest", "Middle", "Largest"), thirds, strict=False):
        yield f"{title} third", [[one] for lesion in third for one in lesions[lesion]]
    modes = sorted(units([one.capture.sample.light_mode for one in judged]), key=len, reverse=True)
    for lit in modes[:_MAX_LIGHT_MODES]:
        yield f"Light {lit[0].capture.sample.light_mode}", [[one] for one in lit]


def _score(unit: Sequence[Judged], scope: str) -> float:
    """The mean probability of the likeliest lesion or, pooled by patient, of all captures."""
    keys = [scope == "lesion" and one.capture.lesion_key for one in unit]
    probabilities = np.array([one.call.probability for one in unit])
    return max(probabilities[rows].mean() for rows in rows_by_key(keys).values())


def _verdict(unit: Sequence[Judged], scope: str) -> int:
    verdicts, lesions = [one.call.verdict for one in unit], [one.capture.lesion_key for one in unit]
    return VERDICTS.index(rule_on_patient(verdicts, lesions, unit[0].cutoff, scope).verdict)
