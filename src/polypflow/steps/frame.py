"""What every step does around its work: find its run, show progress, and record its failure."""

import os
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Concatenate, Literal

from polypflow import progress
from polypflow.compute.cluster import on_cluster
from polypflow.compute.collector import start_and_end_quickly
from polypflow.errors import PolypflowError
from polypflow.steps.run import Run
from polypflow.store.decisions import Decision
from polypflow.store.registry import Registry
from polypflow.workspace import Workspace

Place = Literal["pod", "worker", "head"]
"""Where a step runs on a cluster: in KFP's own pod, or as a job on one of Ray's nodes."""


class Step[**Inputs]:
    """Called by a component, it takes a run's id and its inputs' names, and names its result."""

    def __init__(self, work: Callable[Concatenate[Run, Inputs], str], place: Place = "pod") -> None:
        self.work = work
        """The same, for use within another step."""
        self.place, self.name = place, work.__name__.replace("_", " ")

    def __call__(self, run_id: str, /, *inputs: Inputs.args, **named: Inputs.kwargs) -> str:
        start_and_end_quickly()
        run = Run.open(Workspace.of_process(), run_id)
        if not run.is_shared:
            if run.is_running:
                threading.Thread(target=_end_with_the_command, args=[run], daemon=True).start()
            return self._recorded(run, lambda: self.work(run, *inputs, **named))
        if self.place == "pod":
            return self.run_shared(run, *inputs, **named)
        from polypflow.steps.ray_jobs import run_as_job

        return self._shared(run, lambda: run_as_job(run, self, inputs))

    def run_shared(self, run: Run, /, *inputs: Inputs.args, **named: Inputs.kwargs) -> str:
        return self._shared(run, lambda: self.work(run, *inputs, **named))

    def _shared(self, run: Run, work: Callable[[], str]) -> str:
        """What it prints goes to KFP and Ray, so the cause of a failure, which may name a file,
        stays in the store."""
        try:
            with run.published():
                run.write("error", {})
                return self._recorded(run, work)
        except Exception as error:
            frames = "".join(traceback.format_tb(error.__traceback__))
            raise SystemExit(
                f"{frames}The {self.name} step failed with {type(error).__name__}. "
                f"For the cause: polypflow pipeline status {run.id}"
            ) from None

    def _recorded(self, run: Run, work: Callable[[], str]) -> str:
        started = time.monotonic()
        try:
            with progress.listening(run.listener):
                result = work()
        except PolypflowError as error:
            self._note_failure(run, error)
            raise
        except Exception as error:
            log = "" if run.is_shared else f"\nSee {run.log}"
            cause = f"The {self.name} step failed. {last_line(error)}{log}"
            self._note_failure(run, PolypflowError(cause))
            raise
        seconds = round(time.monotonic() - started, 1)
        run.write("seconds", run.read("seconds") | {self.name: seconds})
        return result

    def _note_failure(self, run: Run, error: PolypflowError) -> None:
        run.record_error(error)
        if run.request.if_changed and not on_cluster():  # Nobody is watching such a run.
            task, reasons = run.request.task, [f"Its {self.name} step failed."]
            with suppress(PolypflowError):
                failed = Decision(task=task, run=run.id, outcome="failed", reasons=reasons)
                Registry(run.workspace).decisions(task).record(failed)


def heavy[**Inputs](work: Callable[Concatenate[Run, Inputs], str]) -> Step[Inputs]:
    return Step(work, "worker")


def on_head[**Inputs](work: Callable[Concatenate[Run, Inputs], str]) -> Step[Inputs]:
    """It directs workers, and must outlive any of them."""
    return Step(work, "head")


def last_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[-1]


def _end_with_the_command(run: Run) -> None:
    while run.is_running:
        time.sleep(0.5)
    os._exit(1)
