"""Training pictures and their outlines, changed together by albumentations."""

from typing import NamedTuple

import albumentations as A
import cv2
import numpy as np

from polypflow.detection.recipe import Augmentation

VIEW_COUNT = 10


class Example(NamedTuple):
    """A square picture, and each polyp's outline (K, 2) in its pixels."""

    rgb: np.ndarray
    outlines: list[np.ndarray]
    reviewed: tuple[np.ndarray, ...] = ()
    """The outline of the one part that is labelled, unless all is."""

    def resized(self, size: int) -> Example:
        scale = size / len(self.rgb)
        if scale == 1:
            return self
        method = cv2.INTER_AREA if scale <= 0.5 else cv2.INTER_LINEAR
        rgb = cv2.resize(self.rgb, (size, size), interpolation=method)
        outlines = [outline * scale for outline in self.outlines]
        return Example(rgb, outlines, tuple(outline * scale for outline in self.reviewed))


class Augmenter:
    def __init__(self, config: Augmentation, image_size: int) -> None:
        self._views = [_compose(steps) for steps in _ten_views(image_size)]
        self._random = _compose(_random_steps(config))

    def seed(self, seed: int) -> None:
        self._random.set_random_seed(seed)

    def view(self, example: Example, view: int) -> Example:
        """One of YOLO-LAN's ten fixed views. The first is the picture itself."""
        return _apply(self._views[view], example)

    def vary(self, example: Example) -> Example:
        return _apply(self._random, example)


def equalise(rgb: np.ndarray) -> np.ndarray:
    return A.CLAHE(clip_limit=(2, 2), tile_grid_size=(8, 8), p=1)(image=rgb)["image"]


def _ten_views(image_size: int) -> list[list[A.BasicTransform]]:
    across, down = A.HorizontalFlip(p=1), A.VerticalFlip(p=1)
    turn = A.Affine(rotate=(45, 45), p=1)
    # The paper's kernel is 15 px at 512 px. OpenCV's sigma for that kernel is 2.6.
    kernel, sigma = max(3, round(15 * image_size / 512) | 1), 2.6 * image_size / 512
    blur = A.GaussianBlur(blur_limit=(kernel, kernel), sigma_limit=(sigma, sigma), p=1)
    flips = [[], [across], [down], [across, down]]
    return [*flips, *([*flip, turn] for flip in flips), [blur], [blur, turn]]


def _random_steps(config: Augmentation) -> list[A.BasicTransform | A.BaseCompose]:
    steps = []
    if config.flips:
        steps.append(A.SquareSymmetry(p=1))
    zoom, shift = (config.zoom_min, config.zoom_max), config.shift_fraction
    if zoom != (1, 1) or shift or config.rotate_probability:
        move = {"scale": zoom, "translate_percent": (-shift, shift), "keep_ratio": True}
        turned = A.Affine(**move, rotate=(-45, 45), p=config.rotate_probability)
        steps.append(A.OneOf([turned, A.Affine(**move, p=1 - turned.p)], p=1))
    if strength := config.colour_strength:
        steps += [
            A.HueSaturationValue(12 * strength, 50 * strength, 0, p=0.5),
            A.RandomBrightnessContrast(0.08 * strength, 0.5 * strength, p=0.8),
            A.RandomGamma((100 - 40 * strength, 100 + 50 * strength), p=0.5),
        ]
    if config.blur_probability:
        smears = [A.GaussianBlur(sigma_limit=(0.5, 2), p=1), A.MotionBlur((3, 9), p=1)]
        steps.append(A.OneOf(smears, p=config.blur_probability))
    if config.compression_probability:
        steps.append(A.ImageCompression(quality_range=(25, 80), p=config.compression_probability))
    return steps


def _compose(steps: list[A.BasicTransform | A.BaseCompose]) -> A.Compose:
    points = A.KeypointParams("xy", remove_invisible=False)
    return A.Compose([A.NoOp(), *steps], keypoint_params=points)  # It warns if none moves points.


def _apply(transform: A.Compose, example: Example) -> Example:
    if len(transform) == 1:
        return example
    # Our coordinates are pixel edges; albumentations' keypoints are pixel centres.
    shapes, count = [*example.outlines, *example.reviewed], len(example.outlines)
    points = np.concatenate([np.empty((0, 2), np.float32), *shapes]) - 0.5
    result = transform(image=example.rgb, keypoints=points)
    ends = np.cumsum([len(shape) for shape in shapes], dtype=int)
    moved = np.split(result["keypoints"] + 0.5, ends)[:-1]
    return Example(result["image"], moved[:count], tuple(moved[count:]))
