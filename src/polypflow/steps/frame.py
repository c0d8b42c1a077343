"""What every step does around its work: find its run, show progress, and record its failure."""

import os
import threading
import time
from collections.abc import Callable
from typing import Concatenate, Generic, ParamSpec

from polypflow import progress
from polypflow.errors import PolypflowError
from polypflow.steps.run import Run
from polypflow.workspace import Workspace

WORKSPACE_VARIABLE = "POLYPFLOW_WORKSPACE"

Inputs = ParamSpec("Inputs")


class Step(Generic[Inputs]):
    """Called by a component, it takes a run's id and its inputs' names, and names its result."""

    def __init__(self, work: Callable[Concatenate[Run, Inputs], str]) -> None:
        self.work = work
        """The same, for use within another step."""

    def __call__(self, run_id: str, /, *inputs: Inputs.args, **named: Inputs.kwargs) -> str:
        run = Run(Workspace.at(os.environ[WORKSPACE_VARIABLE]), run_id)
        if run.is_running:
            threading.Thread(target=_end_with_the_command, args=[run], daemon=True).start()
        name, started = self.work.__name__.replace("_", " "), time.monotonic()
        try:
            with progress.listening(run.events.write):
                result = self.work(run, *inputs, **named)
        except PolypflowError as error:
            run.record_error(error)
            raise
        except Exception as error:
            cause = last_line(error)
            run.record_error(PolypflowError(f"The {name} step failed. {cause}\nSee {run.log}"))
            raise
        run.write("seconds", run.read("seconds") | {name: round(time.monotonic() - started, 1)})
        return result


def last_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().splitlines()[-1]


def _end_with_the_command(run: Run) -> None:
    while run.is_running:
        time.sleep(0.5)
    os._exit(1)
