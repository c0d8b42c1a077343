"""Pictures made worse in the ways that real ones are. The same picture always suffers alike."""

import zlib
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from polypflow.data.media.images import Picture

Alter = Callable[[Picture], Picture]

_COMPRESSED_SIDE = 384


def unaltered(picture: Picture) -> Picture:
    return picture


def blurred(picture: Picture) -> Picture:
    return replace(picture, rgb=cv2.GaussianBlur(picture.rgb, (0, 0), 0.01 * _side(picture)))


def darkened(picture: Picture) -> Picture:
    return replace(picture, rgb=cv2.convertScaleAbs(picture.rgb, alpha=0.35))


def glaring(picture: Picture) -> Picture:
    """Six burnt-out spots with halos."""
    random, side = (
        np.random.default_rng(zlib.crc32(picture.rgb[::8, ::8].tobytes())),
        _side(picture),
    )
    light = np.zeros(picture.rgb.shape[:2], np.uint8)
    for _ in range(6):
        centre = (random.uniform(0.25, 0.75, 2) * light.shape[::-1]).astype(int).tolist()
        radii = (random.uniform(0.02, 0.07, 2) * side).astype(int).tolist()
        cv2.ellipse(light, centre, radii, random.uniform(0, 180), 0, 360, (255,), -1)
    halo = cv2.cvtColor(cv2.GaussianBlur(light, (0, 0), 0.015 * side), cv2.COLOR_GRAY2RGB)
    return replace(picture, rgb=cv2.add(picture.rgb, halo))


def compressed(picture: Picture) -> Picture:
    """At one size, so that the blocks are as coarse whatever the picture's own."""
    scale, size = min(1, _COMPRESSED_SIDE / _side(picture)), picture.rgb.shape[1::-1]
    small = cv2.resize(
        picture.rgb[..., ::-1], None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA
    )
    _, encoded = cv2.imencode(".jpg", small, [cv2.IMWRITE_JPEG_QUALITY, 12])
    decoded = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
    assert decoded is not None
    return replace(picture, rgb=cv2.resize(decoded, size))


DEGRADATIONS: dict[str, Alter] = {
    "blur": blurred,
    "darkness": darkened,
    "glare": glaring,
    "compression": compressed,
}


def _side(picture: Picture) -> int:
    return min(picture.rgb.shape[:2])
