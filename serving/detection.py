"""`POST /v1/detect`."""

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from polypflow.data.media.images import decode_image
from polypflow.serving.models import Box, ModelAnswer, predictor_for
from polypflow.serving.uploads import OPENAPI_BODY, NoFields, read_upload

router = APIRouter()


class Detection(BaseModel):
    box: Box
    score: float


class DetectAnswer(ModelAnswer):
    width: int
    height: int
    detections: list[Detection]


@router.post("/v1/detect", openapi_extra=OPENAPI_BODY)
async def detect(request: Request) -> DetectAnswer:
    """The polyps in one image."""
    predictor = predictor_for(request, "detection")
    files, _ = await read_upload(request, NoFields)
    if len(files) != 1:
        raise HTTPException(422, "Send one image, as the body or as a form's file.")
    answer = await run_in_threadpool(
        lambda: predictor.answer(decode_image(files[0], "The upload", predictor.image_size))
    )
    return DetectAnswer.by(predictor, answer)
