"""Endoscope screens with a known field of view."""

import cv2
import numpy as np


def tissue(seed, size_wh=(320, 280), colour=(190, 110, 90)):
    """Smooth random shading, different for each seed."""
    shade = np.random.default_rng(seed).uniform(0.6, 1.3, (20, 20))
    shade = cv2.resize(shade, size_wh, interpolation=cv2.INTER_CUBIC)
    return (shade[..., None] * colour).clip(0, 255).astype(np.uint8)


def screen(field, at_xy=(180, 10), size_wh=(520, 300), border=0):
    """The field with its corners cut off, on a plain border."""
    (x, y), (height, width) = at_xy, field.shape[:2]
    rows, columns = np.indices((height, width))
    from_corner = np.minimum(columns, width - 1 - columns) + np.minimum(rows, height - 1 - rows)
    rgb = np.full((size_wh[1], size_wh[0], 3), border, np.uint8)
    rgb[y : y + height, x : x + width] = np.where(from_corner[..., None] < 45, border, field)
    return rgb


def jpeg(rgb, quality=90):
    return cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()
