"""The augmentation step: frames at training size and, for a frozen network, their features."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from polypflow import progress
from polypflow.data.field_of_view import crop_view
from polypflow.data.manifest import Sample, write_manifest
from polypflow.data.media.frames import load_pictures
from polypflow.data.shards import Shards, write_shards
from polypflow.localization.model import frozen_features
from polypflow.localization.recipe import Recipe
from polypflow.localization.weights import fetch_weights
from polypflow.runtime.features import write_features


def prepare(samples: Sequence[Sample], recipe: Recipe, folder: Path, cache: Path) -> None:
    frames, size = [sample for sample in samples if sample.split != "test"], recipe.image_size
    # Frames come in order and are read once, so the frame cache would only cost disk.
    pictures = progress.track("Resizing", load_pictures(frames, size), len(frames))
    crops = (crop_view(p, frame.view_xyxy, size) for p, frame in zip(pictures, frames, strict=True))
    copies = 0 if recipe.is_video_network else recipe.model.varied_copies
    write_shards(_with_copies(crops, copies) if copies else crops, folder / "frames")
    write_manifest(frames, folder / "manifest.parquet")
    if not recipe.is_video_network:
        network = frozen_features(recipe, fetch_weights(recipe, cache))
        write_features(network, Shards(folder / "frames"), folder / "features.npy")


def _with_copies(crops: Iterable[np.ndarray], copies: int) -> Iterator[np.ndarray]:
    """Polyps are photographed with care and the rest in passing, so sharpness must be no clue."""
    import albumentations as A

    smears = [A.GaussianBlur(sigma_limit=(0.4, 1.3), p=1), A.MotionBlur((3, 7), p=1)]
    steps = [
        A.SquareSymmetry(p=1),
        A.HueSaturationValue(8, 35, 0, p=0.8),
        A.RandomBrightnessContrast(0.06, 0.35, p=0.8),
        A.RandomGamma((72, 135), p=0.5),
        A.OneOf(smears, p=0.8),
        A.ImageCompression(quality_range=(30, 85), p=0.5),
    ]
    vary = A.Compose(steps, seed=0)
    for crop in crops:
        yield crop
        yield from (vary(image=crop)["image"] for _ in range(copies))
