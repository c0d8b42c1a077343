"""A detector's figures, and the threshold that its validation figures recommend."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from polypflow.data.manifest import Sample
from polypflow.detection.predictor import Predictor
from polypflow.evaluation.boxes import true_boxes
from polypflow.evaluation.degradation import Alter, unaltered
from polypflow.evaluation.intervals import at_least_wilson, bootstrap, ratio
from polypflow.evaluation.matching import Matches, Scored
from polypflow.evaluation.scores import Scores
from polypflow.store.bundles import Estimate

SIZE_GROUPS = {"small": (0, 0.05), "medium": (0.05, 0.15), "large": (0.15, np.inf)}
"""By a box's share of its image's area."""
THRESHOLDS = np.arange(1, 100) / 100
FALSE_ALERTS = "frame_false_positive_rate"

_SMOOTHING_STEPS = 15
_F1_TIE = 0.01


@dataclass(frozen=True)
class Results:
    """What a detector found in each sample."""

    samples: Sequence[Sample]
    images: Sequence[Scored]

    @classmethod
    def of(
        cls,
        predictor: Predictor,
        samples: Sequence[Sample],
        cache: Path,
        label: str,
        alter: Alter = unaltered,
    ) -> Self:
        detections = predictor.scan(samples, cache, label, alter)
        images = [
            Scored(
                true_boxes(sample),
                found.boxes_xyxy,
                found.scores,
                sample.width * sample.height,
            )
            for sample, found in zip(samples, detections, strict=True)
        ]
        return cls(samples, images)

    @cached_property
    def with_polyps(self) -> list[Scored]:
        return [image for image in self.images if len(image.true_xyxy)]

    @cached_property
    def matches(self) -> Matches:
        return Matches.of(self.with_polyps)

    @cached_property
    def matches_by_size(self) -> dict[str, Matches]:
        return {name: Matches.of(self.with_polyps, sizes) for name, sizes in SIZE_GROUPS.items()}

    @cached_property
    def alarm_scores(self) -> np.ndarray:
        """The best score on each polyp-free frame."""
        return np.array([i.scores.max(initial=0) for i in self.images if not len(i.true_xyxy)])

    def by_threshold(self) -> dict[str, np.ndarray]:
        """Each figure that can be measured, at each of THRESHOLDS."""
        curves = {}
        if self.with_polyps:
            points = [self.matches.at_threshold(threshold) for threshold in THRESHOLDS]
            curves = {name: np.array([point[name] for point in points]) for name in points[0]}
        if self.alarm_scores.size:
            curves[FALSE_ALERTS] = (self.alarm_scores[:, None] >= THRESHOLDS).mean(axis=0)
        return curves

    def metrics(self, threshold: float) -> dict[str, Estimate]:
        """Box figures cover the images with polyps; false alerts cover the polyp-free frames."""
        return self._box_metrics(threshold) | self._alert_metrics(threshold)

    def scores(self, threshold: float) -> Scores:
        has_polyp = np.array([bool(sample.lesions) for sample in self.samples])
        alerts = self.alarm_scores >= threshold

        def measure(weights: np.ndarray) -> dict[str, float]:
            polyps, free, figures = weights[has_polyp], weights[~has_polyp], {}
            if self.with_polyps:
                small = self.matches_by_size["small"].at_threshold(threshold, polyps)["recall"]
                figures = self.matches.average_precision(polyps)
                figures |= self.matches.at_threshold(threshold, polyps) | {"recall_small": small}
            return figures | {FALSE_ALERTS: ratio(free[alerts].sum(), free.sum())}

        return Scores(self.samples, measure)

    def _box_metrics(self, threshold: float) -> dict[str, Estimate]:
        if not self.with_polyps:
            return {}

        def measure(weights: np.ndarray) -> dict[str, float]:
            figures = self.matches.average_precision(weights)
            figures |= self.matches.at_threshold(threshold, weights)
            for size, matches in self.matches_by_size.items():
                figures[f"recall_{size}"] = matches.at_threshold(threshold, weights)["recall"]
                for name, value in matches.average_precision(weights).items():
                    figures[f"{name}_{size}"] = value
            return figures

        estimates = bootstrap(measure, self._groups(with_polyps=True))
        counted = {f"recall_{size}": matches for size, matches in self.matches_by_size.items()}
        for name, matches in (counted | {"recall": self.matches}).items():
            if name in estimates:
                estimates[name] = at_least_wilson(estimates[name], matches.true_counts.sum())
        return estimates

    def _alert_metrics(self, threshold: float) -> dict[str, Estimate]:
        alerts = self.alarm_scores >= threshold
        if not alerts.size:
            return {}
        rate = bootstrap(
            lambda weights: {FALSE_ALERTS: ratio(weights[alerts].sum(), weights.sum())},
            self._groups(with_polyps=False),
        )
        return {FALSE_ALERTS: at_least_wilson(rate[FALSE_ALERTS], alerts.size)}

    def _groups(self, *, with_polyps: bool) -> list[str]:
        return [s.group or s.file for s in self.samples if bool(s.lesions) == with_polyps]


def choose_threshold(validation: Results, max_false_alert_rate: float) -> float:
    """The highest threshold with all but the best F1, among those that keep alerts in the limit.

    F1 is smoothed, since its bare peak on a few hundred images is mostly luck. Near-ties go to
    the quieter threshold, since procedures have far more polyp-free frames than validation data.
    If none with half the best F1 keeps the limit, the fewest alerts among those are accepted.
    """
    curves = validation.by_threshold()
    padded = np.pad(curves["f1"], _SMOOTHING_STEPS // 2, mode="edge")
    f1 = np.convolve(padded, np.ones(_SMOOTHING_STEPS) / _SMOOTHING_STEPS, mode="valid")
    alerts = curves.get(FALSE_ALERTS, np.zeros_like(THRESHOLDS))
    useful = curves["f1"] >= curves["f1"].max() / 2
    allowed = useful & (alerts <= max(max_false_alert_rate, alerts[useful].min()))
    return float(THRESHOLDS[allowed & (f1 >= f1[allowed].max() - _F1_TIE)].max())
