"""Run the pipeline on this machine: KFP's local runner, beside a Ray of the run's own."""

import errno
import logging
import os
import shutil
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any
from unittest.mock import patch

from filelock import Timeout

from polypflow import progress
from polypflow.compute.local_ray import local_ray, scratch_folder, shell_safe_python
from polypflow.compute.resources import cpu_count, plan_workers
from polypflow.errors import DISK_FULL, InputError, PolypflowError
from polypflow.steps.run import EventLog, Run
from polypflow.workspace import WORKSPACE_VARIABLE

_POLL_SECONDS = 0.2
_ROOM_BYTES = 100 * 2**20


def run_locally(run: Run, dashboard: int | None = None) -> dict[str, Any]:
    """Run every step that is not done yet, and return the run's summary."""
    plan_workers(run.recipe.training.workers, cpu_count(), gpus=0)
    try:
        held = run.lock.acquire(timeout=1)
    except Timeout:
        raise InputError(f"Run {run.id} is still going on.") from None
    advice = f"To go on: polypflow runs resume {run.id}"
    with held, _watching_the_disk(run, advice):
        with local_ray(run.folder / "ray", dashboard), _following(run.events):
            run.write("error", {})
            _run_pipeline(run)
        if error := run.recorded_error():
            raise error
        if not (summary := run.read("summary")):
            cause = f"A step was killed, perhaps for want of memory. See {run.log}"
            raise PolypflowError(f"{cause}\n{advice}")
    return summary | {"seconds": run.read("seconds"), "reused": list(run.read("reused"))}


@contextmanager
def _watching_the_disk(run: Run, advice: str) -> Iterator[None]:
    """Each library fails in its own way on a full disk, where a step cannot even say why."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        is_full = shutil.disk_usage(run.folder).free < _ROOM_BYTES
        if not is_full and os.strerror(errno.ENOSPC) not in str(error):
            raise
        raise PolypflowError(f"{DISK_FULL}\n{advice}") from error


def _run_pipeline(run: Run) -> None:
    from kfp import local

    from polypflow.pipelines.study import study_pipeline
    from polypflow.pipelines.training import training_pipeline

    # The runner rewrites the text `python3` in arguments, so no path of the user's is among them.
    scratch = str(scratch_folder())
    with (
        run.log.open("a", buffering=1) as log,
        redirect_stdout(log),
        patch.object(logging, "raiseExceptions", False),  # The log may be on a full disk.
        warnings.catch_warnings(action="ignore"),
        patch.dict(os.environ, {WORKSPACE_VARIABLE: str(run.workspace.root), "TMPDIR": scratch}),
        patch.object(sys, "executable", shell_safe_python()),
    ):
        runner = local.SubprocessRunner(use_venv=False)
        local.init(runner, pipeline_root=scratch, workspace_root=scratch, raise_on_error=False)
        if run.request.study:
            study_pipeline(run=run.id)
        else:
            training_pipeline()(local_run=run.id)


@contextmanager
def _following(events: EventLog) -> Iterator[None]:
    """Pass on, as this process's own progress, what the steps write."""
    events.path.write_text("")
    finished = threading.Event()

    def follow() -> None:
        is_last = False
        while not is_last:
            is_last = finished.wait(_POLL_SECONDS)
            for event in events.read_new():
                progress.send(event)

    follower = threading.Thread(target=follow)
    follower.start()
    try:
        yield
    finally:
        finished.set()
        follower.join()
