"""Procedures that wait, run or have ended. All state is in the artifact store, and outlives us."""

import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from polypflow.procedure.summary import VideoKind
from polypflow.store.artifacts import Store
from polypflow.store.bundles import Pin
from polypflow.store.numbered_log import NumberedLog

LEASE = timedelta(seconds=10)
"""A worker that is silent this long has died, and another takes its job."""
MAX_ATTEMPTS = 5

_ID = re.compile(r"[0-9]{14}-[0-9a-f]{24}")
_JOBS, _QUEUE = "procedures/jobs", "procedures/queue"
_TIME_FORMAT = "%Y%m%d%H%M%S"

Status = Literal["waiting", "running", "finished", "failed", "cancelled"]


class Job(BaseModel):
    id: str
    models: dict[str, Pin]
    """Those in use when it was accepted, which it keeps to its end."""
    video: VideoKind
    patient: str | None


class Attempt(BaseModel):
    at: datetime
    progress: float = 0


class Ending(BaseModel):
    status: Literal["finished", "failed", "cancelled"]
    error: str | None = None
    lesions: int = 0
    duration_s: float = 0


class Jobs:
    def __init__(self, store: Store, keep: timedelta) -> None:
        self.store, self._keep = store, keep

    def submit(
        self, upload: Path, models: dict[str, Pin], video: VideoKind, patient: str | None
    ) -> Job:
        now = datetime.now(UTC)  # Ids sort in the order of arrival, and so does the queue.
        name = f"{now:{_TIME_FORMAT}}-{now.microsecond:06}{secrets.token_hex(9)}"
        job = Job(id=name, models=models, video=video, patient=patient)
        self.store.put(key_of(name, "upload"), upload)
        self._write(name, "job", job)
        self.store.write(f"{_QUEUE}/{name}", b"waiting")
        return job

    def find(self, job_id: str) -> Job | None:
        is_kept = _ID.fullmatch(job_id) and not self.has_expired(job_id)
        return self._read(job_id, "job", Job) if is_kept else None

    def ids(self) -> list[str]:
        """Newest first."""
        found = {key.split("/")[2] for key in self.store.list(_JOBS) if key.endswith("/job.json")}
        return sorted((name for name in found if not self.has_expired(name)), reverse=True)

    def queue(self) -> list[str]:
        """Those that have not ended, oldest first."""
        return [key.rpartition("/")[2] for key in self.store.list(_QUEUE)]

    def ending(self, job_id: str) -> Ending | None:
        return self._read(job_id, "ending", Ending)

    def progress(self, job_id: str) -> float | None:
        """None unless a living worker has it."""
        beat = self._read(job_id, "beat", Attempt)
        return beat.progress if beat and _is_recent(beat) else None

    def claim(self) -> tuple[Job, int] | None:
        """The oldest job that nobody has, and the attempt's number. Only one caller gets each."""
        for job_id in self.queue():
            if self.ending(job_id) or not (job := self.find(job_id)):
                self._dequeue(job_id)
                continue
            log = self._attempts(job_id)
            attempts = log.entries()
            if any(map(_is_recent, attempts.values())) or self.progress(job_id) is not None:
                continue
            if len(attempts) >= MAX_ATTEMPTS:
                error = f"It was broken off {MAX_ATTEMPTS} times. See the server's log."
                self.end(job_id, Ending(status="failed", error=error))
            elif log.append(Attempt(at=datetime.now(UTC)), attempts):
                return job, len(attempts) + 1
        return None

    def beat(self, job_id: str, attempt: int, progress: float) -> bool:
        """Renew the lease. False if the job was cancelled, deleted or given to another."""
        if self._attempts(job_id).numbers()[-1:] != [attempt] or self.ending(job_id):
            return False
        self._write(job_id, "beat", Attempt(at=datetime.now(UTC), progress=progress))
        return True

    def end(self, job_id: str, ending: Ending) -> None:
        """The first ending stands, so a job cancelled as it finishes is one or the other."""
        with suppress(FileExistsError):
            self.store.create(key_of(job_id, "ending.json"), ending.model_dump_json().encode())
        if (stands := self.ending(job_id)) and stands.status != "finished":
            self.store.delete(key_of(job_id, "results"))
        self._dequeue(job_id)

    def delete(self, job_id: str) -> None:
        self.store.delete(key_of(job_id, "job.json"))  # First, so that it is gone at once.
        self.store.delete(f"{_JOBS}/{job_id}")
        self.store.delete(f"{_QUEUE}/{job_id}")

    def sweep(self) -> list[str]:
        """Delete all that has expired, even if half written. Returns the ids that stay."""
        for job_id in filter(self.has_expired, {k.split("/")[2] for k in self.store.list(_JOBS)}):
            self.delete(job_id)
        return self.ids()

    def has_expired(self, job_id: str) -> bool:
        # As text, since an id from a request need not hold a real date.
        oldest = f"{datetime.now(UTC) - self._keep:{_TIME_FORMAT}}"
        return bool(_ID.fullmatch(job_id)) and job_id[:14] < oldest

    def _dequeue(self, job_id: str) -> None:
        self.store.delete(key_of(job_id, "upload"))
        self.store.delete(f"{_QUEUE}/{job_id}")

    def _attempts(self, job_id: str) -> NumberedLog[Attempt]:
        return NumberedLog(self.store, key_of(job_id, "attempts"), Attempt)

    def _read[Record: BaseModel](self, job_id: str, name: str, kind: type[Record]) -> Record | None:
        try:
            return kind.model_validate_json(self.store.read(key_of(job_id, f"{name}.json")))
        except FileNotFoundError:
            return None

    def _write(self, job_id: str, name: str, record: BaseModel) -> None:
        self.store.write(key_of(job_id, f"{name}.json"), record.model_dump_json().encode())


def key_of(job_id: str, *names: str) -> str:
    return "/".join((_JOBS, job_id, *names))


def created_at(job_id: str) -> datetime:
    return datetime.strptime(job_id[:14], _TIME_FORMAT).replace(tzinfo=UTC)


def _is_recent(attempt: Attempt) -> bool:
    return datetime.now(UTC) - attempt.at < LEASE
