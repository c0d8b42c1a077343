"""The application, and the routes that tell of the server itself."""

from collections.abc import Mapping
from typing import Any

from fastapi import APIRouter, FastAPI, Request

import polypflow
from polypflow.serving import detection, localization, risk
from polypflow.serving.problems import answer_errors_as_problems

router = APIRouter()


def build_api(predictors: Mapping[str, Any]) -> FastAPI:
    """`predictors` holds one for each task that is served."""
    # FastAPI's pages of documentation load scripts from other sites; /openapi.json remains.
    app = FastAPI(title="polypflow", version=polypflow.__version__, docs_url=None, redoc_url=None)
    app.state.predictors = predictors
    for routes in (detection.router, localization.router, risk.router, router):
        app.include_router(routes)
    answer_errors_as_problems(app)
    return app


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
