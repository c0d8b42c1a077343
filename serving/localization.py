"""`POST /v1/localize`."""

import tempfile
from pathlib import Path
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, ConfigDict, Field

from polypflow.data.media.images import decode_image
from polypflow.data.media.video import probe_video
from polypflow.errors import InputError, LimitError
from polypflow.localization.answers import localize_file
from polypflow.reports.pages import data_address
from polypflow.serving.models import Box, ModelAnswer, predictor_for
from polypflow.serving.uploads import OPENAPI_BODY, read_upload

MAX_FRAMES = 900

router = APIRouter()


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid")

    quick: bool = False
    overlay: bool = False


class Mask(BaseModel):
    """COCO's run-length encoding."""

    size: tuple[int, int]
    counts: str


class Frame(BaseModel):
    frame: int
    time_s: float
    confidence: float
    box: Box | None
    mask: Mask | None


class LocalizeAnswer(ModelAnswer):
    probability: float
    frames: list[Frame]
    overlay: str | None = Field(default=None, description="An MP4 or a JPEG, as a data address")


@router.post("/v1/localize", openapi_extra=OPENAPI_BODY)
async def localize(request: Request) -> LocalizeAnswer:
    """The polyp in each frame of one short video, or in one image."""
    predictor = predictor_for(request, "localization")
    files, fields = await read_upload(request, Fields)
    if len(files) != 1:
        raise HTTPException(422, "Send one video or image, as the body or as a form's file.")
    return LocalizeAnswer.by(
        predictor, await run_in_threadpool(_answer, predictor, files[0], fields)
    )


def _answer(predictor: Any, content: bytes, fields: Fields) -> dict[str, Any]:
    suffix, media_type = (".jpg", "image/jpeg") if _is_still(content) else (".mp4", "video/mp4")
    with tempfile.TemporaryDirectory() as folder:
        upload, overlay = Path(folder, f"upload{suffix}"), Path(folder, f"overlay{suffix}")
        upload.write_bytes(content)
        try:
            if (
                suffix == ".mp4"
                and (info := probe_video(upload)).duration_s * info.frames_per_s > MAX_FRAMES
            ):
                raise LimitError(
                    f"The video has over {MAX_FRAMES} frames. Use `polypflow predict`."
                )
            answer = localize_file(
                predictor, upload, quick=fields.quick, overlay=overlay if fields.overlay else None
            )
        except InputError as error:
            raise type(error)(str(error).replace(str(upload), "The upload")) from error
        return answer | (
            {"overlay": data_address(overlay.read_bytes(), media_type)} if fields.overlay else {}
        )


def _is_still(content: bytes) -> bool:
    try:
        decode_image(content, "The upload", min_side=1)
    except LimitError:
        raise
    except InputError:
        return False
    return True
