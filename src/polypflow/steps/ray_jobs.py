"""A heavy step as a job on a Ray cluster. Run as a program, this is that job.

However the step ends, its job does: it is stopped on a signal and by the step's next attempt, and
it ends by itself once the step's pulse in the store has ceased.
"""

import importlib
import json
import logging
import os
import secrets
import shlex
import signal
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from polypflow.compute.cluster import JOB_VARIABLE, jobs_client, nodes_of_cluster
from polypflow.compute.collector import start_and_end_quickly
from polypflow.errors import PolypflowError
from polypflow.steps.run import SHARED, Run
from polypflow.workspace import Workspace

DASHBOARD_VARIABLE = "POLYPFLOW_RAY_DASHBOARD_URL"
PATIENCE_VARIABLE = "POLYPFLOW_JOB_PATIENCE_S"

_POLL_S = 1
_PATIENCE_S = 120


class _Order(NamedTuple):
    job: str
    module: str
    step: str
    run: str
    inputs: list[str]
    place: str
    gpus: int


def run_as_job(run: Run, step: Any, inputs: Sequence[Any]) -> str:
    client, name = jobs_client(), step.work.__name__
    metadata = {"polypflow run": run.id, "step": name, "task": run.request.task}
    for earlier in client.list_jobs():
        if earlier.metadata == metadata and not earlier.status.is_terminal():
            client.stop_job(earlier.submission_id)

    job = f"{run.request.task}-{name}-{run.id}-{secrets.token_hex(2)}"
    needs_gpu = name == "compare" and run.recipe.cross_validates
    gpus = int(needs_gpu and any(gpus for _, gpus in nodes_of_cluster() or ()))
    order = _Order(job, step.work.__module__, name, run.id, list(inputs), step.place, gpus)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("The step was cancelled."))
    try:
        client.submit_job(
            submission_id=job,
            entrypoint=shlex.join(["python", "-m", __name__, json.dumps(order)]),
            metadata=metadata,
            runtime_env={"env_vars": {JOB_VARIABLE: job, "PYTHONUNBUFFERED": "1"}},
        )
        dashboard = os.environ.get(DASHBOARD_VARIABLE) or client.get_address()
        print(f"Ray job: {dashboard.rstrip('/')}/#/jobs/{job}", flush=True)
        return _follow(client, run, job)
    finally:
        with suppress(Exception):  # If Ray cannot be reached, the job ends for want of a pulse.
            client.stop_job(job)
        run.store.delete(_key(job))


def _follow(client: Any, run: Run, job: str) -> str:
    shown, heard_at = 0, time.monotonic()
    while True:
        try:
            run.store.write(_key(job, "pulse"), str(time.time()).encode())
            info = client.get_job_info(job)
            logs = client.get_job_logs(job)
            heard_at = time.monotonic()
        except (OSError, RuntimeError, PolypflowError) as error:
            if time.monotonic() - heard_at > _patience_s():
                raise PolypflowError(f"Ray or the store has stopped answering: {error}") from error
        else:
            print(logs[shown:], end="", flush=True)
            shown = max(shown, len(logs))
            if info.status.is_terminal():
                break
        time.sleep(_POLL_S)
    run.pull()
    try:
        return run.store.read(_key(job, "result")).decode()
    except FileNotFoundError:
        cause = (info.message or "").partition(", last available logs")[0]
        raise run.recorded_error() or PolypflowError(f"The job ended: {cause}") from None


def _key(job: str, *names: str) -> str:
    return "/".join([SHARED, "jobs", job, *names])


def _patience_s() -> float:
    return float(os.environ.get(PATIENCE_VARIABLE, _PATIENCE_S))


def _end_with_the_step(run: Run, job: str) -> None:
    """By this machine's clock alone: all that counts is whether the pulse changes."""
    pulse, changed_at = b"", time.monotonic()
    while time.monotonic() - changed_at < _patience_s():
        time.sleep(_POLL_S)
        with suppress(FileNotFoundError, PolypflowError):
            if (newest := run.store.read(_key(job, "pulse"))) != pulse:
                pulse, changed_at = newest, time.monotonic()
    print("The step that started this job is gone.", flush=True)
    os._exit(1)


def _main(order: _Order) -> None:
    """The job itself asks for no resources: while it waited for them, Ray could not stop it."""
    start_and_end_quickly()
    import ray

    run = Run.open(Workspace.of_process(), order.run)
    threading.Thread(target=_end_with_the_step, args=[run, order.job], daemon=True).start()
    if order.place == "head":
        result = _work(order)
    else:
        ray.init("auto", logging_level=logging.ERROR)
        task = ray.remote(num_cpus=1, num_gpus=order.gpus, max_calls=1)(_work)
        result = ray.get(task.options(name=order.step).remote(order))
    if isinstance(result, SystemExit):
        raise result
    run.store.write(_key(order.job, "result"), result.encode())


def _work(order: _Order) -> str | SystemExit:
    """Its exit is returned, since Ray would take it for a lost node, and try again."""
    start_and_end_quickly()
    step = getattr(importlib.import_module(order.module), order.step)
    try:
        return step.run_shared(Run.open(Workspace.of_process(), order.run), *order.inputs)
    except SystemExit as ending:
        return ending


if __name__ == "__main__":
    _main(_Order(*json.loads(sys.argv[1])))
