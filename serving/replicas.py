"""What runs in the deployments behind the API: one for each model, and one for procedures."""

import asyncio
import logging
import os
import tempfile
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any

from polypflow.compute.collector import settle
from polypflow.compute.resources import cpu_count, hide_gpus, suit_pictures_on_threads
from polypflow.errors import InputError, PolypflowError
from polypflow.procedure.jobs import Jobs
from polypflow.runtime.finder import predictor_of
from polypflow.serving.settings import Settings
from polypflow.store.artifacts import open_store
from polypflow.store.bundles import Pin
from polypflow.store.registry import Registry
from polypflow.workspace import Workspace

_VERSIONS_IN_MEMORY = 3
"""The champion, the one that requests in flight still name, and a stream's."""
_IDLE_S = 0.5
_log = logging.getLogger("ray.serve")


def use_scratch(workspace: Workspace) -> None:
    """Uploads lie where the server's sweep finds them, even if their replica is killed."""
    workspace.scratch.mkdir(parents=True, exist_ok=True, mode=0o700)
    tempfile.tempdir = str(workspace.scratch)


def _loader(workspace: Workspace, most: int, *, on_gpu: bool) -> Callable[[Pin], Any]:
    if not on_gpu:
        hide_gpus()
    use_scratch(workspace)
    suit_pictures_on_threads()
    registry = Registry(workspace)
    return lru_cache(most)(lambda pin: predictor_of(registry.open_pinned(pin)))


class ModelReplica:
    """Each call names its version, so a promotion changes nothing here."""

    def __init__(self, workspace: Workspace, gpu_batch: int | None) -> None:
        self._load = _loader(workspace, _VERSIONS_IN_MEMORY, on_gpu=gpu_batch is not None)
        self._threads = ThreadPoolExecutor(gpu_batch or cpu_count())
        self._loading = threading.Lock()
        self._loaded: set[Pin] = set()
        settle()

    async def prepare(self, pin: Pin) -> str | None:
        """Load it beside the one in use, on a thread of its own. Says why, if that fails."""
        try:
            await asyncio.to_thread(self._predictor, pin)
        except Exception as error:  # A graph with true checksums can still fail in any way.
            _log.exception("Cannot load %s.", pin.name)
            return f"{pin.name} cannot be loaded: {type(error).__name__}."
        return None

    async def run(self, pin: Pin, work: Callable[..., Any], *inputs: object) -> Any:
        """A user's mistake is returned: raised, Ray would log it and wrap it in a traceback."""

        def call() -> Any:
            try:
                predictor = self._predictor(pin)
            except PolypflowError:
                _log.exception("Cannot load %s.", pin.name)
                return PolypflowError(f"{pin.name} cannot be loaded.")
            try:
                return work(predictor, *inputs)
            except InputError as error:
                return type(error)(str(error))

        return await asyncio.get_running_loop().run_in_executor(self._threads, call)

    def _predictor(self, pin: Pin) -> Any:
        if pin not in self._loaded:
            with self._loading:
                self._load(pin)
                self._loaded.add(pin)
        return self._load(pin)


class ProcedureReplica:
    """It takes its work from the store, so no request waits on it and none is lost with it."""

    def __init__(self, workspace: Workspace, settings: Settings, on_gpu: bool) -> None:
        self._load = _loader(workspace, _VERSIONS_IN_MEMORY, on_gpu=on_gpu)
        self._jobs, self._settings = Jobs(open_store(workspace.artifacts), settings.keep), settings
        settle()
        threading.Thread(target=self._work, daemon=True).start()

    def _work(self) -> None:
        os.nice(10)  # This thread and those that it starts: a live stream comes first.
        while True:
            try:
                if claimed := self._jobs.claim():
                    self._worker().run(*claimed)
                    continue
            except Exception:
                _log.exception("A procedure was broken off, and will be tried again.")
                time.sleep(self._settings.poll_s)
            time.sleep(_IDLE_S)

    def _worker(self) -> Any:
        from polypflow.procedure.worker import Worker

        settings = self._settings
        return Worker(self._jobs, self._load, settings.alerts, 60 * settings.limits.video_minutes)
