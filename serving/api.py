"""The application, and the routes that tell of the server itself."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI, HTTPException, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

import polypflow
from polypflow.compute.collector import settle
from polypflow.serving import detection, localization, procedures, risk, stream
from polypflow.serving.guard import Guard
from polypflow.serving.metrics import Timing
from polypflow.serving.problems import OPENAPI_PROBLEMS, answer_errors_as_problems
from polypflow.serving.service import Served, Service

_WEB = Path(__file__).with_name("web")

router = APIRouter(tags=["server"])


def build_api(service: Service, tokens: Sequence[str]) -> FastAPI:
    app = FastAPIOffline(
        title="polypflow",
        version=polypflow.__version__,
        description="Research software, not a medical device. Live frames go to the WebSocket "
        "`/v1/stream`.",
        redoc_url=None,
        static_url="/docs-assets",
        swagger_ui_parameters={"validatorUrl": None},  # It would send the schema to another site.
        responses=OPENAPI_PROBLEMS,
        lifespan=_lifespan,
    )
    app.state.service, app.state.tokens = service, tokens
    for module in (detection, localization, risk, procedures, stream):
        app.include_router(module.router)
    app.include_router(router)
    app.mount("/web", StaticFiles(directory=_WEB))
    answer_errors_as_problems(app)
    app.add_middleware(Guard, tokens=tokens)
    app.add_middleware(Timing, metrics=service.metrics)
    if tokens:
        schema = app.openapi()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        schema["security"] = [{"token": []}]
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    service: Service = app.state.service
    await service.roster.refresh()
    settle()
    tasks = [asyncio.create_task(one) for one in (service.follow_champions(), service.do_chores())]
    yield
    for task in tasks:
        task.cancel()


@router.get("/", include_in_schema=False)
async def page() -> FileResponse:
    return FileResponse(_WEB / "index.html")


@router.get("/v1/models")
async def models(service: Served) -> dict[str, Any]:
    """The models in use and, by task, why a champion is not among them."""
    shown = {"task", "thresholds", "metrics", "notes", "test_notes"}
    return {
        "models": [
            {"model": bundle.name, **bundle.description.model_dump(include=shown)}
            for _, bundle in sorted(service.roster.bundles.items())
        ],
        "problems": service.roster.problems,
        "keep_hours": service.settings.keep_hours,
    }


@router.get("/healthz")
async def health() -> dict[str, str]:
    """The server is alive."""
    return {"status": "alive"}


@router.get("/readyz")
async def readiness(service: Served) -> dict[str, list[str]]:
    """The models that are loaded, of which there must be one."""
    if not service.roster.bundles:
        raise HTTPException(503, "No model is loaded. See /v1/models.")
    return {"ready": sorted(bundle.name for bundle in service.roster.bundles.values())}


@router.get("/metrics", response_class=Response)
async def metrics(service: Served) -> Response:
    """For Prometheus."""
    return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
