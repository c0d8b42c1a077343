"""Answer for every picture in the images, folders and videos that a user names."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from natsort import natsorted

from polypflow import progress
from polypflow.compute.parallel import map_threads
from polypflow.compute.resources import cpu_count
from polypflow.data import media
from polypflow.data.field_of_view import find_video_view
from polypflow.data.images import Picture, read_image
from polypflow.data.manifest import Box
from polypflow.data.sources import fetch
from polypflow.data.video import iter_frames, probe_video, sample_frames
from polypflow.errors import InputError

Answer = dict[str, Any]

_SUFFIXES = {*media.IMAGE_SUFFIXES, *media.VIDEO_SUFFIXES, *media.DICOM_SUFFIXES}
_FRAMES_FOR_VIEW = 16


class Answerer(Protocol):
    image_size: int

    def answer(self, picture: Picture, view: Box | None = None) -> Answer: ...


def list_inputs(inputs: Sequence[str], cache: Path) -> list[Path]:
    files = []
    for source in inputs:
        place = fetch(source, cache)
        found = _media_under(place) if place.is_dir() else [place]
        if not found:
            raise InputError(f"{source} holds no image or video.")
        files += found
    return files


def answer_files(predictor: Answerer, files: Sequence[Path]) -> Iterator[Answer]:
    """One answer a still or frame. A file that cannot be read gets an `error`; the rest go on."""

    def still(file: Path) -> Answer | None:
        try:
            if media.is_video(file):
                return None
            return predictor.answer(read_image(file, predictor.image_size))
        except InputError as error:
            return {"error": str(error)}

    stills = progress.track("Predicting", map_threads(still, files, cpu_count()), len(files))
    for file, its_answer in zip(files, stills, strict=True):
        for answer in [its_answer] if its_answer else _answer_video(predictor, file):
            yield {"file": str(file)} | answer


def _answer_video(predictor: Answerer, file: Path) -> Iterator[Answer]:
    try:
        size, duration_s = predictor.image_size, probe_video(file).duration_s
        view = find_video_view(one.picture for one in sample_frames(file, _FRAMES_FOR_VIEW, size))
        for frame, answer in map_threads(
            lambda frame: (frame, predictor.answer(frame.picture, view)),
            iter_frames(file, size),
            cpu_count(),
        ):
            progress.advance("This video", frame.time_s, duration_s)
            yield {"frame": frame.index, "time_s": round(frame.time_s, 3)} | answer
        progress.advance("This video", duration_s, duration_s)
    except InputError as error:
        yield {"error": str(error)}


def _media_under(folder: Path) -> list[Path]:
    return natsorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
        and (path.suffix.lower() in _SUFFIXES or media.is_dicom(path))
    )
