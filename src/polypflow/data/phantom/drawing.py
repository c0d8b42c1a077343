"""Drawn pictures that resemble colonoscopy. They prove plumbing, never accuracy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

WIDTH, HEIGHT = 288, 224
_VIEW_LEFT = WIDTH - HEIGHT - 8
_Y, _X = np.mgrid[:HEIGHT, :HEIGHT].astype(np.float32)


@dataclass(frozen=True)
class Polyp:
    """An ellipse, in the pixels of the square field of view."""

    centre_xy: np.ndarray
    radii: np.ndarray
    angle: float
    is_ridged: bool = False
    """The phantom's sign of an adenoma."""
    tint: tuple[float, float, float] = (1, 1, 1)

    @classmethod
    def random(cls, random: np.random.Generator, *, is_ridged: bool = False) -> Self:
        radii = random.uniform(14, 44) * np.array([1, random.uniform(0.7, 1)])
        centre_xy = random.uniform(0.27, 0.73, 2) * HEIGHT
        return cls(centre_xy, radii, random.uniform(0, np.pi), is_ridged)

    def distance(self) -> np.ndarray:
        """(H, H): 0 at the centre and 1 on the outline."""
        x, y = _X - self.centre_xy[0], _Y - self.centre_xy[1]
        cos, sin = np.cos(self.angle), np.sin(self.angle)
        return np.hypot((x * cos + y * sin) / self.radii[0], (y * cos - x * sin) / self.radii[1])


def draw_frame(
    polyps: Sequence[Polyp],
    random: np.random.Generator,
    scene: int | None = None,
    *,
    with_instrument: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """An RGB frame with a border and a side panel, and the mask of its polyps.

    Frames with the same `scene` have the same mucosa.
    """
    tissue = _mucosa(random if scene is None else np.random.default_rng(scene))
    inside = np.zeros((HEIGHT, HEIGHT), bool)
    for polyp in polyps:
        inside |= _raise_polyp(tissue, polyp, random)
    if with_instrument:
        tip = random.integers(HEIGHT // 2, 3 * HEIGHT // 4, 2).tolist()
        cv2.line(tissue, (HEIGHT, HEIGHT - 30), tip, (185, 190, 200), 16)
    for x, y in random.integers(HEIGHT, size=(random.integers(3, 12), 2)).tolist():
        cv2.circle(tissue, (x, y), int(random.integers(1, 3)), (250, 250, 250), -1)
    tissue += random.normal(0, 2.5, (HEIGHT, HEIGHT, 1))
    in_view = np.abs(_X - HEIGHT / 2) + np.abs(_Y - HEIGHT / 2) < 0.8 * HEIGHT

    rgb, mask = np.zeros((HEIGHT, WIDTH, 3), np.uint8), np.zeros((HEIGHT, WIDTH), np.uint8)
    view = np.s_[:, _VIEW_LEFT : _VIEW_LEFT + HEIGHT]
    rgb[view], mask[view] = tissue.clip(0, 255) * in_view[..., None], 255 * (inside & in_view)
    cv2.putText(rgb, "PHANTOM", (3, 16), cv2.FONT_HERSHEY_SIMPLEX, 0.32, (200, 200, 200))
    return rgb, mask


def _mucosa(random: np.random.Generator) -> np.ndarray:
    """(H, H, 3) float32: a lit tube with folds and vessels."""
    lumen_x, lumen_y = random.uniform(0.1, 0.9, 2) * HEIGHT
    depth = np.hypot(_X - lumen_x, _Y - lumen_y) / HEIGHT + 0.04 * _noise(5, random)
    folds = 1 + 0.1 * np.sin(random.uniform(18, 34) * depth)
    light = (1 - 0.75 * np.exp(-((depth / 0.16) ** 2))) * folds * (1 + 0.06 * _noise(12, random))
    vessels = np.exp(-((_noise(9, random) / 0.05) ** 2))[..., None] * [0.05, 0.2, 0.18]
    colour = random.uniform((180, 95, 75), (225, 135, 115))
    return (light[..., None] * colour * (1 - vessels)).astype(np.float32)


def _raise_polyp(tissue: np.ndarray, polyp: Polyp, random: np.random.Generator) -> np.ndarray:
    """Shade a dome and its shadow into the tissue. Returns where it is."""
    distance = polyp.distance()
    inside = distance <= 1
    tissue *= (1 - 0.3 * np.exp(-(((distance - 1) / 0.18) ** 2)))[..., None]
    dome = 0.72 + 0.38 * np.sqrt((1 - distance**2).clip(0)) + 0.04 * _noise(60, random)
    dome += 0.12 * np.sin(14 * distance) if polyp.is_ridged else 0
    tissue[inside] = (
        dome[inside, None] * polyp.tint * random.uniform((190, 85, 75), (230, 130, 115))
    )
    return inside


def _noise(cells: int, random: np.random.Generator) -> np.ndarray:
    coarse = random.standard_normal((cells, cells), np.float32)
    return cv2.resize(coarse, (HEIGHT, HEIGHT), interpolation=cv2.INTER_CUBIC)
