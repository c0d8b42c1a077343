"""A bundle: an immutable model folder, with checksums. Opening one never unpickles."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from polypflow.errors import InputError
from polypflow.files import hash_file

FORMAT_VERSION = 1
DESCRIPTION_FILE = "bundle.json"
WEIGHTS_FILE = "weights.safetensors"
GRAPH_FILE = "graph.xml"
CARD_FILE = "card.md"
HISTORY_FILE = "history.json"


class Estimate(BaseModel):
    """A figure and its 95% interval."""

    value: float
    low: float
    high: float


class Int8(BaseModel):
    """Whether the CPU's graph is in 8 bits, and the validation scores that decided it."""

    kept: bool
    float_score: float
    int8_score: float


class Description(BaseModel):
    format_version: int = FORMAT_VERSION
    task: str
    recipe: dict[str, Any]
    preprocessing: dict[str, Any]
    thresholds: dict[str, float]
    int8: Int8 | None = None
    metrics: dict[str, Estimate] = {}
    notes: list[str] = []
    """What any user of the model must know, such as that its data was phantom."""
    test_notes: list[str] = []
    """What a reader of `metrics` must know, such as that the split was by image."""
    reference: dict[str, list[float]] = {}
    """The deciles of its own data's pictures and scores, against which drift is measured."""
    lineage: dict[str, str] = {}
    checksums: dict[str, str] = {}


class Pin(NamedTuple):
    """One exact model, in few enough bytes to send with every request."""

    task: str
    name: str
    folder: str
    version: int | None


@dataclass(frozen=True)
class Bundle:
    folder: Path
    description: Description
    version: int | None = None
    """Its number in the registry; a bare folder has none."""

    @property
    def name(self) -> str:
        return f"{self.description.task}:{self.version or self.folder.name}"

    @property
    def pin(self) -> Pin:
        return Pin(self.description.task, self.name, str(self.folder), self.version)


def seal_bundle(folder: Path, description: Description) -> Bundle:
    """Describe the files that `folder` now holds."""
    files = sorted(path for path in folder.iterdir() if path.name != DESCRIPTION_FILE)
    sealed = description.model_copy(update={"checksums": {f.name: hash_file(f) for f in files}})
    (folder / DESCRIPTION_FILE).write_text(sealed.model_dump_json(indent=2))
    return Bundle(folder, sealed)


def open_bundle(folder: Path, version: int | None = None) -> Bundle:
    try:
        description = Description.model_validate_json((folder / DESCRIPTION_FILE).read_bytes())
    except (OSError, ValidationError) as error:
        raise InputError(
            f"{folder} is not a model bundle: its {DESCRIPTION_FILE} is missing or damaged."
        ) from error
    if description.format_version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has bundle format {description.format_version}. "
            "Upgrade polypflow to open it."
        )
    for name, checksum in description.checksums.items():
        if not (folder / name).is_file() or hash_file(folder / name) != checksum:
            raise InputError(
                f"The bundle in {folder} is damaged: {name} is missing or has changed. "
                "Restore it, or use another version."
            )
    return Bundle(folder, description, version)
