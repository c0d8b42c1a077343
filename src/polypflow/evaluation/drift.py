"""How far what a model is shown, and what it answers, lie from its own data."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import ArrayLike

from polypflow.data.manifest import Box, Sample
from polypflow.data.media.frames import load_pictures
from polypflow.data.media.images import Picture
from polypflow.data.quality import MIN_SIDE, middle_of, sharpness_of

SCORE = "score"

_DECILES = np.arange(1, 10) / 10
_MAX_REFERENCE_SAMPLES = 300

Features = dict[str, list[float]]


def picture_features(picture: Picture, view: Box) -> Features:
    middle = middle_of(picture, view)
    red, green, blue, _ = cv2.mean(middle)
    total = red + green + blue
    return {
        "brightness": [total / 3],
        "redness": [red / (total + 1)],
        "sharpness": [sharpness_of(middle)],
    }


def spread(samples: Sequence[Sample], most: int = _MAX_REFERENCE_SAMPLES) -> list[Sample]:
    return list(samples[:: 1 + (len(samples) - 1) // most or 1])


def picture_reference(samples: Sequence[Sample], cache: Path) -> Features:
    """The deciles of the training pictures' features."""
    some = spread([sample for sample in samples if sample.split == "train"])
    pairs = zip(some, load_pictures(some, MIN_SIDE, cache), strict=True)
    rows = [picture_features(picture, sample.view_xyxy) for sample, picture in pairs]
    return {name: _deciles([row[name] for row in rows]) for name in rows[0]}


def score_reference(scores: ArrayLike) -> Features:
    return {SCORE: _deciles(scores)} if np.size(scores) else {}


def stability_index(deciles: Sequence[float], values: Sequence[float]) -> float:
    """The population stability index: under 0.1 is steady, and over 0.25 a clear shift."""
    # A decile that equals its neighbour does not say how much lay at or under it.
    is_exact = (np.diff([-np.inf, *deciles]) > 0) & (np.diff([*deciles, np.inf]) > 0)
    edges, expected = np.array(deciles)[is_exact], np.diff([0, *_DECILES[is_exact], 1])
    counts = np.bincount(np.searchsorted(edges, values), minlength=len(expected)) + 0.5
    seen = counts / counts.sum()
    return float((seen - expected) @ np.log(seen / expected))


def _deciles(values: ArrayLike) -> list[float]:
    return np.quantile(np.asarray(values, float), _DECILES).tolist()
