"""Made-up banners, insets and text. Drawn on every class, they teach a model to ignore them."""

import string

import cv2
import numpy as np

from polypflow.evaluation.boxes import box_overlap

_LETTERS = list(string.ascii_letters + string.digits + "  :/")
_PLACEMENT_TRIES = 8


def draw_overlay(rgb: np.ndarray, spared_xyxy: np.ndarray, random: np.random.Generator) -> None:
    """Draw one in place, where it covers none of the spared boxes (G, 4), if there is room."""
    height, width = rgb.shape[:2]
    for _ in range(_PLACEMENT_TRIES):
        is_banner = random.random() < 0.5
        shape = ((0.3, 0.05), (0.8, 0.14)) if is_banner else ((0.15, 0.15), (0.38, 0.42))
        extent = random.uniform(*shape) * (width, height)
        place = random.random(2) if is_banner else random.integers(2, size=2)
        corner = place * ((width, height) - extent)
        box = np.concatenate([corner, corner + extent]).astype(int)
        if not box_overlap(box[None], spared_xyxy).any():
            _paint(rgb[box[1] : box[3], box[0] : box[2]], random)
            return


def _paint(panel: np.ndarray, random: np.random.Generator) -> None:
    style = random.choice(["colour", "black", "bare text"], p=[0.6, 0.2, 0.2])
    if style != "bare text":
        panel[:] = random.integers(256, size=3) if style == "colour" else 0
    ink = (255, 255, 255) if random.random() < 0.7 else (40, 40, 40)
    line_height = int(random.integers(8, 14))
    for line in range(1, random.integers(2, 5)):
        text = "".join(random.choice(_LETTERS, random.integers(4, 28)))
        cv2.putText(
            panel, text, (2, line * line_height), cv2.FONT_HERSHEY_SIMPLEX, line_height / 36, ink
        )
