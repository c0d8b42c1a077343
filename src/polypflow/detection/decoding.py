"""From the network's logits to boxes. Training's validation and every predictor share this."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from polypflow.evaluation.boxes import box_iou
from polypflow.evaluation.classification import sigmoid

STRIDES = (8, 16, 32)
BINS = 16
LOWEST_SCORE = 0.001
"""Low enough to trace the whole precision-recall curve."""

_MAX_CANDIDATES = 300
_MAX_DETECTIONS = 100
_SUPPRESS_IOU = 0.5
_VOTE_IOU = 0.7


@dataclass(frozen=True)
class Detections:
    """Boxes (D, 4) and scores (D,), best first."""

    boxes_xyxy: np.ndarray
    scores: np.ndarray


@cache
def anchor_grid(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Each anchor's centre in pixels (A, 2) and its stride (A, 1)."""
    levels = []
    for stride in STRIDES:
        y, x = (np.mgrid[: size // stride, : size // stride] + 0.5) * stride
        levels.append(np.column_stack([x.ravel(), y.ravel(), np.full(x.size, stride)]))
    grid = np.concatenate(levels).astype(np.float32)
    return grid[:, :2], grid[:, 2:]


def decode(logits: np.ndarray, size: int, min_score: float) -> Detections:
    """Logits (1 + 4 * BINS, A) to detections, the same ones above it whatever `min_score` is."""
    scores = sigmoid(logits[0])
    candidates = np.flatnonzero(scores >= LOWEST_SCORE)
    candidates = candidates[np.argsort(-scores[candidates], kind="stable")[:_MAX_CANDIDATES]]
    scores = scores[candidates]
    boxes = _boxes(logits, candidates, size)

    merged: list[np.ndarray] = []
    kept: list[int] = []
    waiting = scores >= min_score
    while waiting.any() and len(kept) < _MAX_DETECTIONS:
        best = int(waiting.argmax())
        overlap = box_iou(boxes[best : best + 1], boxes)[0]
        overlap[best] = 1
        # Anchors that agree each see the edges a little differently: their mean is sharper.
        votes = scores * (overlap >= _VOTE_IOU)
        merged.append(votes @ boxes / votes.sum())
        kept.append(best)
        waiting &= overlap < _SUPPRESS_IOU
    return Detections(np.array(merged, np.float32).reshape(-1, 4), scores[kept])


def _boxes(logits: np.ndarray, anchors: np.ndarray, size: int) -> np.ndarray:
    """Each side's distance from its anchor is the mean of a distribution over BINS strides."""
    centres, strides = (values[anchors] for values in anchor_grid(size))
    count = (len(logits) - 1) // 4
    bins = logits[1:, anchors].T.reshape(-1, 4, count)
    weights = np.exp(bins - bins.max(axis=2, keepdims=True))
    means = weights @ np.arange(count, dtype=np.float32) / weights.sum(axis=2)
    reach = strides * (bins[..., 0] if count == 1 else means)  # An imported YOLO26 has no bins.
    return np.hstack([centres - reach[:, :2], centres + reach[:, 2:]]).clip(0, size)
