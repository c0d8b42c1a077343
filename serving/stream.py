"""WebSocket `/v1/stream`: live frames in, alerts out. A frame that is overtaken is dropped."""

import asyncio
import math
import time
from contextlib import suppress
from typing import Any, NamedTuple

from fastapi import APIRouter, HTTPException, WebSocket, WebSocketDisconnect, status
from pydantic import BaseModel, ConfigDict, FiniteFloat, ValidationError

from polypflow.errors import InputError, LimitError, PolypflowError
from polypflow.procedure.screening import Screen
from polypflow.procedure.tracking import Tracker
from polypflow.serving import work
from polypflow.serving.problems import Problem, status_of
from polypflow.serving.service import Served, Service

_DRIFT_EVERY_S = 1
"""One stream's frames are alike, and must not crowd out all else that drift is measured on."""

router = APIRouter()


class Stamp(BaseModel):
    """A text message that gives the next frame its time."""

    model_config = ConfigDict(extra="forbid")

    time_s: FiniteFloat


class _Frame(NamedTuple):
    number: int
    time_s: float
    arrived: float
    content: bytes


@router.websocket("/v1/stream")
async def stream(socket: WebSocket, service: Served) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        try:
            with service.admit("streams", service.settings.limits.streams):
                await _Session(socket, service).run()
        except HTTPException as refusal:
            is_busy = refusal.status_code in (429, 503)
            code = status.WS_1013_TRY_AGAIN_LATER if is_busy else status.WS_1008_POLICY_VIOLATION
            await socket.close(code, refusal.detail)


class _Session:
    """It has one frame at most with the detector, so that it cannot starve other callers."""

    def __init__(self, socket: WebSocket, service: Service) -> None:
        self._socket, self._service, self._bundle = socket, service, service.bundle("detection")
        policy = service.settings.alerts
        self._screen = Screen(check_outside=policy.check_outside)
        self._tracker = Tracker(self._bundle.description.thresholds["confidence"], policy)
        self._newest: asyncio.Queue[_Frame] = asyncio.Queue(1)
        self._lesions, self._time_s, self._noted_s = 0, -math.inf, -math.inf

    async def run(self) -> None:
        tasks = [asyncio.create_task(one) for one in (self._receive(), self._answer())]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for task in tasks:
                task.cancel()

    async def _receive(self) -> None:
        number, stamp, opened = 0, None, time.monotonic()
        while (message := await self._next_message())["type"] != "websocket.disconnect":
            if (content := message.get("bytes")) is None:
                stamp = _time_in(message["text"])
                continue
            if self._newest.full():
                self._newest.get_nowait()
                self._service.metrics.frames.labels("/v1/stream", "dropped").inc()
            now = time.monotonic()
            self._newest.put_nowait(
                _Frame(number, now - opened if stamp is None else stamp, now, content)
            )
            number, stamp = number + 1, None

    async def _next_message(self) -> Any:
        idle_s = self._service.settings.limits.idle_s
        try:
            async with asyncio.timeout(idle_s):
                return await self._socket.receive()
        except TimeoutError:
            raise HTTPException(408, f"Nothing arrived for {idle_s:g} s.") from None

    async def _answer(self) -> None:
        while True:
            frame = await self._newest.get()
            answer = {"model": self._bundle.name, "frame": frame.number, "time_s": frame.time_s}
            try:
                answer |= await self._alerts(frame)
            except PolypflowError as error:
                answer["error"] = Problem.of(status_of(error), str(error)).model_dump()
            await self._socket.send_json(answer)
            self._service.metrics.stream_delay.observe(time.monotonic() - frame.arrived)

    async def _alerts(self, frame: _Frame) -> dict[str, Any]:
        service, time_s = self._service, frame.time_s
        if len(frame.content) > (most_mib := service.settings.limits.request_mib) * 2**20:
            raise LimitError(f"The frame is over {most_mib:g} MiB.")
        if time_s < self._time_s:
            raise InputError("Its time is before the last frame's. Open a new stream to go back.")
        examined, features = await service.run(self._bundle, work.examine_frame, frame.content)
        state = self._screen.state_of(time_s, examined.appearance)
        alerts = self._tracker.update(time_s, examined.found, state)

        lesions = max([self._lesions, *(alert.lesion for alert in alerts)])
        service.metrics.alerts.inc(lesions - self._lesions)
        service.metrics.frames.labels("/v1/stream", "alert" if alerts else "quiet").inc()
        self._lesions, self._time_s = lesions, time_s
        if state == "live" and time_s - self._noted_s >= _DRIFT_EVERY_S:
            service.metrics.note_features(self._bundle, features)
            self._noted_s = time_s
        return {"state": state, "alerts": [alert.as_json() for alert in alerts]}


def _time_in(text: str) -> float:
    try:
        return Stamp.model_validate_json(text).time_s
    except ValidationError:
        raise HTTPException(
            422, 'Send frames as bytes, and text only as {"time_s": 1.5}.'
        ) from None
