"""`POST /v1/localize`."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from polypflow.serving import work
from polypflow.serving.models import Box, ModelAnswer
from polypflow.serving.service import Served
from polypflow.serving.uploads import Fields, only, read_upload

router = APIRouter(tags=["models"])


class Options(Fields):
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


@router.post("/v1/localize", openapi_extra=Options.openapi())
async def localize(request: Request, service: Served) -> LocalizeAnswer:
    """The polyp in each frame of one short video, or in one image."""
    bundle = service.bundle("localization")
    with service.admit("localization"):
        files, options = await read_upload(request, Options, service.settings.limits)
        inputs = only(files, "video or image"), options.quick, options.overlay
        answer, features = await service.run(bundle, work.localize, *inputs)
    service.metrics.note_features(bundle, features)
    return LocalizeAnswer.by(bundle, answer)
