"""`POST /v1/risk`."""

from typing import Any, Literal

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, Json

from polypflow.data.media.images import decode_image
from polypflow.reports.pages import jpeg_address
from polypflow.risk.assessment import Shot, assess
from polypflow.risk.captures import DECODE_SIDE
from polypflow.risk.rules import Verdict
from polypflow.runtime.finder import finder_of
from polypflow.serving.models import Box, ModelAnswer, predictor_for
from polypflow.serving.uploads import OPENAPI_BODY, read_upload

MAX_CAPTURES = 256

router = APIRouter()


class Fields(BaseModel):
    """The form's fields beside its files. Lists have one entry a file."""

    model_config = ConfigDict(extra="forbid")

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


@router.post("/v1/risk", openapi_extra=OPENAPI_BODY)
async def risk(request: Request) -> RiskAnswer:
    """One patient's captures. `boxes`, `lesions` and `columns` are form fields that hold JSON."""
    predictor = predictor_for(request, "risk")
    files, fields = await read_upload(request, Fields)
    if not 1 <= len(files) <= MAX_CAPTURES:
        raise HTTPException(422, f"Send 1 to {MAX_CAPTURES} images.")
    boxes, lesions = fields.boxes or [None] * len(files), fields.lesions or [None] * len(files)
    if not len(boxes) == len(lesions) == len(files):
        raise HTTPException(422, "boxes and lesions must each have one entry a file.")
    detector = None if all(boxes) else request.app.state.predictors.get("detection")

    def work() -> dict[str, Any]:
        shots = (
            Shot({"image": place}, decode_image(file, f"Image {place}", DECODE_SIDE), box, lesion)
            for place, (file, box, lesion) in enumerate(zip(files, boxes, lesions, strict=True))
        )
        find = finder_of(detector) if detector else None
        result = assess(predictor, shots, find, fields.columns or {}, heat_maps=fields.heat_map)
        for capture in result["captures"] if fields.heat_map else ():
            capture["heat_map"] = jpeg_address(capture["heat_map"])
        return result

    result = await run_in_threadpool(work)
    return RiskAnswer.by(predictor, result | {"detector": detector and detector.bundle.name})
