"""Take jobs one at a time, and analyse them."""

import logging
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from polypflow import progress
from polypflow.errors import InputError, LimitError, PolypflowError
from polypflow.procedure.analysis import analyze
from polypflow.procedure.jobs import Ending, Job, Jobs, key_of
from polypflow.procedure.policy import Policy
from polypflow.store.bundles import Pin

_BEAT_S = 1
_log = logging.getLogger(__name__)


class _TakenAwayError(Exception):
    pass


class Worker:
    def __init__(
        self, jobs: Jobs, load: Callable[[Pin], Any], policy: Policy, max_duration_s: float
    ) -> None:
        self._jobs, self._load, self._policy = jobs, load, policy
        self._max_duration_s = max_duration_s

    def run(self, job: Job, attempt: int) -> None:
        """If the store fails, the error passes and the job stays, for a later attempt."""
        with (
            suppress(_TakenAwayError),
            tempfile.TemporaryDirectory() as scratch,
            self._leased(job, attempt),
        ):
            upload = self._jobs.store.get(key_of(job.id, "upload"), Path(scratch, "upload"))
            (results := Path(scratch, "results")).mkdir()
            ending = self._analysed(job, upload, results)
            if self._jobs.beat(job.id, attempt, 1):
                if ending.status == "finished":
                    self._jobs.store.upload(results, key_of(job.id, "results"))
                self._jobs.end(job.id, ending)

    def _analysed(self, job: Job, upload: Path, results: Path) -> Ending:
        predictors = {task: self._load(pin) for task, pin in job.models.items()}
        try:
            summary = analyze(upload, predictors, results, self._policy, job.video)
        except InputError as error:
            return Ending(status="failed", error=str(error).replace(str(upload), "The upload"))
        return Ending(
            status="finished", lesions=len(summary.lesions), duration_s=summary.duration_s
        )

    @contextmanager
    def _leased(self, job: Job, attempt: int) -> Iterator[None]:
        share, finished, taken_away = 0.0, threading.Event(), threading.Event()

        def keep_lease() -> None:
            while True:
                try:
                    if not self._jobs.beat(job.id, attempt, share):
                        taken_away.set()
                except PolypflowError as error:
                    _log.warning("Cannot renew the lease: %s", error)
                if finished.wait(_BEAT_S):
                    return

        def listen(event: progress.Event) -> None:
            nonlocal share
            if taken_away.is_set():
                raise _TakenAwayError
            if event.done > self._max_duration_s:  # Its header may have said less.
                raise LimitError(f"The video is over {self._max_duration_s / 60:g} minutes long.")
            share = min(1, event.done / event.total) if event.total else share

        keeper = threading.Thread(target=keep_lease, daemon=True)
        keeper.start()
        try:
            with progress.listening(listen):
                yield
        finally:
            finished.set()
            keeper.join()
