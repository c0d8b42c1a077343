"""Which frames may raise an alert: not those that are frozen, blurred or outside the body."""

import math
from dataclasses import dataclass
from typing import Literal, Self

import cv2
import numpy as np

from polypflow.data.manifest import Box
from polypflow.data.media.images import Picture
from polypflow.data.quality import middle_of, sharpness_of

State = Literal["live", "frozen", "blurred", "outside"]

MIN_SHARPNESS = 0.025
"""Red-outs lie near 0.01, and 199 of 200 stills with a polyp above 0.03."""
OUTSIDE_LINGERS_S = 0.5
"""One frame of a room that happens to look like tissue must not slip through."""

_THUMBNAIL_SIDE = 45
_CODEC_NOISE = 12
_DARK, _BURNT_OUT = 40, 235
_MIN_SATURATION = 0.12
_BUSY = 0.16


@dataclass(frozen=True)
class Appearance:
    thumbnail: np.ndarray
    sharpness: float
    seems_outside: bool

    @classmethod
    def of(cls, picture: Picture, view: Box) -> Self:
        middle = middle_of(picture, view)
        thumbnail = cv2.resize(middle, (_THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
        return cls(thumbnail, sharpness_of(middle), _seems_outside(middle, thumbnail))


class Screen:
    """Give it a video's frames in order."""

    def __init__(self, *, check_outside: bool = True) -> None:
        self._check_outside = check_outside
        self._outside_at_s = -math.inf
        self._last_change: np.ndarray | None = None

    def state_of(self, time_s: float, frame: Appearance) -> State:
        if frame.seems_outside and self._check_outside:
            self._outside_at_s = time_s
        if time_s - self._outside_at_s < OUTSIDE_LINGERS_S:
            return "outside"
        if frame.sharpness < MIN_SHARPNESS:
            return "blurred"
        # Against the last frame that moved, so that a slow drift adds up.
        earlier = self._last_change
        if earlier is not None and cv2.norm(frame.thumbnail, earlier, cv2.NORM_INF) <= _CODEC_NOISE:
            return "frozen"
        self._last_change = frame.thumbnail
        return "live"


def _seems_outside(middle: np.ndarray, thumbnail: np.ndarray) -> bool:
    """Tissue is strongly coloured. Where dye or narrow-band light hides its red, it is smooth."""
    red, green, blue = cv2.split(thumbnail)
    brightest, darkest = cv2.max(cv2.max(red, green), blue), cv2.min(cv2.min(red, green), blue)
    lit = (brightest > _DARK) & (darkest < _BURNT_OUT)
    if lit.mean() < 0.1:
        return False
    coloured = (brightest - darkest > _MIN_SATURATION * brightest)[lit]
    if coloured.mean() < 0.5:
        return True
    if (coloured & (red >= 0.85 * brightest)[lit]).mean() >= 0.8:
        return False
    grey = cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY)
    return bool(np.abs(cv2.Laplacian(grey, cv2.CV_32F)).mean() > _BUSY * grey.mean())
