"""`POST /v1/detect`."""

from fastapi import APIRouter, Request
from pydantic import BaseModel

from polypflow.serving import work
from polypflow.serving.models import Box, ModelAnswer
from polypflow.serving.service import Served
from polypflow.serving.uploads import Fields, only, read_upload

router = APIRouter(tags=["models"])


class Detection(BaseModel):
    box: Box
    score: float


class DetectAnswer(ModelAnswer):
    width: int
    height: int
    detections: list[Detection]


@router.post("/v1/detect", openapi_extra=Fields.openapi())
async def detect(request: Request, service: Served) -> DetectAnswer:
    """The polyps in one image."""
    bundle = service.bundle("detection")
    with service.admit("detection"):
        files, _ = await read_upload(request, Fields, service.settings.limits)
        answer, features = await service.run(bundle, work.detect, only(files, "image"))
    service.metrics.note_features(bundle, features)
    service.metrics.frames.labels("/v1/detect", "alert" if answer["detections"] else "quiet").inc()
    return DetectAnswer.by(bundle, answer)
