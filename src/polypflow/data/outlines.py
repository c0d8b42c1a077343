"""Lesions as polygons (K, 2), so that their boxes stay tight however the picture is turned."""

from collections.abc import Iterable

import cv2
import numpy as np

from polypflow.data.manifest import Lesion

_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_MIN_VISIBLE_SHARE = 0.2
_MIN_SIDE_PX = 2


def outline_of(lesion: Lesion) -> np.ndarray:
    """Its own outline, else the inscribed ellipse. Either one fills the labelled box exactly."""
    points = np.reshape(lesion.outline_xy, (-1, 2))
    if len(points) < 3 or not np.ptp(points, axis=0).all():
        points = _CIRCLE
    low, high = np.reshape(lesion.box_xyxy, (2, 2))
    unit = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    return (low + unit * (high - low)).astype(np.float32)


def visible_boxes(outlines: Iterable[np.ndarray], size: int) -> np.ndarray:
    """Boxes (G, 4) around what lies inside a square picture. Mere scraps have none."""
    frame = np.array([[0, 0], [size, 0], [size, size], [0, size]], np.float32)
    boxes = []
    for outline in outlines:
        points = outline
        if outline.min() < 0 or outline.max() > size:
            hull = cv2.convexHull(outline.astype(np.float32))
            area, inside = cv2.intersectConvexConvex(hull, frame)
            if inside is None or area < _MIN_VISIBLE_SHARE * cv2.contourArea(hull):
                continue
            points = inside.reshape(-1, 2)
        if np.ptp(points, axis=0).min() >= _MIN_SIDE_PX:
            boxes.append([*points.min(axis=0), *points.max(axis=0)])
    return np.array(boxes, np.float32).reshape(-1, 4)
