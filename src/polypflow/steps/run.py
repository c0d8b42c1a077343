"""A run's folder: what was asked for, and what its steps have to tell the command."""

import fcntl
import json
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from filelock import FileLock
from pydantic import BaseModel, Field

from polypflow import errors
from polypflow.data.request import DataRequest
from polypflow.files import atomic, hash_file
from polypflow.progress import Event, Printer
from polypflow.store.artifacts import Store, files_under, open_store
from polypflow.tasks import part_of
from polypflow.workspace import REVIEWS, Workspace

SHARED = "work"
"""Where in the artifact store a cluster's runs keep what a workspace would."""
USES = "uses"

Status = Literal["running", "finished", "failed", "interrupted"]


class RunRequest(BaseModel):
    task: str
    data: DataRequest
    recipe: dict[str, Any]
    phantom: bool = False
    study: dict[str, Any] | None = None
    dry_run: bool = False
    reviews: bool = False
    if_changed: bool = False
    is_shared: bool = False
    """Its steps run on different machines."""
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))


@dataclass(frozen=True)
class Run:
    workspace: Workspace
    id: str
    trial_recipe: dict[str, Any] | None = field(default=None, compare=False)
    """In a study, the recipe of the trial at hand."""

    @classmethod
    def create(cls, workspace: Workspace, request: RunRequest) -> Self:
        if any(run.request.phantom != request.phantom for run in cls.all(workspace)[:1]):
            raise errors.InputError(
                f"{workspace.root} holds {'real' if request.phantom else 'phantom'} models, and "
                "phantom and real ones never share a workspace. Give another --workspace."
            )
        run = cls(workspace, f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")
        run.write("request", request.model_dump(mode="json"))
        return run

    @classmethod
    def open(cls, workspace: Workspace, run_id: str) -> Self:
        """For a step, whose machine may know nothing of the run yet."""
        run = cls(workspace, run_id)
        if not run.read("request") or run.is_shared:
            run.pull()
        return run

    @classmethod
    def all(cls, workspace: Workspace) -> list[Self]:
        requests = sorted(workspace.runs.glob("*/request.json"), key=lambda f: f.stat().st_mtime_ns)
        return [cls(workspace, request.parent.name) for request in requests]

    @classmethod
    def find(cls, workspace: Workspace, run_id: str) -> Self:
        run = cls(workspace, run_id)
        if run not in cls.all(workspace):
            raise errors.InputError(f"There is no run {run_id}. See: polypflow runs list")
        return run

    @property
    def folder(self) -> Path:
        return self.workspace.runs / self.id

    @property
    def log(self) -> Path:
        return self.folder / "pipeline.log"

    @property
    def events(self) -> EventLog:
        return EventLog(self.folder / "events.jsonl")

    @property
    def lock(self) -> FileLock:
        """The command holds it while it lives."""
        return FileLock(self.folder / ".lock")

    @cached_property
    def request(self) -> RunRequest:
        own = {"recipe": self.trial_recipe} if self.trial_recipe else {}
        return RunRequest.model_validate(self.read("request") | own)

    @cached_property
    def recipe(self) -> Any:
        return part_of(self.request.task, "recipe").Recipe.model_validate(self.request.recipe)

    @property
    def is_shared(self) -> bool:
        return self.request.is_shared

    @cached_property
    def store(self) -> Store:
        return open_store(self.workspace.artifacts)

    @property
    def listener(self) -> Callable[[Event], None]:
        return Printer() if self.is_shared else self.events.write

    @property
    def data(self) -> DataRequest:
        """With the verdicts from the page, if they were asked for and there are any."""
        data = self.request.data
        if self.request.reviews and any(self.store.list(REVIEWS)):
            return data.model_copy(update={"data": (*data.data, self.workspace.reviews)})
        return data

    def pull(self) -> None:
        self.store.download(f"{SHARED}/runs/{self.id}", self.folder)

    @contextmanager
    def published(self) -> Iterator[None]:
        """What is written to the run's folder within goes to the store."""
        before = {file: hash_file(file) for file in files_under(self.folder)}
        try:
            yield
        finally:
            for file in files_under(self.folder):
                if before.get(file) != hash_file(file):
                    self.store.put(self._key_of(file), file)

    def address_of(self, file: Path | str) -> str:
        """Where a person finds a file of the run's folder."""
        return f"{self.store.address}/{self._key_of(Path(file))}" if self.is_shared else str(file)

    def _key_of(self, file: Path) -> str:
        return f"{SHARED}/{file.relative_to(self.workspace.root).as_posix()}"

    def note_use(self, result: str) -> None:
        """So that pruning knows what is still needed, and forgetting what holds whose data."""
        (self.folder / USES).mkdir(parents=True, exist_ok=True)
        (self.folder / USES / result).write_text(result)

    def starting_weights(self) -> Path | None:
        return part_of(self.request.task, "weights").fetch_weights(
            self.recipe, self.workspace.cache
        )

    @property
    def is_running(self) -> bool:
        """Those who only look share the lock, so that none takes another for the command."""
        with Path(self.lock.lock_file).open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    @property
    def status(self) -> Status:
        if self.is_running:
            return "running"
        if self.read("summary"):
            return "finished"
        return "failed" if self.read("error") else "interrupted"

    def __getstate__(self) -> dict[str, Any]:
        """A store holds connections, which do not travel to Ray's workers."""
        return {name: value for name, value in vars(self).items() if name != "store"}

    def read(self, record: str) -> dict[str, Any]:
        path = self.folder / f"{record}.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def write(self, record: str, values: dict[str, Any]) -> None:
        with atomic(self.folder / f"{record}.json") as draft:
            draft.write_text(json.dumps(values, indent=2))

    def record_error(self, error: errors.PolypflowError) -> None:
        self.write("error", {"message": str(error), "is_input": error.exit_code == 2})

    def recorded_error(self) -> errors.PolypflowError | None:
        if not (record := self.read("error")):
            return None
        kind = errors.InputError if record["is_input"] else errors.PolypflowError
        return kind(record["message"])


def shared_record(workspace: Workspace, run_id: str, record: str) -> dict[str, Any]:
    try:
        return json.loads(
            open_store(workspace.artifacts).read(f"{SHARED}/runs/{run_id}/{record}.json")
        )
    except FileNotFoundError:
        return {}


class EventLog:
    """Progress as lines in a file, which steps and workers write and the command follows."""

    _QUIET_SECONDS = 0.25

    def __init__(self, path: Path) -> None:
        self.path = path
        self._written_at = 0.0
        self._read_to = 0

    def write(self, event: Event) -> None:
        is_midway = event.total is not None and 0 < event.done < event.total
        if is_midway and time.monotonic() - self._written_at < self._QUIET_SECONDS:
            return
        self._written_at = time.monotonic()
        with self.path.open("a") as file:
            file.write(json.dumps(asdict(event)) + "\n")

    def read_new(self) -> Iterator[Event]:
        with self.path.open("rb") as file:
            file.seek(self._read_to)
            for line in file:
                if line.endswith(b"\n"):
                    self._read_to += len(line)
                    with suppress(json.JSONDecodeError):  # A full disk has cut the line short.
                        yield Event(**json.loads(line))
