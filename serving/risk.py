"""`POST /v1/risk`."""

from typing import Literal

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field, FiniteFloat, Json

from polypflow.risk.rules import Verdict
from polypflow.serving import work
from polypflow.serving.models import Box, ModelAnswer
from polypflow.serving.service import Served
from polypflow.serving.uploads import Fields, read_upload

MAX_CAPTURES = 256

router = APIRouter(tags=["models"])


class Options(Fields):
    """Lists have one entry a file."""

    boxes: Json[list[tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat] | None]] | None = (
        None
    )
    lesions: Json[list[str | None]] | None = None
    columns: Json[dict[str, str]] | None = None
    heat_map: bool = False


class Capture(BaseModel):
    image: int = Field(description="Its file's place in the request, from 0")
    box: Box
    lesion: str
    probability: float
    verdict: Verdict
    doubt: str | None
    heat_map: str | None = Field(default=None, description="A JPEG of the crop, as a data address")


class Lesion(BaseModel):
    lesion: str
    verdict: Verdict
    rule: str


class RiskAnswer(ModelAnswer):
    detector: str | None
    verdict: Verdict | Literal["no lesion found"]
    rule: str
    lesions: list[Lesion]
    captures: list[Capture]
    no_lesion_found: list[dict[str, int]]


@router.post("/v1/risk", openapi_extra=Options.openapi(many_files=True))
async def risk(request: Request, service: Served) -> RiskAnswer:
    """One patient's captures. `boxes`, `lesions` and `columns` are form fields that hold JSON."""
    bundle, detector = service.bundle("risk"), service.roster.bundles.get("detection")
    with service.admit("risk"):
        files, options = await read_upload(request, Options, service.settings.limits)
        if not 1 <= len(files) <= MAX_CAPTURES:
            raise HTTPException(422, f"Send 1 to {MAX_CAPTURES} images.")
        boxes, lesions = (one or [None] * len(files) for one in (options.boxes, options.lesions))
        if not len(boxes) == len(lesions) == len(files):
            raise HTTPException(422, "boxes and lesions must each have one entry a file.")
        unboxed = {place: file for place, file in enumerate(files) if not boxes[place]}
        detector = detector if unboxed else None
        found = await service.run(detector, work.find_lesions, unboxed) if detector else {}
        shots = [
            {"content": file, "box": boxes[at], "lesion": lesions[at], "found": found.get(at)}
            for at, file in enumerate(files)
        ]
        answer, features = await service.run(
            bundle, work.assess_risk, shots, options.columns or {}, options.heat_map
        )
    service.metrics.note_features(bundle, features)
    return RiskAnswer.by(bundle, answer | {"detector": detector and detector.name})
