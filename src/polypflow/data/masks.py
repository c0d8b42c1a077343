"""Lesions from mask images."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from polypflow.data.codecs import decode_channels
from polypflow.data.images import read_content, turn_upright
from polypflow.data.manifest import Lesion
from polypflow.errors import InputError

MAX_OUTLINE_POINTS = 64
SPECK_SHARE = 1e-4
"""A part with less than this share of the picture's area is a speck."""
SPECK_SIDE_PX = 3
_JPEG_NOISE = 32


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
    marked = _marked(pixels, lossy=content.startswith(b"\xff\xd8"))
    contours, _ = cv2.findContours(marked, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    lesions = []
    for contour in sorted(contours, key=cv2.contourArea, reverse=True):
        x, y, w, h = cv2.boundingRect(contour)
        if min(w, h) < SPECK_SIDE_PX or cv2.contourArea(contour) < SPECK_SHARE * width * height:
            continue
        box = (float(x), float(y), float(x + w), float(y + h))
        category = _category(pixels, contour) if kind == "red-green" else None
        lesions.append(Lesion(box, _outline(contour), category))
    return tuple(lesions)


def _marked(pixels: np.ndarray, lossy: bool) -> np.ndarray:
    """(H, W) uint8, non-zero on lesions."""
    if pixels.ndim == 3:
        red, green, blue, *alpha = cv2.split(pixels)
        pixels = cv2.max(cv2.max(red, green), blue)
        if alpha and alpha[0].min() < alpha[0].max():  # painted on a transparent layer
            pixels = alpha[0]
    brightest = pixels.max()
    if brightest > _JPEG_NOISE:
        return (pixels > brightest // 2).view(np.uint8)
    if lossy:
        return np.zeros(pixels.shape, np.uint8)
    return (pixels > 0).view(np.uint8)  # 0 and 1, or a number for each lesion


def _category(pixels: np.ndarray, contour: np.ndarray) -> str | None:
    """By the part's mean colour. Yellow, or any other colour, means undefined."""
    if pixels.ndim == 2:
        return None
    x, y, w, h = cv2.boundingRect(contour)
    inside = cv2.drawContours(np.zeros((h, w), np.uint8), [contour], 0, 1, -1, offset=(-x, -y))
    red, green, *_ = cv2.mean(pixels[y : y + h, x : x + w], inside)
    if red > 2 * green:
        return "neoplastic"
    return "non-neoplastic" if green > 2 * red else None


def _outline(contour: np.ndarray) -> tuple[float, ...]:
    """A few of the contour's (N, 1, 2) pixels, stretched to touch the box's four edges."""
    x, y, w, h = cv2.boundingRect(contour)
    tolerance = min(1.0, min(w, h) / 8)
    while len(points := cv2.approxPolyDP(contour, tolerance, True)[:, 0]) > MAX_OUTLINE_POINTS:
        tolerance *= 1.4
    low, span = points.min(axis=0), np.ptp(points, axis=0)
    return tuple(((points - low) / np.maximum(span, 1) * (w, h) + (x, y)).ravel().tolist())
