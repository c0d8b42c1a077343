"""Gather each lesion's alerts and, once it is gone, have the other models judge its best frames."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from polypflow.data.field_of_view import cut_view
from polypflow.data.manifest import Box
from polypflow.data.media.images import write_image
from polypflow.data.media.video import Frame
from polypflow.procedure.summary import BestFrame, Lesion
from polypflow.procedure.tracking import Alert
from polypflow.risk.assessment import MIN_SIDE_PX, Shot, assess

BEST_FRAMES = 6
_MOMENT_S = 0.25
"""The frames of one moment are one look at the lesion, and must not vote as several."""


class _Capture(NamedTuple):
    merit: float
    frame: Frame
    alert: Alert


@dataclass
class _Sighted:
    first_s: float
    alert_s: float
    last_s: float = 0
    frames: int = 0
    captures: dict[int, _Capture] = field(default_factory=dict)
    """By moment, best first."""

    def offer(self, capture: _Capture) -> None:
        moment = int((capture.frame.time_s - self.alert_s) / _MOMENT_S)
        if moment not in self.captures or capture.merit > self.captures[moment].merit:
            ranked = sorted((self.captures | {moment: capture}).items(), key=lambda p: -p[1].merit)
            self.captures = dict(ranked[:BEST_FRAMES])


class LesionLog:
    """It holds pictures only of lesions that may still come back, so memory stays flat."""

    def __init__(
        self, predictors: Mapping[str, Any], view: Box, pixel_aspect: float, folder: Path
    ) -> None:
        self._predictors, self._view, self._pixel_aspect = predictors, view, pixel_aspect
        self._folder = folder
        self._open: dict[int, _Sighted] = {}
        self.closed: list[Lesion] = []

    def add(self, frame: Frame, alert: Alert, sharpness: float | None) -> None:
        """A frozen frame has no sharpness: as a repeat, it must not be a further capture."""
        sighted = self._open.setdefault(alert.lesion, _Sighted(alert.first_s, frame.time_s))
        sighted.last_s = frame.time_s
        sighted.frames += 1
        if sharpness:
            sighted.offer(_Capture(alert.score * sharpness**0.25, frame, alert))

    def close_all_but(self, still_open: Collection[int]) -> None:
        for number in [number for number in self._open if number not in still_open]:
            self.closed.append(self._described(number, self._open.pop(number)))

    def _described(self, number: int, sighted: _Sighted) -> Lesion:
        lesion = Lesion(
            lesion=number,
            first_s=round(sighted.first_s, 3),
            alert_s=round(sighted.alert_s, 3),
            last_s=round(sighted.last_s, 3),
            frames=sighted.frames,
            best_frames=[
                self._kept(capture, f"lesion-{number}-{rank}.jpg")
                for rank, capture in enumerate(sighted.captures.values(), start=1)
            ],
        )
        frames = [capture.frame for capture in sighted.captures.values()]
        if localizer := self._predictors.get("localization"):
            look = localizer.look_at([frames[0].picture], self._view)
            if found := look.outline(0, lesion.best_frames[0].box):
                points = found.outline_xy.astype(float).round(1).tolist()
                lesion.outline = [(x, y) for x, y in points]
        if "risk" in self._predictors:
            self._judge(lesion, frames)
        return lesion

    def _kept(self, capture: _Capture, name: str) -> BestFrame:
        frame, alert = capture.frame, capture.alert
        write_image(self._folder / name, cut_view(frame.picture, self._view, self._pixel_aspect))
        return BestFrame(
            frame=frame.index,
            time_s=round(frame.time_s, 3),
            box=alert.box_xyxy.astype(float).round(1).tolist(),
            score=round(alert.score, 4),
            picture=name,
        )

    def _judge(self, lesion: Lesion, frames: list[Frame]) -> None:
        shots = [
            Shot({"rank": rank}, frame.picture, best.box, "it")
            for rank, (frame, best) in enumerate(zip(frames, lesion.best_frames, strict=True))
            if np.subtract(best.box[2:], best.box[:2]).min() >= MIN_SIDE_PX
        ]
        if not shots:
            lesion.verdict, lesion.rule = "uncertain", "It is too small to judge."
            return
        result = assess(self._predictors["risk"], shots, None, {})
        for call in result["captures"]:
            best = lesion.best_frames[call["rank"]]
            best.probability, best.verdict = call["probability"], call["verdict"]
            best.doubt = call["doubt"]
        (ruling,) = result["lesions"]
        lesion.verdict, lesion.rule = ruling["verdict"], ruling["rule"]
        lesion.probability = round(fmean(call["probability"] for call in result["captures"]), 4)
