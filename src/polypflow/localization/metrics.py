"""A localizer's figures: CorLoc and Dice by frame, and recall and specificity by clip and bag."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import cv2
import numpy as np

from polypflow.data.field_of_view import to_view
from polypflow.data.manifest import Sample
from polypflow.evaluation.boxes import box_area, box_iou, true_boxes
from polypflow.evaluation.classification import confusion_figures, roc_auc
from polypflow.evaluation.intervals import Measure, at_least_wilson, bootstrap, ratio
from polypflow.evaluation.scores import Scores
from polypflow.localization.clips import Rows, bags_of
from polypflow.localization.predictor import Located
from polypflow.store.bundles import Estimate

CORLOC_LEVELS = {"corloc30": 0.3, "corloc50": 0.5, "corloc70": 0.7}
SMALL_SHARE = 0.05

Units = Sequence[tuple[Rows, float]]
"""Clips or bags, each with its score."""
Means = dict[str, tuple[np.ndarray, np.ndarray]]
"""Each figure is the mean of its values among the frames that its flags mark."""


@dataclass(frozen=True)
class Mark:
    """How one method did on one frame. NaN where the frame's labels cannot tell."""

    box_xyxy: np.ndarray | None
    iou: float
    dice: float

    @classmethod
    def of(cls, frame: Sample, found: Located | None) -> Self:
        box = found.box_xyxy if found else None
        if not frame.lesions:
            return cls(box, np.nan, np.nan)
        iou = box_iou(box[None], true_boxes(frame)).max() if box is not None else 0
        has_masks = all(lesion.outline_xy for lesion in frame.lesions)
        return cls(box, iou, _dice(frame, found) if has_masks else np.nan)


def scores_of(
    frames: Sequence[Sample], marks: Sequence[Mark], clips: Units, thresholds: dict[str, float]
) -> Scores:
    means = _frame_means(frames, marks)
    levels = {
        suffix: ([rows[0] for rows, _ in units], _unit_measure(frames, units, threshold))
        for suffix, (units, threshold) in _levels(frames, clips, thresholds).items()
    }

    def measure(weights: np.ndarray) -> dict[str, float]:
        figures = _weighted(means, weights)
        for suffix, (firsts, of_units) in levels.items():
            figures |= {name + suffix: value for name, value in of_units(weights[firsts]).items()}
        return figures

    return Scores(frames, measure)


def frame_metrics(frames: Sequence[Sample], marks: Sequence[Mark]) -> dict[str, Estimate]:
    return mean_metrics(frames, _frame_means(frames, marks))


def _frame_means(frames: Sequence[Sample], marks: Sequence[Mark]) -> Means:
    """A frame with a polyp and no mask is a miss. Its size is that of its largest polyp."""
    iou, dice = (np.array([getattr(mark, name) for mark in marks]) for name in ("iou", "dice"))
    sizes = np.array(
        [box_area(true_boxes(f)).max(initial=0) / (f.width * f.height) for f in frames]
    )
    boxed, is_free = ~np.isnan(iou), np.array([frame.presence == "none" for frame in frames])
    has_mask = np.array([mark.box_xyxy is not None for mark in marks])
    means = {
        "dice": (np.nan_to_num(dice), ~np.isnan(dice)),
        "frame_false_positive_rate": (has_mask, is_free),
    }
    subsets = {"": boxed, "_small": boxed & (sizes <= SMALL_SHARE), "_large": sizes > SMALL_SHARE}
    for name, level in CORLOC_LEVELS.items():
        means |= {name + suffix: (iou > level, among) for suffix, among in subsets.items()}
    return means


def _weighted(means: Means, weights: np.ndarray) -> dict[str, float]:
    return {k: ratio(weights @ (v * among), weights @ among) for k, (v, among) in means.items()}


def mean_metrics(frames: Sequence[Sample], means: Means) -> dict[str, Estimate]:
    estimates = bootstrap(partial(_weighted, means), [one.group or one.file for one in frames])
    return {
        name: at_least_wilson(one, means[name][1].sum()) if means[name][0].dtype == bool else one
        for name, one in estimates.items()
    }


def presence_metrics(
    frames: Sequence[Sample], clips: Units, thresholds: dict[str, float]
) -> dict[str, Estimate]:
    metrics = {}
    for suffix, (units, threshold) in _levels(frames, clips, thresholds).items():
        firsts = [frames[rows[0]] for rows, _ in units]
        groups = [first.group or first.file for first in firsts]
        positives = sum(first.presence == "polyp" for first in firsts)
        counts = {"recall": positives, "specificity": len(firsts) - positives}
        for name, one in bootstrap(_unit_measure(frames, units, threshold), groups).items():
            metrics[name + suffix] = at_least_wilson(one, counts[name]) if name in counts else one
    return metrics


def _levels(
    frames: Sequence[Sample], clips: Units, thresholds: dict[str, float]
) -> dict[str, tuple[Units, float]]:
    """Clips and bags, by the suffix of their figures, each with its threshold.

    A clip's own label is known only where it is polyp-free, has boxes, or is a whole bag.
    """
    bags, levels = bags_of(frames), {}
    whole = {tuple(bag) for bag in bags}
    known: Units = [
        (rows, score)
        for rows, score in clips
        if frames[rows[0]].presence == "none" or frames[rows[0]].lesions or tuple(rows) in whole
    ]
    if known:
        levels[""] = known, thresholds["clip"]
    if len(bags) < len(clips):
        scores = np.repeat([score for _, score in clips], [len(rows) for rows, _ in clips])
        levels["_by_video"] = [(bag, scores[bag].max()) for bag in bags], thresholds["video"]
    return levels


def _unit_measure(frames: Sequence[Sample], units: Units, threshold: float) -> Measure:
    labels = np.array([frames[rows[0]].presence == "polyp" for rows, _ in units])
    scores = np.array([score for _, score in units])

    def measure(weights: np.ndarray) -> dict[str, float]:
        figures = confusion_figures(labels, scores >= threshold, weights)
        return {
            "recall": figures["sensitivity"],
            "specificity": figures["specificity"],
            "roc_auc": roc_auc(labels, scores, weights),
        }

    return measure


def _dice(frame: Sample, found: Located | None) -> float:
    if not found:
        return 0
    truth = np.zeros(found.mask.shape, np.uint8)
    for lesion in frame.lesions:
        points = to_view(np.reshape(lesion.outline_xy, (-1, 2)), found.view, len(truth))
        cv2.fillPoly(truth, [np.rint(points - 0.5).astype(np.int32)], (1,))
    return 2 * (found.mask & (truth > 0)).sum() / (found.mask.sum() + truth.sum())
