"""`polypflow predict` for detection."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from polypflow import progress
from polypflow.compute.parallel import map_threads
from polypflow.compute.resources import cpu_count
from polypflow.data.media.images import read_image
from polypflow.data.media.kinds import is_video
from polypflow.detection.predictor import Predictor
from polypflow.errors import InputError
from polypflow.runtime.inputs import Query, video_with_view

ACCEPTS = ()


def answer(predictor: Predictor, query: Query) -> dict[str, Any]:
    """One result a still or frame. A file that cannot be read is an error; the rest go on."""

    def still(file: Path) -> dict[str, Any] | None:
        try:
            return (
                None if is_video(file) else predictor.answer(read_image(file, predictor.image_size))
            )
        except InputError as error:
            return {"error": str(error)}

    files = query.files
    document: dict[str, Any] = {"results": [], "errors": []}
    stills = progress.track("Predicting", map_threads(still, files, cpu_count()), len(files))
    for file, its_answer in zip(files, stills, strict=True):
        for one in [its_answer] if its_answer else _answer_video(predictor, file):
            document["errors" if "error" in one else "results"].append({"file": str(file)} | one)
    return document


def describe(document: dict[str, Any]) -> Iterator[str]:
    for result in document["results"]:
        moment = f" at {result['time_s']:.2f} s" if "time_s" in result else ""
        found = [
            f"polyp {one['score']:.2f} at {[round(value) for value in one['box']]}"
            for one in result["detections"]
        ]
        yield f"{result['file']}{moment}: {'; '.join(found) or 'no polyp found'}"


def _answer_video(predictor: Predictor, file: Path) -> Iterator[dict[str, Any]]:
    try:
        frames, view = video_with_view(file, predictor.image_size)
        yield from map_threads(
            lambda frame: (
                {"frame": frame.index, "time_s": round(frame.time_s, 3)}
                | predictor.answer(frame.picture, view)
            ),
            frames,
            cpu_count(),
        )
    except InputError as error:
        yield {"error": str(error)}
