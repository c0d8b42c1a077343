"""Training pictures made from several, so that a source's look says nothing about polyps."""

from collections.abc import Sequence

import cv2
import numpy as np

from polypflow.data.outlines import visible_boxes
from polypflow.detection.augmentation import Example

_DARKEST_TISSUE = 50
_TRANSPLANT_SIDES = (0.1, 0.45)


def mosaic(tiles: Sequence[Example]) -> Example:
    """Four pictures in a grid. Each outline becomes the box of what shows in its own tile."""
    side = len(tiles[0].rgb)
    corners = np.array([(0, 0), (side, 0), (0, side), (side, side)])
    rows = [cv2.hconcat([left.rgb, right.rgb]) for left, right in (tiles[:2], tiles[2:])]
    outlines = [
        box.reshape(2, 2) + corner
        for tile, corner in zip(tiles, corners, strict=True)
        for box in visible_boxes(tile.outlines, side)
    ]
    return Example(cv2.vconcat(rows), outlines)


def transplant(donor: Example, host: Example, random: np.random.Generator) -> Example:
    """Blend a polyp of the donor into the host's tissue, in the host's own colour and light."""
    size = len(host.rgb)
    outline = donor.outlines[random.integers(len(donor.outlines))]
    extent = np.ptp(outline, axis=0).max()
    side = int(1.3 * size * random.uniform(*_TRANSPLANT_SIDES))
    scale = side / (1.3 * extent)
    shift = side / 2 - scale * (outline.min(axis=0) + outline.max(axis=0)) / 2
    matrix = np.column_stack([scale * np.eye(2), shift + (scale - 1) / 2])
    patch = cv2.warpAffine(donor.rgb, matrix, (side, side), borderMode=cv2.BORDER_REFLECT)
    outline = (outline * scale + shift).astype(np.float32)

    x, y = random.integers(size - side + 1, size=2)
    rgb = host.rgb.copy()
    site = rgb[y : y + side, x : x + side]
    site_colour, patch_colour = (np.array(cv2.mean(part)[:3]) for part in (site, patch))
    if min(site_colour.max(), patch_colour.max()) < _DARKEST_TISSUE:
        return host
    patch = cv2.transform(patch, np.diag(site_colour / np.maximum(patch_colour, 1)))
    # The seam lies in the mucosa around the polyp, so the polyp's own edge is the real one.
    widened = (outline - side / 2) * 1.15 + side / 2
    share = cv2.fillPoly(np.zeros((side, side), np.float32), [widened.astype(np.int32)], (1,))
    share = cv2.blur(share, (max(3, side // 8),) * 2)
    site[:] = cv2.blendLinear(patch, site, share, 1 - share)
    return Example(rgb, [outline + np.array([x, y], np.float32)])
