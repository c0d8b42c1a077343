"""Lesions from mask images."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from polypflow.data.manifest import Lesion
from polypflow.data.media.codecs import decode_channels, to_rgb
from polypflow.data.media.images import read_content, turn_upright
from polypflow.errors import InputError

MAX_OUTLINE_POINTS = 64
SPECK_SHARE = 1e-4
"""A part with less than this share of the picture's area is a speck."""
SPECK_SIDE_PX = 3
_NOISE = 32
_NEIGHBOURS = np.ones((3, 3), np.uint8)


def lesions_from_mask(
    path: Path, kind: Literal["binary", "red-green"], size_wh: tuple[int, int]
) -> tuple[Lesion, ...]:
    """One lesion for each connected part, largest first. `size_wh` is that of the image."""
    content = read_content(path)
    stored, _, orientation = decode_channels(content, str(path), grey_jpeg=kind == "binary")
    pixels = turn_upright(stored, orientation)
    height, width = pixels.shape[:2]
    if (width, height) != tuple(size_wh):
        raise InputError(
            f"{path} is {width} x {height} but its image is {size_wh[0]} x {size_wh[1]}. "
            "Export the mask at the image's size."
        )
    pixels, offset_xy = _trimmed(pixels)
    lossy = content.startswith(b"\xff\xd8")
    if kind == "binary":
        layers: dict[str | None, np.ndarray] = {None: _marked(_strength(pixels), lossy)}
    else:
        layers = _colour_layers(to_rgb(pixels))
    parts = [
        (cv2.contourArea(contour), contour, category)
        for category, layer in layers.items()
        for contour in _contours(layer, offset_xy)
    ]
    lesions = []
    for area, contour, category in sorted(parts, key=lambda part: -part[0]):
        x, y, w, h = cv2.boundingRect(contour)
        if min(w, h) >= SPECK_SIDE_PX and area >= SPECK_SHARE * width * height:
            box = (float(x), float(y), float(x + w), float(y + h))
            lesions.append(Lesion(box, _outline(contour), category))
    return tuple(lesions)


def outline_of_mask(mask: np.ndarray) -> tuple[float, ...]:
    """The outline of the largest part of a (H, W) bool mask that is not empty."""
    return _outline(max(_contours(mask.astype(np.uint8), (0, 0)), key=cv2.contourArea))


def _trimmed(pixels: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
    """Without the black around the marks, which is most of a mask, and where that part starts."""
    rows = np.flatnonzero(pixels.reshape(len(pixels), -1).max(axis=1))
    if not rows.size:
        return pixels[:1, :1], (0, 0)
    top = max(int(rows[0]) - 1, 0)
    band = pixels[top : rows[-1] + 2]
    columns = np.nonzero(band.max(axis=0))[0]
    left = max(int(columns[0]) - 1, 0)
    return band[:, left : columns[-1] + 2], (left, top)


def _strength(pixels: np.ndarray) -> np.ndarray:
    """(H, W): the brightest channel, or the opacity of what was painted on a transparent layer."""
    if pixels.ndim == 2:
        return pixels
    red, green, blue, *alpha = cv2.split(pixels)
    if alpha and alpha[0].min() < alpha[0].max():
        return alpha[0]
    return cv2.max(cv2.max(red, green), blue)


def _marked(strength: np.ndarray, lossy: bool) -> np.ndarray:
    """(H, W) uint8, non-zero on lesions. Blurred edges are cut at half their height."""
    level = strength.max()
    if level <= _NOISE:  # 0 and 1, or a number for each lesion; in a JPEG, nothing
        return (strength > (_NOISE if lossy else 0)).view(np.uint8)
    if not lossy:  # lesions may each have a shade of their own: the dimmest flat one sets the cut
        flat = cv2.morphologyEx(strength, cv2.MORPH_GRADIENT, _NEIGHBOURS) == 0
        level = strength[flat & (strength > _NOISE)].min(initial=level)
    return (strength > level // 2).view(np.uint8)


def _colour_layers(rgb: np.ndarray) -> dict[str | None, np.ndarray]:
    """(H, W) uint8 by category, so that touching lesions of two colours stay two."""
    red, green = ((channel > 127).view(np.uint8) for channel in cv2.split(rgb)[:2])
    yellow = red & green
    # JPEG can blur the border between red and green into a thin yellow line.
    undefined = cv2.morphologyEx(yellow, cv2.MORPH_OPEN, _NEIGHBOURS)
    return {"neoplastic": red ^ yellow, "non-neoplastic": green ^ yellow, None: undefined}


def _contours(layer: np.ndarray, offset_xy: tuple[int, int]) -> Sequence[np.ndarray]:
    return cv2.findContours(layer, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=offset_xy)[0]


def _outline(contour: np.ndarray) -> tuple[float, ...]:
    """A few of the contour's (N, 1, 2) pixels, stretched to touch the box's four edges."""
    x, y, w, h = cv2.boundingRect(contour)
    tolerance = min(1.0, min(w, h) / 8)
    while len(points := cv2.approxPolyDP(contour, tolerance, True)[:, 0]) > MAX_OUTLINE_POINTS:
        tolerance *= 1.4
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    return tuple(((points - low) / np.maximum(span, 1) * (w, h) + (x, y)).ravel().tolist())
