"""From activation maps to scores, points and masks. Distances are those of a 224 px input."""

from collections.abc import Callable

import cv2
import numpy as np

from polypflow.evaluation.classification import sigmoid
from polypflow.localization.recipe import Recipe

TEMPERATURE = 0.5
CORNER_SHARE = 144 / 224
PEAKS = 5
_SMOOTHING_SHARE = 4 / 224
_SUPPRESSED_SHARE = 16 / 224
_BACKGROUND_QUANTILE = 0.3


def padded_length(frames: int, recipe: Recipe) -> int:
    """SlowFast's slow path takes every fourth frame."""
    return -(-frames // 4) * 4 if recipe.model.network == "slowfast_r50" else frames


def score_maps(activations: np.ndarray) -> np.ndarray:
    """(T, h, w): `softmax over space(A / 0.5) * sigmoid(A)`."""
    weights = np.exp((activations - activations.max(axis=(1, 2), keepdims=True)) / TEMPERATURE)
    return weights / weights.sum(axis=(1, 2), keepdims=True) * sigmoid(activations)


def enlarged(maps: np.ndarray, size: int) -> np.ndarray:
    return np.stack([cv2.resize(one, (size, size)) for one in maps])


def fuse_five_views(
    frames: np.ndarray, whole: np.ndarray, maps_of: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """The pixel-wise maximum of the frames' own maps (T, S, S) and those of their four corners."""
    size = frames.shape[1]
    side, fused = round(size * CORNER_SHARE), whole.copy()
    for y, x in ((0, 0), (0, size - side), (size - side, 0), (size - side, size - side)):
        corner = np.s_[:, y : y + side, x : x + side]
        fused[corner] = np.maximum(
            fused[corner], enlarged(maps_of(enlarged(frames[corner], size)), side)
        )
    return fused


def seed_frame(maps: np.ndarray) -> int:
    return int(maps.max(axis=(1, 2)).argmax())


def peak_of(one_map: np.ndarray) -> np.ndarray:
    """x and y, as shares of the map's sides."""
    y, x = np.unravel_index(one_map.argmax(), one_map.shape)
    return (np.array([x, y]) + 0.5) / one_map.shape[::-1]


def candidate_points(one_map: np.ndarray) -> np.ndarray:
    """(5, 2): the peaks of the smoothed map, best first, none within 16 px of an earlier one."""
    size = len(one_map)
    left = cv2.GaussianBlur(_from_0_to_1(one_map, one_map.min()), (0, 0), _SMOOTHING_SHARE * size)
    y, x = (np.indices(left.shape) + 0.5) / size
    points = []
    for _ in range(PEAKS):
        points.append(peak_of(left))
        left[np.hypot(x - points[-1][0], y - points[-1][1]) <= _SUPPRESSED_SHARE] = -1
    return np.array(points)


def activation_mask(activation: np.ndarray, level: float) -> np.ndarray:
    """The authors' map-only baseline: ReLU, min-max, a threshold, and the part with the peak."""
    positive = activation.clip(0)
    return part_with_peak(_from_0_to_1(positive, positive.min()), level)


def relative_heights(one_map: np.ndarray) -> np.ndarray:
    """0 at the map's background and 1 at its peak."""
    return _from_0_to_1(one_map, np.quantile(one_map[::4, ::4], _BACKGROUND_QUANTILE))


def part_with_peak(heights: np.ndarray, level: float) -> np.ndarray:
    is_high = heights > level
    _, parts = cv2.connectedComponents(is_high.view(np.uint8))
    return is_high & (parts == parts.flat[heights.argmax()])


def largest_part(mask: np.ndarray) -> np.ndarray:
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return parts == 1 + statistics[1:, cv2.CC_STAT_AREA].argmax()


def box_of(mask: np.ndarray) -> np.ndarray:
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return np.array([x, y, x + width, y + height])


def _from_0_to_1(values: np.ndarray, floor: float) -> np.ndarray:
    return (values - floor) / (values.max() - floor + 1e-12)
