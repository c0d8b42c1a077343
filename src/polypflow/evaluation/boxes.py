"""Geometry of xyxy boxes."""

import numpy as np

from polypflow.data.manifest import Sample


def true_boxes(sample: Sample) -> np.ndarray:
    """(G, 4), also where there are none."""
    return np.reshape([lesion.box_xyxy for lesion in sample.lesions], (-1, 4))


def box_area(boxes_xyxy: np.ndarray) -> np.ndarray:
    return (boxes_xyxy[..., 2] - boxes_xyxy[..., 0]) * (boxes_xyxy[..., 3] - boxes_xyxy[..., 1])


def box_overlap(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The area that each of (N, 4) shares with each of (M, 4), as (N, M)."""
    low = np.maximum(first[:, None, :2], second[:, :2])
    high = np.minimum(first[:, None, 2:], second[:, 2:])
    sides = np.maximum(high - low, 0)
    return sides[..., 0] * sides[..., 1]


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    shared = box_overlap(first, second)
    return shared / np.maximum(box_area(first)[:, None] + box_area(second) - shared, 1e-12)
