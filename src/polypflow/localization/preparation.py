"""The augmentation step: frames at training size and, for a frozen network, their features."""

from collections.abc import Sequence
from pathlib import Path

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
    write_shards(crops, folder / "frames")
    write_manifest(frames, folder / "manifest.parquet")
    if not recipe.is_video_network:
        network = frozen_features(recipe, fetch_weights(recipe, cache))
        write_features(network, Shards(folder / "frames"), folder / "features.npy")
