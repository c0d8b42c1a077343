"""Which version serves each task. One takes over only when its deployment has loaded it."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from pydantic import TypeAdapter

from polypflow.errors import InputError, PolypflowError
from polypflow.files import atomic
from polypflow.store.bundles import Bundle, Pin
from polypflow.store.registry import Registry
from polypflow.tasks import TASKS
from polypflow.workspace import Workspace

_RETRY_S = 30
_PINS = TypeAdapter(dict[str, Pin])
_log = logging.getLogger("ray.serve")


class Roster:
    def __init__(
        self,
        workspace: Workspace,
        fixed: Mapping[str, Pin],
        prepare: Callable[[Pin], Awaitable[str | None]],
    ) -> None:
        """`fixed` models stay, whoever becomes champion."""
        self._registry, self._fixed, self._prepare = Registry(workspace), fixed, prepare
        self._memory = workspace.last_served
        self._refused_at: dict[tuple[str, int | None], float] = {}
        self.bundles: dict[str, Bundle] = {}
        self.problems: dict[str, str] = {}
        """By task: why its champion is not the one that serves."""

    async def refresh(self) -> None:
        await asyncio.gather(*map(self._refresh, TASKS))

    async def _refresh(self, task: str) -> None:
        try:
            await self._follow(task)
        except PolypflowError as error:
            if self.problems.get(task) != str(error):
                _log.warning("%s", error)
            self.problems[task] = str(error)
        if task in self.problems and task not in self.bundles:
            with suppress(PolypflowError, KeyError):
                await self._take(self._registry.open_pinned, self._last_served()[task])

    async def _follow(self, task: str) -> None:
        serving = self.bundles.get(task)
        if task in self._fixed:
            if not serving:
                await self._take(self._registry.open_pinned, self._fixed[task])
            self.problems.pop(task, None)
            return
        champion = await asyncio.to_thread(self._registry.champion, task)
        if champion is not None and champion != (serving and serving.version):
            if time.monotonic() < self._refused_at.get((task, champion), -_RETRY_S) + _RETRY_S:
                return
            try:
                await self._take(self._registry.open, f"{task}:{champion}")
            except InputError:
                self._refused_at[task, champion] = time.monotonic()
                raise
            with suppress(OSError), atomic(self._memory) as draft:
                draft.write_bytes(
                    _PINS.dump_json(self._last_served() | {task: self.bundles[task].pin})
                )
        self.problems.pop(task, None)

    async def _take(self, open_bundle: Callable[..., Bundle], model: str | Pin) -> None:
        bundle = await asyncio.to_thread(open_bundle, model)
        if refusal := await self._prepare(bundle.pin):
            raise InputError(refusal)
        self.bundles[bundle.description.task] = bundle

    def _last_served(self) -> dict[str, Pin]:
        """For a start while the store is down, or while the champion is damaged."""
        return _PINS.validate_json(self._memory.read_bytes()) if self._memory.exists() else {}
