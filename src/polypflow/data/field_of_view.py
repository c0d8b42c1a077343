"""Find the endoscope's field of view, crop to it, and map coordinates there and back."""

from collections.abc import Iterable

import cv2
import numpy as np

from polypflow.data.manifest import Box
from polypflow.data.media.images import Picture

_GRID = 128  # the search runs on this many samples a side, whatever the picture's size
_CORNERS = np.ix_([1, -2], [1, -2])
_BRIGHTEST_BORDER = 64
_BORDER_NOISE = 6
_SCOPE_GUIDE_RGB = ((0, 120, 90), (70, 220, 190))
_THICKER_THAN_TEXT = np.ones((5, 5), np.uint8)
_MIN_SIDE_SHARE = 0.35
_MIN_VOTE_SHARE = 0.25  # low, since the lumen may darken one side for most of a clip


def picture_view(picture: Picture) -> Box:
    """A still's field of view in the original's pixels; the whole of it when unsure."""
    return find_video_view([picture])


def find_video_view(frames: Iterable[Picture | np.ndarray]) -> Box:
    """The field of view on which frames agree: in the original's pixels, or in the arrays'."""
    votes = np.zeros((_GRID, _GRID), np.int32)
    picture = None
    for frame in frames:
        picture = frame if isinstance(frame, Picture) else Picture.whole(frame)
        votes += _tissue(picture.rgb)
    if picture is None:
        raise ValueError("A field of view needs at least one frame.")
    return _view_of(votes > int(_MIN_VOTE_SHARE * votes.max()), picture.width, picture.height)


def crop_view(picture: Picture, view_xyxy: Box, size: int) -> np.ndarray:
    """The view stretched to (size, size, 3): the one preprocessing of training and inference."""
    rgb = picture.rgb
    scale = (rgb.shape[1] / picture.width, rgb.shape[0] / picture.height)
    return _resample(rgb, np.reshape(view_xyxy, (2, 2)) * scale, size)


def cut_view(picture: Picture, view_xyxy: Box, pixel_aspect: float = 1) -> np.ndarray:
    """The view in its true shape, with even sides: all that we ever write of a picture."""
    rgb = picture.rgb
    scale = (rgb.shape[1] / picture.width, rgb.shape[0] / picture.height)
    (x1, y1), (x2, y2) = np.rint(np.reshape(view_xyxy, (2, 2)) * scale).astype(int).tolist()
    width, height = (2 * max(1, round(side / 2)) for side in ((x2 - x1) * pixel_aspect, y2 - y1))
    return cv2.resize(rgb[y1:y2, x1:x2], (width, height))


def to_view(coordinates: np.ndarray, view_xyxy: Box, size: int) -> np.ndarray:
    """From the original's pixels to the crop's. The last axis holds x, y pairs."""
    origin, extent = _origin_and_extent(coordinates, view_xyxy)
    return (coordinates - origin) * (size / extent)


def from_view(coordinates: np.ndarray, view_xyxy: Box, size: int) -> np.ndarray:
    """The inverse of `to_view`."""
    origin, extent = _origin_and_extent(coordinates, view_xyxy)
    return coordinates * (extent / size) + origin


def _origin_and_extent(coordinates: np.ndarray, view_xyxy: Box) -> tuple[np.ndarray, np.ndarray]:
    x1, y1, x2, y2 = view_xyxy
    pairs = np.shape(coordinates)[-1] // 2
    dtype = np.result_type(np.asarray(coordinates), np.float32)
    return np.array([x1, y1] * pairs, dtype), np.array([x2 - x1, y2 - y1] * pairs, dtype)


def _resample(pixels: np.ndarray, corners_xy: np.ndarray, size: int) -> np.ndarray:
    """The region between two (2, 2) corners, which may cut pixels, as a size x size picture."""
    low = np.floor(corners_xy[0]).clip(0).astype(int)
    high = np.ceil(corners_xy[1]).astype(int)
    region = pixels[low[1] : high[1], low[0] : high[0]]
    origin, step = corners_xy[0] - low, (corners_xy[1] - corners_xy[0]) / size
    # Averaging pairs of pixels antialiases at a fraction of the cost of an arbitrary area resize.
    while (halve := step >= 2).any():
        factor = 1 + halve
        width, height = region.shape[1::-1] // factor
        region = cv2.resize(region[: height * factor[1], : width * factor[0]], (width, height))
        origin, step = origin / factor, step / factor
    x, y = origin + step / 2 - 0.5
    return cv2.warpAffine(
        region,
        np.array([[step[0], 0, x], [0, step[1], y]]),
        (size, size),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _tissue(rgb: np.ndarray) -> np.ndarray:
    """(_GRID, _GRID) of 0 and 1: what is neither border, nor scope guide, nor as thin as text."""
    grid = cv2.resize(rgb, (_GRID, _GRID))
    other = cv2.inRange(grid, *_SCOPE_GUIDE_RGB)
    # Border is what has a dark corner's colour. A threshold would take dark tissue along with it.
    corners = {tuple(colour) for colour in grid[_CORNERS].reshape(4, 3).tolist()}
    for colour in corners | {(0, 0, 0)}:
        if max(colour) <= _BRIGHTEST_BORDER:
            darkest = tuple(value - _BORDER_NOISE for value in colour)
            brightest = tuple(value + _BORDER_NOISE for value in colour)
            other = cv2.bitwise_or(other, cv2.inRange(grid, darkest, brightest))
    return cv2.morphologyEx((other == 0).view(np.uint8), cv2.MORPH_OPEN, _THICKER_THAN_TEXT)


def _view_of(tissue: np.ndarray, width: int, height: int) -> Box:
    left, right = _extent(tissue)
    top, bottom = _extent(tissue[:, left:right].T)
    # The true edge lies between two samples: take the outer one, so as to cut nothing.
    x1, y1 = _to_pixels(left - 0.5, width), _to_pixels(top - 0.5, height)
    x2, y2 = _to_pixels(right + 0.5, width), _to_pixels(bottom + 0.5, height)
    if min(right - left, bottom - top) < _MIN_SIDE_SHARE * _GRID:
        return (0.0, 0.0, float(width), float(height))
    return (x1, y1, x2, y2)


def _to_pixels(position: float, length: int) -> float:
    return float(round(min(max(position / _GRID, 0), 1) * length))


def _extent(tissue: np.ndarray) -> tuple[int, int]:
    """The field's first column and the one after its last.

    The field crosses the picture's middle row; insets and panels keep to the corners.
    """
    rows = len(tissue)
    fill = tissue.sum(axis=0, dtype=np.int32) / rows
    crosses_middle = tissue[rows * 9 // 20 : rows * 11 // 20 + 1].any(axis=0)
    core = np.flatnonzero(crosses_middle & (fill > 0.25))
    if not core.size:
        return 0, _GRID
    shares = fill.tolist()
    return _walk_out(shares, int(core[0])), _GRID - _walk_out(
        shares[::-1], _GRID - 1 - int(core[-1])
    )


def _walk_out(fill: list[float], start: int) -> int:
    """Follow tissue leftwards past a dark lumen, unless `start` is the field's straight edge."""
    if max(fill[start : start + 2]) - fill[max(start - 2, 0)] > 0.2:
        return start
    while start > 0 and fill[start - 1] > 0:
        start -= 1
    return start
