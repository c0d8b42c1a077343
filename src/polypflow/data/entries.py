"""What a reader says of a file, before anyone has looked at its pixels."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from polypflow.data.findings import Finding
from polypflow.data.manifest import Attributes, Box, Lesion, Presence, Split


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """A still, a labelled frame of a video, or a whole video. Labels stand as they were written."""

    root: Path
    """The DATA path in which the file was found."""
    file: Path
    frame: int | None = None

    presence: Presence = "unknown"
    """Stays unknown where a mask will decide."""
    lesions: tuple[Lesion, ...] = ()
    reviewed_xyxy: Box | None = None
    coordinates: Literal["pixels", "fractions"] = "pixels"
    mask: Path | None = None
    mask_kind: Literal["binary", "red-green"] = "binary"
    stated_size_wh: tuple[int, int] | None = None
    diagnosis: str | None = None
    label_file: Path | None = None
    model_labelled: bool = False

    patient: str | None = None
    procedure: str | None = None
    sequence: str | None = None
    lesion_id: str | None = None
    centre: str | None = None
    light_mode: str | None = None
    attributes: Attributes | None = None
    split: Split | None = None
    """Where the data set brings its own split."""


@dataclass
class Reading:
    entries: list[Entry] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    layouts: list[str] = field(default_factory=list)
    """The names of the layouts that were recognised."""
