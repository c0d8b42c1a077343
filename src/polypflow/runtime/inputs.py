"""What a user asks a model about: images, folders and videos."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from natsort import natsorted

from polypflow import progress
from polypflow.data.field_of_view import find_video_view
from polypflow.data.manifest import Box
from polypflow.data.media.kinds import (
    DICOM_SUFFIXES,
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    is_dicom,
    is_video,
)
from polypflow.data.media.video import Frame, iter_frames, probe_video, sample_frames
from polypflow.data.sources.fetching import fetch
from polypflow.errors import InputError
from polypflow.runtime.engines import map_predictions
from polypflow.workspace import Workspace

_SUFFIXES = {*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, *DICOM_SUFFIXES}
_FRAMES_FOR_VIEW = 16
_FEW_STILLS = 32


@dataclass(frozen=True)
class Query:
    """A task's `answers.ACCEPTS` says which of the optional parts it reads."""

    files: Sequence[Path]
    workspace: Workspace
    boxes: Sequence[Box] = ()
    lesions: Sequence[str] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    output: Path | None = None
    quick: bool = False

    @property
    def is_many(self) -> bool:
        return len(self.files) > 1 or is_video(self.files[0])

    @property
    def is_brief(self) -> bool:
        """A CPU has answered it before PyTorch and CUDA would have started."""
        are_stills = all(file.suffix.lower() in IMAGE_SUFFIXES for file in self.files)
        return are_stills and len(self.files) <= _FEW_STILLS


def list_inputs(inputs: Sequence[str], cache: Path) -> list[Path]:
    files = []
    for source in inputs:
        place = fetch(source, cache)
        found = _media_under(place) if place.is_dir() else [place]
        if not found:
            raise InputError(f"{source} holds no image or video.")
        files += found
    return files


def answer_each(
    files: Sequence[Path],
    still: Callable[[int], dict[str, Any]],
    video: Callable[[int], Iterable[dict[str, Any]]],
) -> dict[str, Any]:
    """Each is given a file's place. One that cannot be read is an error; the rest go on.

    Stills are answered side by side, and videos in turn, since each fills the machine.
    """

    def attempt(results: Callable[[], Iterable[dict[str, Any]]]) -> Iterator[dict[str, Any]]:
        try:
            yield from results()
        except InputError as error:
            yield {"error": str(error)}

    def unless_video(place: int) -> list[dict[str, Any]]:
        return list(attempt(lambda: [] if is_video(files[place]) else [still(place)]))

    document: dict[str, Any] = {"results": [], "errors": []}
    stills = map_predictions(unless_video, range(len(files)))
    for place, results in enumerate(progress.track("Predicting", stills, len(files))):
        for one in results or attempt(partial(video, place)):
            kind = "errors" if "error" in one else "results"
            document[kind].append({"file": str(files[place])} | one)
    return document


def video_with_view(file: Path, min_side: int | None) -> tuple[Iterator[Frame], Box]:
    """Its frames, which move a bar as they are read, and its one field of view."""
    duration_s = probe_video(file).duration_s

    def frames() -> Iterator[Frame]:
        for frame in iter_frames(file, min_side):
            progress.advance("This video", frame.time_s, duration_s)
            yield frame
        progress.advance("This video", duration_s, duration_s)

    some = sample_frames(file, _FRAMES_FOR_VIEW, min_side)
    return frames(), find_video_view(frame.picture for frame in some)


def _media_under(folder: Path) -> list[Path]:
    return natsorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
        and (path.suffix.lower() in _SUFFIXES or is_dicom(path))
    )
