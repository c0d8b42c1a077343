"""The augmentation step: each capture's crops and, for a frozen network, their features."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch

from polypflow import progress
from polypflow.data.field_of_view import crop_view
from polypflow.data.manifest import Sample, read_manifest, write_manifest
from polypflow.data.media.frames import load_pictures
from polypflow.data.shards import Shards, write_shards
from polypflow.risk.captures import (
    DECODE_SIDE,
    area_share,
    captures_of,
    crop_box,
    loosened,
    quality_of,
)
from polypflow.risk.networks import FrozenFeatures
from polypflow.risk.recipe import Recipe
from polypflow.risk.weights import fetch_weights
from polypflow.runtime.features import write_features


def prepare(samples: Sequence[Sample], recipe: Recipe, folder: Path, cache: Path) -> None:
    """A capture's first crop is through its own box; the others are loose, and turned."""
    config, areas, qualities = recipe.captures, [], []

    def crops() -> Iterator[np.ndarray]:
        pictures = progress.track(
            "Cropping", load_pictures(samples, DECODE_SIDE, cache), len(samples)
        )
        for sample, picture in zip(samples, pictures, strict=True):
            random, view = np.random.default_rng(int(sample.content_hash[:8], 16)), sample.view_xyxy
            for lesion in sample.lesions:
                for copy in range(1 + config.loose_copies):
                    box = loosened(lesion.box_xyxy, view, random) if copy else lesion.box_xyxy
                    region = crop_box(box, config.margin, picture, view)
                    crop = crop_view(picture, region, recipe.image_size)
                    areas.append(area_share(box, view))
                    qualities.append(quality_of(crop, picture, view))
                    yield turned(crop, random) if copy else crop

    write_shards(crops(), folder / "crops")
    write_manifest(samples, folder / "manifest.parquet")
    np.savez(folder / "crops.npz", areas=areas, qualities=qualities)
    if weights := fetch_weights(recipe, cache):
        network = FrozenFeatures(recipe.model.backbone, recipe.image_size, weights)
        write_features(network, Shards(folder / "crops"), folder / "features.npy")


def turned(rgb: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.rot90(rgb[:: random.choice([1, -1])], int(random.integers(4))).copy()


class Prepared:
    """Crop `copies * capture + copy` is that copy of that capture."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.captures = captures_of(read_manifest(folder / "manifest.parquet"))
        self.labels = np.array([capture.is_premalignant for capture in self.captures])
        self._crops = Shards(folder / "crops")
        self.copies = len(self._crops) // len(self.captures)
        with np.load(folder / "crops.npz") as arrays:
            self.areas, self.qualities = arrays["areas"], arrays["qualities"]

    def in_split(self, split: str) -> np.ndarray:
        return np.flatnonzero([capture.sample.split == split for capture in self.captures])

    def pictures(
        self, crops: np.ndarray, random: np.random.Generator | None = None
    ) -> torch.Tensor:
        pictures = [self._crops[crop] for crop in crops]
        return torch.from_numpy(np.stack([turned(p, random) if random else p for p in pictures]))

    def features(self) -> np.ndarray:
        return np.load(self.folder / "features.npy", mmap_mode="r")
