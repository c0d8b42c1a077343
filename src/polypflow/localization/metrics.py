"""A localizer's figures: CorLoc and Dice by frame, and recall and specificity by clip and bag."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from polypflow.data.field_of_view import to_view
from polypflow.data.manifest import Sample
from polypflow.evaluation.boxes import box_area, box_iou, true_boxes
from polypflow.evaluation.classification import confusion_figures, roc_auc
from polypflow.evaluation.intervals import at_least_wilson, bootstrap, ratio
from polypflow.localization.clips import Rows, bags_of
from polypflow.localization.predictor import Located
from polypflow.store.bundles import Estimate

CORLOC_LEVELS = {"corloc30": 0.3, "corloc50": 0.5, "corloc70": 0.7}
SMALL_SHARE = 0.05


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


def frame_metrics(frames: Sequence[Sample], marks: Sequence[Mark]) -> dict[str, Estimate]:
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
    return mean_metrics(frames, means)


def mean_metrics(
    frames: Sequence[Sample], means: dict[str, tuple[np.ndarray, np.ndarray]]
) -> dict[str, Estimate]:
    """Each is the mean of its values among the frames that its flags mark."""

    def measure(weights: np.ndarray) -> dict[str, float]:
        return {k: ratio(weights @ (v * among), weights @ among) for k, (v, among) in means.items()}

    estimates = bootstrap(measure, [frame.group or frame.file for frame in frames])
    return {
        name: at_least_wilson(one, means[name][1].sum()) if means[name][0].dtype == bool else one
        for name, one in estimates.items()
    }


def presence_metrics(
    frames: Sequence[Sample], clips: Sequence[tuple[Rows, float]], thresholds: dict[str, float]
) -> dict[str, Estimate]:
    """A clip's own label is known only where it is polyp-free, has boxes, or is a whole bag."""
    bags = bags_of(frames)
    whole = {tuple(bag) for bag in bags}
    known = [
        (rows, score)
        for rows, score in clips
        if frames[rows[0]].presence == "none" or frames[rows[0]].lesions or tuple(rows) in whole
    ]
    metrics = _unit_metrics(frames, known, thresholds["clip"])
    if len(bags) < len(clips):
        scores = np.repeat([score for _, score in clips], [len(rows) for rows, _ in clips])
        by_bag = _unit_metrics(
            frames, [(bag, scores[bag].max()) for bag in bags], thresholds["video"]
        )
        metrics |= {f"{name}_by_video": estimate for name, estimate in by_bag.items()}
    return metrics


def _unit_metrics(
    frames: Sequence[Sample], units: Sequence[tuple[Rows, float]], threshold: float
) -> dict[str, Estimate]:
    firsts, scores = [frames[rows[0]] for rows, _ in units], np.array([score for _, score in units])
    if not firsts:
        return {}
    labels = np.array([first.presence == "polyp" for first in firsts])

    def measure(weights: np.ndarray) -> dict[str, float]:
        figures = confusion_figures(labels, scores >= threshold, weights)
        auc = roc_auc(labels, scores, weights)
        return {
            "recall": figures["sensitivity"],
            "specificity": figures["specificity"],
            "roc_auc": auc,
        }

    estimates = bootstrap(measure, [first.group or first.file for first in firsts])
    for name, count in (("recall", labels.sum()), ("specificity", (~labels).sum())):
        if name in estimates:
            estimates[name] = at_least_wilson(estimates[name], count)
    return estimates


def _dice(frame: Sample, found: Located | None) -> float:
    if not found:
        return 0
    truth = np.zeros(found.mask.shape, np.uint8)
    for lesion in frame.lesions:
        points = to_view(np.reshape(lesion.outline_xy, (-1, 2)), found.view, len(truth))
        cv2.fillPoly(truth, [np.rint(points - 0.5).astype(np.int32)], (1,))
    return 2 * (found.mask & (truth > 0)).sum() / (found.mask.sum() + truth.sum())
