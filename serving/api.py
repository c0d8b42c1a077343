"""The routes."""

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, FastAPI, HTTPException, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel, Field

import polypflow
from polypflow.data.images import decode_image
from polypflow.serving.problems import answer_errors_as_problems
from polypflow.serving.uploads import OPENAPI_BODY, read_upload

router = APIRouter()


class Detection(BaseModel):
    box: tuple[float, float, float, float] = Field(
        description="x1, y1, x2, y2 in the input's pixels"
    )
    score: float


class DetectAnswer(BaseModel):
    model: str
    notes: list[str]
    width: int
    height: int
    detections: list[Detection]


def build_api(predictors: Mapping[str, Any]) -> FastAPI:
    """`predictors` holds one for each task that is served."""
    # FastAPI's pages of documentation load scripts from other sites; /openapi.json remains.
    app = FastAPI(title="polypflow", version=polypflow.__version__, docs_url=None, redoc_url=None)
    app.state.predictors = predictors
    app.include_router(router)
    answer_errors_as_problems(app)
    return app


@router.post("/v1/detect", openapi_extra=OPENAPI_BODY)
async def detect(request: Request) -> DetectAnswer:
    """The polyps in one image."""
    predictor = _predictor(request, "detection")
    files, _ = await read_upload(request)
    if len(files) != 1:
        raise HTTPException(422, "Send one image, as the body or as a form's file.")
    answer = await run_in_threadpool(
        lambda: predictor.answer(decode_image(files[0], "The upload", predictor.image_size))
    )
    bundle = predictor.bundle
    return DetectAnswer(model=bundle.name, notes=bundle.description.notes, **answer)


@router.get("/v1/models")
async def models(request: Request) -> dict[str, list[dict[str, Any]]]:
    """The models in use."""
    shown = {"task", "thresholds", "metrics", "notes", "test_notes"}
    bundles = [predictor.bundle for predictor in request.app.state.predictors.values()]
    return {
        "models": [{"model": b.name, **b.description.model_dump(include=shown)} for b in bundles]
    }


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The server is alive."""
    return {"status": "alive"}


@router.get("/readyz")
async def readiness(request: Request) -> dict[str, list[str]]:
    """The models that are loaded. A replica takes no request until all of its own are."""
    return {"ready": [predictor.bundle.name for predictor in request.app.state.predictors.values()]}


def _predictor(request: Request, task: str) -> Any:
    if task not in request.app.state.predictors:
        raise HTTPException(404, f"No {task} model is served. Train one, then restart the server.")
    return request.app.state.predictors[task]
