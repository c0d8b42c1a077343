"""What the routes share: the models behind them, the jobs, the queues and the metrics."""

import asyncio
import logging
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

from fastapi import Depends, HTTPException
from ray.exceptions import RayActorError
from starlette.requests import HTTPConnection

from polypflow.errors import PolypflowError
from polypflow.procedure.jobs import Ending, Jobs
from polypflow.serving.metrics import Metrics
from polypflow.serving.roster import Roster
from polypflow.serving.settings import Settings
from polypflow.store.artifacts import open_store
from polypflow.store.bundles import Bundle, Pin
from polypflow.store.decisions import Decisions
from polypflow.tasks import TASKS
from polypflow.workspace import Workspace

_ATTEMPTS = 3
_ANSWER_WITHIN_S = 1800
_CHORES_EVERY_S = 10
_log = logging.getLogger("ray.serve")


class Service:
    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        fixed: Mapping[str, Pin],
        deployments: Mapping[str, Any],
    ) -> None:
        self.workspace, self.settings, self._deployments = workspace, settings, deployments
        self.roster = Roster(workspace, fixed, lambda pin: self._call(pin, "prepare"))
        self.jobs = Jobs(open_store(workspace.artifacts), settings.keep)
        self.admitted: Counter[str] = Counter()
        self.metrics = Metrics(self.roster, self.admitted)
        self._endings: dict[str, Ending] = {}

    def bundle(self, task: str) -> Bundle:
        if task in self.roster.bundles:
            return self.roster.bundles[task]
        if task in self.roster.problems:
            raise HTTPException(503, f"No {task} model can be loaded. See /v1/models.")
        raise HTTPException(404, f"There is no {task} model. Run `polypflow train {task}`.")

    @contextmanager
    def admit(self, queue: str, limit: int | None = None) -> Iterator[None]:
        """Hold a place, from before the request is read, or refuse it at once."""
        if self.admitted[queue] >= (self.settings.limits.requests if limit is None else limit):
            raise HTTPException(429, f"The queue for {queue} is full.", {"Retry-After": "1"})
        self.admitted[queue] += 1
        try:
            yield
        finally:
            self.admitted[queue] -= 1

    async def run(self, bundle: Bundle, work: Callable[..., Any], *inputs: object) -> Any:
        """`work(predictor, *inputs)`, in the model's own deployment."""
        result = await self._call(bundle.pin, "run", work, *inputs)
        if isinstance(result, Exception):
            raise result
        return result

    async def _call(self, pin: Pin, method: str, *inputs: object) -> Any:
        """A call changes nothing, so one whose replica died is simply made again."""
        for _ in range(_ATTEMPTS):
            try:
                async with asyncio.timeout(_ANSWER_WITHIN_S):
                    return await getattr(self._deployments[pin.task], method).remote(pin, *inputs)
            except RayActorError:
                _log.warning("A replica of %s died.", pin.name)
            except TimeoutError:
                break
        raise PolypflowError(f"{pin.name} does not answer.")

    async def follow_champions(self) -> None:
        await _for_ever(self.roster.refresh, self.settings.poll_s)

    async def do_chores(self) -> None:
        await _for_ever(lambda: asyncio.to_thread(self._chores), _CHORES_EVERY_S)

    def _chores(self) -> None:
        oldest = time.time() - self.settings.keep.total_seconds()
        for path in self.workspace.scratch.iterdir():
            if path.stat().st_mtime < oldest or self.jobs.has_expired(path.name):
                shutil.rmtree(path) if path.is_dir() else path.unlink()
        ids = self.jobs.sweep()
        self._endings = {
            name: ending
            for name in ids
            if (ending := self._endings.get(name) or self.jobs.ending(name))
        }
        self.metrics.note_procedures(len(ids) - len(self._endings), self._endings.values())
        for task in TASKS:
            self.metrics.note_retraining(task, Decisions(self.jobs.store, task).newest_first())


async def _for_ever(work: Callable[[], Any], pause_s: float) -> None:
    while True:
        try:
            await work()
        except (PolypflowError, OSError) as error:
            _log.warning("%s", error)
        except Exception:
            _log.exception("A recurring task failed.")
        await asyncio.sleep(pause_s)


async def _service_of(connection: HTTPConnection) -> Service:
    return connection.app.state.service


Served = Annotated[Service, Depends(_service_of)]
