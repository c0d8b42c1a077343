"""Pictures for reports. They show the field of view only: side panels can name a patient."""

from collections.abc import Mapping

import cv2
import numpy as np

from polypflow.data.field_of_view import crop_view, to_view
from polypflow.data.manifest import Box
from polypflow.data.media.images import Picture
from polypflow.reports.pages import jpeg_address

Colour = tuple[int, int, int]

SIDE = 320
PER_GALLERY = 8
GREEN: Colour = (0, 230, 0)
RED: Colour = (255, 0, 0)


def annotated(
    picture: Picture,
    view_xyxy: Box,
    boxes_xyxy: Mapping[Colour, np.ndarray],
    heat: np.ndarray | None = None,
) -> str:
    """A data address of the view, with (N, 4) boxes in the original's pixels drawn on it.

    `heat` spans the view, and glows as it rises from 0 to 1.
    """
    rgb = crop_view(picture, view_xyxy, SIDE)
    if heat is not None:
        glow = 0.6 * cv2.resize(heat, (SIDE, SIDE)).clip(0, 1)[..., None] ** 2
        rgb = (rgb * (1 - glow) + glow * (0, 255, 255)).astype(np.uint8)
    for colour, boxes in boxes_xyxy.items():
        for x1, y1, x2, y2 in to_view(boxes, view_xyxy, SIDE).round().astype(int).tolist():
            # Red alone is lost on mucosa.
            cv2.rectangle(rgb, (x1, y1), (x2, y2), (0, 0, 0), 4)
            cv2.rectangle(rgb, (x1, y1), (x2, y2), colour, 2)
    return jpeg_address(rgb)
