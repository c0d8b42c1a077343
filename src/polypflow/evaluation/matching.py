"""Match detections to true boxes as COCO does, once, so that any resample is quick to score."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from polypflow.evaluation.boxes import box_area, box_iou
from polypflow.evaluation.intervals import ratio

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_LEVELS = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class Scored:
    """One image's true boxes (G, 4), and its detections (D, 4) and scores (D,), best first."""

    true_xyxy: np.ndarray
    boxes_xyxy: np.ndarray
    scores: np.ndarray
    image_area: float

    def match(self) -> np.ndarray:
        """(10, D): at each IoU threshold, the true box that a detection took, or -1."""
        iou = box_iou(self.boxes_xyxy, self.true_xyxy)
        took = np.full((len(IOU_THRESHOLDS), len(iou)), -1)
        free = np.ones((len(IOU_THRESHOLDS), iou.shape[1]), bool)
        for detection in np.flatnonzero(iou.max(axis=1, initial=0) >= IOU_THRESHOLDS[0]):
            offers = iou[detection] * free
            levels = np.flatnonzero(offers.max(axis=1) >= IOU_THRESHOLDS)
            took[levels, detection] = offers.argmax(axis=1)[levels]
            free[levels, took[levels, detection]] = False
        return took


@dataclass(frozen=True)
class Matches:
    """All detections of a set of images, best first. `weights` count each image."""

    scores: np.ndarray
    image: np.ndarray
    hit: np.ndarray
    """(10, D)"""
    false: np.ndarray
    """(10, D). Outside the size range, a detection is neither a hit nor false."""
    true_counts: np.ndarray

    @classmethod
    def of(cls, images: Sequence[Scored], sizes: tuple[float, float] = (0, np.inf)) -> Self:
        """`sizes` bounds a box's share of its image's area."""
        hits, falses, true_counts = [], [], []
        for image in images:
            took = image.match()
            in_range = _within(image.true_xyxy, image.image_area, sizes)
            hits.append(np.append(in_range, False)[took])
            falses.append((took < 0) & _within(image.boxes_xyxy, image.image_area, sizes))
            true_counts.append(in_range.sum())
        scores = np.concatenate([image.scores for image in images])
        owner = np.repeat(np.arange(len(images)), [len(image.scores) for image in images])
        order = np.argsort(-scores, kind="stable")
        hit, false = np.hstack(hits)[:, order], np.hstack(falses)[:, order]
        return cls(scores[order], owner[order], hit, false, np.array(true_counts))

    def precision_curves(self, weights: np.ndarray | None = None) -> np.ndarray:
        """(10, 101): the best precision at or beyond each recall level."""
        weights = np.ones(len(self.true_counts)) if weights is None else weights
        total = self.true_counts @ weights
        curves = np.full((len(IOU_THRESHOLDS), len(RECALL_LEVELS)), np.nan)
        if not total:
            return curves
        counted = weights[self.image]
        for level, (hit, false) in enumerate(zip(self.hit, self.false, strict=True)):
            found, wrong = np.cumsum(counted[hit]), np.cumsum(counted * false)[hit]
            precision = np.append(found / np.maximum(found + wrong, 1e-12), 0)
            envelope = np.maximum.accumulate(precision[::-1])[::-1]
            curves[level] = envelope[np.searchsorted(found / total, RECALL_LEVELS)]
        return curves

    def average_precision(self, weights: np.ndarray | None = None) -> dict[str, float]:
        curves = self.precision_curves(weights)
        return {"map50": float(curves[0].mean()), "map50_95": float(curves.mean())}

    def at_threshold(self, threshold: float, weights: np.ndarray | None = None) -> dict[str, float]:
        """Precision, recall and F1 at IoU 0.5."""
        weights = np.ones(len(self.true_counts)) if weights is None else weights
        counted = weights[self.image] * (self.scores >= threshold)
        found, wrong = counted @ self.hit[0], counted @ self.false[0]
        total = self.true_counts @ weights
        return {
            "precision": ratio(found, found + wrong),
            "recall": ratio(found, total),
            "f1": ratio(2 * found, found + wrong + total),
        }


def _within(boxes_xyxy: np.ndarray, image_area: float, sizes: tuple[float, float]) -> np.ndarray:
    shares = box_area(boxes_xyxy) / image_area
    return (shares >= sizes[0]) & (shares < sizes[1])
