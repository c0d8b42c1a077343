"""One patient's pictures to the verdicts on their captures, their lesions and the patient."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from polypflow.data.field_of_view import picture_view
from polypflow.data.manifest import Box
from polypflow.data.media.images import Picture
from polypflow.errors import InputError
from polypflow.risk.predictor import Columns, Predictor, Reading, measures_of
from polypflow.risk.recipe import COLUMNS
from polypflow.risk.rules import NO_LESION, NO_LESION_RULE, rule_on_lesions, rule_on_patient
from polypflow.runtime.engines import map_predictions
from polypflow.runtime.finder import Finder

MIN_SIDE_PX = 4


@dataclass(frozen=True)
class Shot:
    """A picture to assess."""

    origin: dict[str, Any]
    """What names it in the answer."""
    picture: Picture
    box: Box | None = None
    lesion: str | None = None
    """Without one, each capture is a lesion of its own, so that none is outvoted."""
    found: Sequence[Box] | None = None
    """What a detector has found in it already."""


def assess(
    predictor: Predictor,
    shots: Iterable[Shot],
    find: Finder | None,
    columns: Columns,
    *,
    heat_maps: bool = False,
) -> dict[str, Any]:
    """With `heat_maps`, each capture has its `heat_map` as an RGB array."""
    if unknown := set(columns) - set(COLUMNS):
        raise InputError(f"There is no column {min(unknown)}. Use: {', '.join(COLUMNS)}.")

    def read(shot: Shot) -> tuple[dict[str, Any], list[tuple[dict[str, Any], Reading]]]:
        view, found = picture_view(shot.picture), []
        for box in _boxes(shot, view, find, predictor):
            capture = shot.origin | {"box": list(box), "lesion": shot.lesion}
            if heat_maps:
                capture["heat_map"] = predictor.heat_map(shot.picture, view, box, columns)
            found.append((capture, predictor.read(shot.picture, view, box, columns)))
        return shot.origin, found

    results = list(map_predictions(read, shots))
    without_lesion = [origin for origin, found in results if not found]
    pairs = [pair for _, found in results for pair in found]
    answer = {"verdict": NO_LESION, "rule": NO_LESION_RULE}
    answer = _verdicts(predictor, *zip(*pairs, strict=True)) if pairs else answer
    return {"lesions": [], "captures": []} | answer | {"no_lesion_found": without_lesion}


def _verdicts(
    predictor: Predictor, captures: tuple[dict[str, Any], ...], readings: tuple[Reading, ...]
) -> dict[str, Any]:
    judge, scope = predictor.judge, predictor.recipe.decision.scope
    calls = judge.calls(measures_of(readings))
    for number, (capture, call) in enumerate(zip(captures, calls, strict=True), start=1):
        capture["lesion"] = capture["lesion"] or f"#{number}"
        capture |= call._asdict() | {"probability": round(call.probability, 4)}
    verdicts, lesions = [call.verdict for call in calls], [one["lesion"] for one in captures]
    rulings = rule_on_lesions(verdicts, lesions, judge.cutoff)
    return rule_on_patient(verdicts, lesions, judge.cutoff, scope)._asdict() | {
        "lesions": [{"lesion": name, **ruling._asdict()} for name, ruling in rulings.items()],
        "captures": list(captures),
    }


def _boxes(shot: Shot, view: Box, find: Finder | None, predictor: Predictor) -> list[Box]:
    if shot.box:
        low, high = np.reshape(shot.box, (2, 2))
        size = (shot.picture.width, shot.picture.height)
        if not ((low >= 0) & (high <= size) & (high - low >= MIN_SIDE_PX)).all():
            raise InputError(
                f"The box {list(shot.box)} does not fit its {size[0]} x {size[1]} image. "
                f"Give x1, y1, x2, y2 in pixels, at least {MIN_SIDE_PX} apart."
            )
        return [shot.box]
    if (found := find(shot.picture, view) if find else shot.found) is not None:
        boxes = [box for box in found if box[2] > box[0] and box[3] > box[1]]
        return [view] if boxes and predictor.judges_whole_views else boxes
    if predictor.judges_whole_views:
        return [view]
    raise InputError("There is no detector to find the lesion. Give its box, or train a detector.")
