"""`polypflow predict` for risk. All of a call's files are taken to be one patient's."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from polypflow import progress
from polypflow.data.media.images import read_image, write_image
from polypflow.data.media.kinds import is_video
from polypflow.data.media.video import sample_frames
from polypflow.errors import InputError
from polypflow.risk.assessment import Shot, assess
from polypflow.risk.captures import DECODE_SIDE
from polypflow.risk.predictor import Predictor
from polypflow.runtime.finder import finder_of, open_predictor
from polypflow.runtime.inputs import Query
from polypflow.store.registry import Registry

ACCEPTS = ("boxes", "lesions", "columns", "output")


def answer(predictor: Predictor, query: Query) -> dict[str, Any]:
    """An unreadable file stops it, since a verdict without that file could be falsely benign."""
    notes, detector = {}, None
    if not query.boxes and Registry(query.workspace).champion("detection"):
        detector = open_predictor("detection", "detection", query.workspace, many=query.is_many)
        notes = {"detector": detector.bundle.name}
    shots = _shots(query, predictor.recipe.captures.per_video)
    find = finder_of(detector) if detector else None
    result = assess(predictor, shots, find, query.columns, heat_maps=bool(query.output))
    for number, capture in enumerate(result["captures"] if query.output else (), start=1):
        assert query.output
        path = query.output / f"{number}-{Path(capture['file']).stem}.png"
        write_image(path, capture["heat_map"])
        capture["heat_map"] = str(path)
    return notes | result


def describe(document: dict[str, Any]) -> Iterator[str]:
    for one in document["captures"]:
        doubt = f" ({one['doubt']})" if one["doubt"] else ""
        moment = f" at {one['time_s']:.2f} s" if "time_s" in one else ""
        where = f"{one['file']}{moment}, box {[round(value) for value in one['box']]}"
        yield f"{where}: {one['verdict']}{doubt}, probability {one['probability']:.2f}"
    for origin in document["no_lesion_found"]:
        yield f"{origin['file']}: no lesion found"
    for lesion in document["lesions"]:
        if not lesion["lesion"].startswith("#"):
            yield f"Lesion {lesion['lesion']}: {lesion['verdict']}. {lesion['rule']}"
    yield f"Patient: {document['verdict']}. {document['rule']}"


def _shots(query: Query, per_video: int) -> Iterator[Shot]:
    files = query.files
    boxes, lesions = (
        _one_each(query.boxes, files, "--box"),
        _one_each(query.lesions, files, "--lesion"),
    )
    rows = progress.track("Predicting", zip(files, boxes, lesions, strict=True), len(files))
    for file, box, lesion in rows:
        if not is_video(file):
            yield Shot({"file": str(file)}, read_image(file, DECODE_SIDE), box, lesion)
            continue
        for frame in sample_frames(file, per_video, DECODE_SIDE):
            origin = {"file": str(file), "time_s": round(frame.time_s, 3)}
            yield Shot(origin, frame.picture, box, lesion or str(file))


def _one_each(values: Sequence[Any], files: Sequence[Path], option: str) -> Sequence[Any]:
    if values and len(values) != len(files):
        raise InputError(f"There are {len(files)} files but {len(values)} {option}. Give one each.")
    return values or [None] * len(files)
