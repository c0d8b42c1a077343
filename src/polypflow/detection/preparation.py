"""The augmentation step: resized shards, their outlines, and the plan of an epoch."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from polypflow import progress
from polypflow.data.field_of_view import crop_view, to_view
from polypflow.data.manifest import Lesion, Sample
from polypflow.data.media.frames import load_pictures
from polypflow.data.outlines import outline_of
from polypflow.data.shards import Shards, write_shards
from polypflow.detection.augmentation import VIEW_COUNT, Example, equalise
from polypflow.detection.recipe import Recipe

_MAX_DECODED_BYTES = 2**29
_OUTLINES = pa.schema(dict.fromkeys(["outlines", "reviewed"], pa.list_(pa.list_(pa.float32()))))


def prepare(samples: Sequence[Sample], recipe: Recipe, folder: Path, cache: Path) -> None:
    size, config = recipe.image_size, recipe.augmentation
    training = [sample for sample in samples if sample.split == "train"]
    validation = [sample for sample in samples if sample.split == "val"]
    _write_examples(training, size, folder / "train", cache, clahe=config.clahe)
    _write_examples(validation, size, folder / "val", cache, clahe=False)
    views = VIEW_COUNT if config.ten_views else 1
    np.save(folder / "plan.npy", np.indices((len(training), views)).reshape(2, -1).T)


def read_plan(folder: Path) -> np.ndarray:
    """An epoch's rows of (picture, view)."""
    return np.load(folder / "plan.npy")


class Examples:
    def __init__(self, folder: Path) -> None:
        shards = Shards(folder)
        fits_memory = len(shards) * shards[0].nbytes <= _MAX_DECODED_BYTES
        self._pictures = [shards[index] for index in range(len(shards))] if fits_memory else shards
        table = pq.read_table(folder / "outlines.parquet")
        self._outlines, self._reviewed = (column.combine_chunks() for column in table.columns)
        self.with_polyps = np.flatnonzero(self._outlines.value_lengths())
        self.is_partial = np.array(self._reviewed.value_lengths()) > 0

    def __len__(self) -> int:
        return len(self._pictures)

    def __getitem__(self, index: int) -> Example:
        outlines, reviewed = (
            [flat.values.to_numpy().reshape(-1, 2) for flat in column[index].values]
            for column in (self._outlines, self._reviewed)
        )
        return Example(self._pictures[index], outlines, tuple(reviewed))


def _write_examples(
    samples: Sequence[Sample], size: int, folder: Path, cache: Path, *, clahe: bool
) -> None:
    pictures = progress.track(
        f"Resizing {folder.name}", load_pictures(samples, size, cache), len(samples)
    )
    crops = (
        crop_view(picture, sample.view_xyxy, size)
        for picture, sample in zip(pictures, samples, strict=True)
    )
    write_shards(map(equalise, crops) if clahe else crops, folder)
    outlines = [_outlines(sample, sample.lesions, size) for sample in samples]
    reviewed = [
        _outlines(s, [Lesion(s.reviewed_xyxy)] if s.reviewed_xyxy else [], size) for s in samples
    ]
    pq.write_table(pa.table([outlines, reviewed], schema=_OUTLINES), folder / "outlines.parquet")


def _outlines(sample: Sample, lesions: Sequence[Lesion], size: int) -> list[np.ndarray]:
    return [to_view(outline_of(lesion), sample.view_xyxy, size).ravel() for lesion in lesions]
