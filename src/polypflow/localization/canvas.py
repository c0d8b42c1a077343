"""The field of view on a square canvas with its shape kept, as WSPolypNet's networks see it."""

import cv2
import numpy as np

from polypflow.data.manifest import Box


def placed(
    crops: np.ndarray, view: Box, size: int, random: np.random.Generator | None = None
) -> tuple[np.ndarray, tuple[slice, slice]]:
    """Square crops (T, S, S, 3) of a view on black canvases, and the part of those that they fill.

    With `random` they are at 90 to 100% and anywhere; otherwise at full size and centred.
    """
    extent = np.subtract(view[2:], view[:2])
    scale = random.uniform(0.9, 1) if random else 1
    width, height = np.rint(scale * size * extent / extent.max()).astype(int).tolist()
    shares = random.random(2) if random else (0.5, 0.5)
    x, y = round(shares[0] * (size - width)), round(shares[1] * (size - height))
    filled = np.s_[y : y + height, x : x + width]
    canvases = np.zeros((len(crops), size, size, 3), np.uint8)
    for canvas, crop in zip(canvases, crops, strict=True):
        canvas[filled] = cv2.resize(crop, (width, height))
    return canvases, filled
