"""From a clip's maps (T, S, S) to its masks (T, S, S), with SAM 2."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from polypflow.evaluation.classification import sigmoid
from polypflow.localization.maps import (
    box_of,
    candidate_points,
    enlarged,
    largest_part,
    peak_of,
    seed_frame,
)

if TYPE_CHECKING:
    from polypflow.localization.segmenter import Encoded, Segmenter

TRACK_MARGIN = 1.2
MIN_CONFIDENCE = 0.755
_MIN_AGREEMENT = 0.4


def masks_by_tracks(
    segmenter: Segmenter, frame_at: Callable[[int], Encoded], maps: np.ndarray
) -> np.ndarray:
    """WSPolypNet: the best of five tracks, and a frame's own peak where that track is unsure."""
    seed, size = seed_frame(maps), maps.shape[1]
    tracks = segmenter.propagate(frame_at, len(maps), seed, candidate_points(maps[seed]))
    scores = [track_score(enlarged(track, size) > 0, maps) for track in tracks]
    logits = enlarged(tracks[chosen_track(scores)], size)
    for index in np.flatnonzero([needs_fallback(one) for one in logits]):
        own = segmenter.from_point(frame_at(int(index)), peak_of(maps[index]))
        logits[index] = enlarged(own[None], size)[0]
    return logits > 0


def track_score(masks: np.ndarray, maps: np.ndarray) -> float:
    """The mean over frames of the map's mean inside the mask's box. An empty frame scores 0."""
    total = 0.0
    for mask, one_map in zip(masks, maps, strict=True):
        x1, y1, x2, y2 = box_of(mask)
        total += one_map[y1:y2, x1:x2].mean() if x2 > x1 else 0
    return total / len(masks)


def chosen_track(scores: list[float]) -> int:
    """The first stays unless another beats it by more than 20%."""
    best = int(np.argmax(scores))
    return best if scores[best] > TRACK_MARGIN * scores[0] else 0


def needs_fallback(logits: np.ndarray) -> bool:
    inside = logits[logits > 0]
    return not inside.size or bool(sigmoid(inside).mean() < MIN_CONFIDENCE)


def sharpened(segmenter: Segmenter, frame: Encoded, rough: np.ndarray) -> np.ndarray:
    """Of SAM's masks for a rough one's box, that most like it. If none is, the rough one stays."""
    size = len(rough)
    proposals = enlarged(segmenter.from_box(frame, box_of(rough) / size), size) > 0
    agreement = (proposals & rough).sum(axis=(1, 2)) / (proposals | rough).sum(axis=(1, 2))
    return (
        largest_part(proposals[agreement.argmax()]) if agreement.max() >= _MIN_AGREEMENT else rough
    )
