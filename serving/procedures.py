"""`/v1/procedures`: long videos as jobs, their files, and people's verdicts on their lesions."""

import asyncio
import shutil
import tempfile
from datetime import datetime
from pathlib import Path
from typing import Annotated, BinaryIO

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi import Path as InPath
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from polypflow.data.media.images import holds_still, read_image
from polypflow.data.media.video import probe_video
from polypflow.data.readers.reviews import Decision
from polypflow.errors import InputError, LimitError
from polypflow.procedure import reviews
from polypflow.procedure.jobs import Ending, Job, Status, created_at, key_of
from polypflow.procedure.summary import SUMMARY_FILE, Lesion, Summary, VideoKind
from polypflow.serving.guard import signed
from polypflow.serving.service import Served, Service
from polypflow.serving.settings import Limits
from polypflow.serving.uploads import Fields, spooled_upload
from polypflow.serving.work import UPLOAD

PREFIX = "/v1/procedures"

router = APIRouter(prefix=PREFIX, tags=["procedures"])


class Options(Fields):
    video: VideoKind = Field("annotated", description="What video to write")
    patient: str | None = Field(
        None, max_length=128, description="Keeps verdicts out of training if the patient is in test"
    )


class Overview(BaseModel):
    id: str
    status: Status
    progress: float
    created: datetime
    expires: datetime = Field(description="When it and its files are deleted")
    models: dict[str, str]
    error: str | None
    lesion_count: int | None


class Procedure(Overview):
    summary: Summary | None = None
    files: dict[str, str] = Field({}, description="Each file's address, which needs no token")
    decisions: dict[int, Decision] = Field({}, description="By lesion")


class Verdict(BaseModel):
    decision: Decision


def _job(procedure: str, service: Served) -> Job:
    if not (job := service.jobs.find(procedure)):
        raise HTTPException(404, "There is no such procedure. It may have expired.")
    return job


Found = Annotated[Job, Depends(_job)]


@router.post("", status_code=202, openapi_extra=Options.openapi())
async def submit(request: Request, response: Response, service: Served) -> Overview:
    """Analyse a video, or a still. Once it is accepted, it outlives any restart."""
    limits = service.settings.limits
    service.bundle("detection")
    queued = await asyncio.to_thread(service.jobs.queue)
    with service.admit("uploads", limits.procedures - len(queued)):
        async with spooled_upload(request, Options, limits) as (file, options):
            job = await asyncio.to_thread(_accept, service, file, options)
    response.headers["Location"] = f"{PREFIX}/{job.id}"
    return _overview(service, job, None, None)


@router.get("")
def list_procedures(
    service: Served, limit: Annotated[int, Query(ge=1, le=200)] = 20
) -> dict[str, list[Overview]]:
    """The newest first."""
    jobs = filter(None, map(service.jobs.find, service.jobs.ids()[:limit]))
    return {"procedures": [_current(service, job) for job in jobs]}


@router.get("/{procedure}")
def show(job: Found, service: Served, request: Request) -> Procedure:
    """Its progress and, once it is finished, its lesions and files."""
    overview = _current(service, job)
    if overview.status != "finished":
        return Procedure(**overview.model_dump())
    store, tokens = service.jobs.store, request.app.state.tokens
    names = (key.rpartition("/")[2] for key in store.list(key_of(job.id, "results")))
    return Procedure(
        **overview.model_dump(),
        summary=_summary(service, job),
        files={name: signed(f"{PREFIX}/{job.id}/files/{name}", tokens) for name in names},
        decisions=reviews.decisions_on(store, job.id),
    )


@router.post("/{procedure}/cancel")
def cancel(job: Found, service: Served) -> Overview:
    """Stop it, and delete its upload. One that has ended stays as it is."""
    service.jobs.end(job.id, Ending(status="cancelled"))
    return _current(service, job)


@router.delete("/{procedure}", status_code=204)
def delete(job: Found, service: Served) -> None:
    """Delete it now. Verdicts on its lesions stay."""
    service.jobs.delete(job.id)
    shutil.rmtree(service.workspace.scratch / job.id, ignore_errors=True)


@router.get("/{procedure}/files/{name}", response_class=FileResponse)
def file(
    job: Found,
    name: Annotated[str, InPath(pattern=r"^[a-z0-9-]{1,40}\.[a-z0-9]{1,4}$")],
    service: Served,
) -> FileResponse:
    """The report, the table, the video, the tracks or a best frame."""
    spare = service.workspace.scratch / job.id / name
    return FileResponse(service.jobs.store.get(key_of(job.id, "results", name), spare))


@router.put("/{procedure}/lesions/{lesion}/verdict")
def give_verdict(job: Found, lesion: int, verdict: Verdict, service: Served) -> Verdict:
    """Confirm or reject a lesion. Its best frames are kept, for `train --reviews`."""
    summary = _summary(service, job)
    found = _lesion(summary, lesion)
    reviews.record_review(service.jobs.store, job, found, summary.view, verdict.decision)
    return verdict


@router.delete("/{procedure}/lesions/{lesion}/verdict", status_code=204)
def withdraw_verdict(job: Found, lesion: int, service: Served) -> None:
    """Delete the verdict and its frames."""
    found = _lesion(_summary(service, job), lesion)
    reviews.withdraw_review(service.jobs.store, job.id, found.lesion)


def _accept(service: Service, content: BinaryIO, options: Options) -> Job:
    with tempfile.TemporaryDirectory() as folder:
        upload = Path(folder, "upload")
        with upload.open("wb") as copy:
            content.seek(0)
            shutil.copyfileobj(content, copy)
        try:
            _check(upload, service.settings.limits)
        except InputError as error:
            raise type(error)(str(error).replace(str(upload), UPLOAD)) from error
        pins = {task: bundle.pin for task, bundle in sorted(service.roster.bundles.items())}
        return service.jobs.submit(upload, pins, options.video, options.patient)


def _check(upload: Path, limits: Limits) -> None:
    size = upload.stat().st_size
    if not size:
        raise InputError("Send one video or image, as the body or as a form's file.")
    if holds_still(upload):
        if size > limits.request_mib * 2**20:
            raise LimitError(f"The image is over {limits.request_mib:g} MiB.")
        read_image(upload, min_side=1)
        return
    info = probe_video(upload)
    if info.width * info.height > limits.video_megapixels * 1e6:
        raise LimitError(f"The video's frames are over {limits.video_megapixels:g} megapixels.")
    if info.duration_s > 60 * limits.video_minutes:
        raise LimitError(f"The video is over {limits.video_minutes:g} minutes long.")


def _current(service: Service, job: Job) -> Overview:
    progress = service.jobs.progress(job.id)  # First: it may end in between, but never un-end.
    return _overview(service, job, service.jobs.ending(job.id), progress)


def _overview(
    service: Service, job: Job, ending: Ending | None, progress: float | None
) -> Overview:
    is_finished = ending is not None and ending.status == "finished"
    return Overview(
        id=job.id,
        status=ending.status if ending else "waiting" if progress is None else "running",
        progress=1 if is_finished else round(progress or 0, 3),
        created=created_at(job.id),
        expires=created_at(job.id) + service.settings.keep,
        models={task: pin.name for task, pin in job.models.items()},
        error=ending.error if ending else None,
        lesion_count=ending.lesions if ending and is_finished else None,
    )


def _summary(service: Service, job: Job) -> Summary:
    try:
        content = service.jobs.store.read(key_of(job.id, "results", SUMMARY_FILE))
    except FileNotFoundError:
        raise HTTPException(409, "The procedure has not finished.") from None
    return Summary.model_validate_json(content)


def _lesion(summary: Summary, number: int) -> Lesion:
    for lesion in summary.lesions:
        if lesion.lesion == number:
            return lesion
    raise HTTPException(404, "The procedure has no such lesion.")
