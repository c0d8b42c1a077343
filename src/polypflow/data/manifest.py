"""The manifest: one Parquet table that every reader leads to and every later step reads."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pyarrow.parquet as pq

from polypflow.errors import InputError
from polypflow.files import atomic

FORMAT_VERSION = 1

Box = tuple[float, float, float, float]
Attributes = tuple[tuple[str, str], ...]
"""Names and values of what is known before histology."""
ATTRIBUTES = ("reader", "experience", "specialty", "site", "size", "morphology")
Presence = Literal["polyp", "none", "unknown"]
Split = Literal["train", "val", "test", "gate"]
"""`gate` is the part of a run's validation split that only the promotion gate sees."""
SPLITS: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True, slots=True)
class Lesion:
    """Coordinates are pixel edges of the upright picture: a whole 4x3 one is (0, 0, 4, 3)."""

    box_xyxy: Box
    outline_xy: tuple[float, ...] = ()
    """A polygon as x0, y0, x1, y1, ... where the source has a mask or a polygon."""
    category: str | None = None
    lesion_id: str | None = None
    diagnosis: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Sample:
    """A still, one frame of a video (`frame` or `time_s` says which), or a whole video."""

    source: str
    """The DATA argument that it came from."""
    name: str
    """Its path within the source, with forward slashes."""
    file: str
    """Where its bytes are on this machine."""
    media: Literal["image", "video"] = "image"
    frame: int | None = None
    time_s: float | None = None
    duration_s: float | None = None

    content_hash: str
    size_bytes: int = 0
    modified_ns: int = 0
    width: int
    height: int
    view_xyxy: Box
    """The endoscope's field of view."""
    fingerprint: bytes = b""
    """For near-duplicate search; empty where the picture is dark or featureless."""

    presence: Presence
    """With no lesions, `polyp` means that one is there but nobody marked where."""
    lesions: tuple[Lesion, ...] = ()
    reviewed_xyxy: Box | None = None
    """Where a person judged one box only. Nothing is known of the rest of the picture."""
    diagnosis: str | None = None
    label_file: str | None = None
    model_labelled: bool = False

    patient: str | None = None
    procedure: str | None = None
    sequence: str | None = None
    lesion_id: str | None = None
    centre: str | None = None
    light_mode: str | None = None
    attributes: Attributes = ()

    group: str | None = None
    """Shared by samples that a patient, a sequence, a lesion or a near-duplicate links."""
    split: Split | None = None

    @property
    def is_whole_video(self) -> bool:
        return self.media == "video" and self.frame is None and self.time_s is None


_BOX = pa.list_(pa.float64(), 4)
_LESION = pa.struct(
    {
        "box_xyxy": _BOX,
        "outline_xy": pa.list_(pa.float32()),
        "category": pa.string(),
        "lesion_id": pa.string(),
        "diagnosis": pa.string(),
    }
)
_NOT_TEXT = {
    **dict.fromkeys(["frame", "size_bytes", "modified_ns", "width", "height"], pa.int64()),
    **dict.fromkeys(["time_s", "duration_s"], pa.float64()),
    "view_xyxy": _BOX,
    "reviewed_xyxy": pa.list_(pa.float64()),
    "fingerprint": pa.binary(),
    "lesions": pa.list_(_LESION),
    "model_labelled": pa.bool_(),
    "attributes": pa.map_(pa.string(), pa.string()),
}
SCHEMA = pa.schema(
    {field.name: _NOT_TEXT.get(field.name, pa.string()) for field in fields(Sample)},
    metadata={"polypflow_format": str(FORMAT_VERSION)},
)
_WHEREABOUTS = {"source", "file", "modified_ns", "label_file"}


def to_table(samples: Sequence[Sample]) -> pa.Table:
    columns = {name: [getattr(sample, name) for sample in samples] for name in SCHEMA.names}
    columns["lesions"] = [
        [tuple(getattr(one, name) for name in _LESION.names) for one in lesions]
        for lesions in columns["lesions"]
    ]
    return pa.table(columns, schema=SCHEMA)


def write_manifest(samples: Sequence[Sample], path: Path) -> None:
    with atomic(path) as draft:
        pq.write_table(to_table(samples), draft)


def read_manifest(path: Path) -> list[Sample]:
    with pq.ParquetFile(path) as file:
        version = int(file.schema_arrow.metadata[b"polypflow_format"])
        if version > FORMAT_VERSION:
            raise InputError(f"{path} has manifest format {version}. Upgrade polypflow to open it.")
        return [_sample(row) for batch in file.iter_batches(4096) for row in batch.to_pylist()]


def _sample(row: dict[str, Any]) -> Sample:
    row["view_xyxy"], row["attributes"] = tuple(row["view_xyxy"]), tuple(row["attributes"])
    row["reviewed_xyxy"] = row["reviewed_xyxy"] and tuple(row["reviewed_xyxy"])
    row["lesions"] = tuple(
        Lesion(tuple(one.pop("box_xyxy")), tuple(one.pop("outline_xy")), **one)
        for one in row["lesions"]
    )
    return Sample(**row)


def data_version(samples: Iterable[Sample]) -> str:
    """A hash of contents, labels and splits. Moving or touching the files leaves it the same."""
    names = [name for name in SCHEMA.names if name not in _WHEREABOUTS]
    digest = hashlib.sha256()
    for sample in samples:
        digest.update(repr([getattr(sample, name) for name in names]).encode())
    return digest.hexdigest()
