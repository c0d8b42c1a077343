"""A capture is one lesion in one picture. This is how a network sees it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from polypflow.data.manifest import Box, Lesion, Sample
from polypflow.data.media.images import Picture
from polypflow.data.quality import middle_of, sharpness_of
from polypflow.evaluation.boxes import box_area

DECODE_SIDE = 480
"""Lesions are small, so pictures are decoded well above the network's size."""

_LOOSENESS = 0.12


@dataclass(frozen=True)
class Capture:
    sample: Sample
    lesion: Lesion
    number: int
    """Among its picture's lesions."""

    @property
    def is_premalignant(self) -> bool:
        return self.lesion.diagnosis == "premalignant"

    @property
    def lesion_key(self) -> str:
        """Equal for captures of one lesion."""
        sample = self.sample
        own = self.lesion.lesion_id or sample.lesion_id or f"{sample.file}#{self.number}"
        return repr((sample.source, sample.patient, sample.procedure, own))

    @property
    def columns(self) -> dict[str, str | None]:
        sample = self.sample
        return {**dict(sample.attributes), "light_mode": sample.light_mode, "centre": sample.centre}

    @property
    def area_share(self) -> float:
        return area_share(self.lesion.box_xyxy, self.sample.view_xyxy)


def captures_of(samples: Sequence[Sample]) -> list[Capture]:
    return [Capture(s, lesion, n) for s in samples for n, lesion in enumerate(s.lesions)]


def area_share(box: Box, view: Box) -> float:
    return float(box_area(np.array(box)) / box_area(np.array(view)))


def crop_box(box: Box, margin: float, picture: Picture, view: Box) -> Box:
    """The box with its margin, which stays within the field of view."""
    corners, limits = np.reshape(box, (2, 2)), np.reshape(view, (2, 2))
    reach = margin * np.ptp(corners, axis=0)
    low = np.maximum(corners[0] - reach, np.minimum(limits[0], corners[0])).clip(0)
    high = np.minimum(corners[1] + reach, np.maximum(limits[1], corners[1]))
    return (low[0], low[1], min(high[0], picture.width), min(high[1], picture.height))


def loosened(box: Box, view: Box, random: np.random.Generator) -> Box:
    """Each edge moved at random, much as a detector's are."""
    sides = np.tile(np.subtract(box[2:], box[:2]), 2)
    moves = sides * random.normal(0, _LOOSENESS, 4).clip(-0.3, 0.3)
    low, high = np.minimum(view[:2], box[:2]), np.maximum(view[2:], box[2:])
    x1, y1, x2, y2 = (box + moves).clip(np.tile(low, 2), np.tile(high, 2)).tolist()
    return (x1, y1, x2, y2)


class Quality(NamedTuple):
    brightness: float
    sharpness: float


def quality_of(crop: np.ndarray, picture: Picture, view: Box) -> Quality:
    """Sharpness is the view's, since every small lesion is blurred once it is enlarged."""
    return Quality(max(cv2.mean(crop)), sharpness_of(middle_of(picture, view)))
