"""Judge a detector on annotated video, with tracking and without."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from polypflow import progress
from polypflow.detection.decoding import Detections
from polypflow.detection.predictor import Predictor
from polypflow.evaluation.boxes import box_overlap
from polypflow.evaluation.outcome import METRIC_TITLES, Outcome
from polypflow.procedure import metrics
from polypflow.procedure.examining import examine, working_side
from polypflow.procedure.metrics import Shown, Tally, Truth
from polypflow.procedure.policy import Policy
from polypflow.procedure.recordings import LesionNamer, Recording
from polypflow.procedure.screening import Screen, State
from polypflow.procedure.tracking import Tracker
from polypflow.reports import plots
from polypflow.reports.sections import Section, figures_table
from polypflow.runtime.engines import map_predictions
from polypflow.store.bundles import Bundle

FROC_THRESHOLDS = tuple(step / 10 for step in range(1, 10))


@dataclass(frozen=True)
class Replay:
    """What the detector saw in a recording, so that any threshold can be tried on it."""

    times_s: list[float]
    found: list[Detections]
    states: list[State]
    truths: dict[int, Truth]
    """By row, for the frames that are labelled."""

    @classmethod
    def of(cls, recording: Recording, detector: Predictor, policy: Policy) -> Self:
        side = working_side(recording.samples[0].width, recording.samples[0].height, detector)
        view, lowest = recording.view(side), min(detector.threshold, *FROC_THRESHOLDS)
        replay, namer = cls([], [], [], {}), LesionNamer()
        screen = Screen(check_outside=policy.check_outside)
        frames = map_predictions(
            lambda frame: (frame[0], frame[2], examine(detector, frame[1], view, lowest)),
            recording.frames(side),
        )
        for row, (time_s, sample, examined) in enumerate(frames):
            replay.times_s.append(time_s)
            replay.found.append(examined.found)
            replay.states.append(screen.state_of(time_s, examined.appearance))
            if sample:
                replay.truths[row] = namer.truth_of(time_s, sample)
        return replay

    def tally(self, threshold: float, policy: Policy | None) -> Tally:
        """Without a policy, every box at the threshold is shown."""
        shown = list(self._tracked(threshold, policy) if policy else self._untracked(threshold))
        frame_s = float(np.median(np.diff(self.times_s)))
        minutes = frame_s * len(self.truths) / 60
        return Tally.of([*self.truths.values()], [shown[row] for row in self.truths], minutes)

    def _tracked(self, threshold: float, policy: Policy) -> Iterator[Shown]:
        tracker = Tracker(threshold, policy)
        for frame in zip(self.times_s, self.found, self.states, strict=True):
            alerts = tracker.update(*frame)
            boxes = np.reshape([alert.box_xyxy for alert in alerts], (-1, 4))
            yield Shown([alert.lesion for alert in alerts], boxes)

    def _untracked(self, threshold: float) -> Iterator[Shown]:
        """A box is a new alert, unless it overlaps one of the frame before."""
        earlier, count = Shown([], np.empty((0, 4))), 0
        for found in self.found:
            boxes, alerts = found.boxes_xyxy[found.scores >= threshold], []
            for overlaps in box_overlap(boxes, earlier.boxes_xyxy):
                count += 1
                alerts.append(earlier.alerts[overlaps.argmax()] if overlaps.any() else count)
            yield (earlier := Shown(alerts, boxes))


def evaluate_recordings(
    bundle: Bundle, recordings: Sequence[Recording], policy: Policy
) -> tuple[Outcome, Section] | None:
    """None unless some recording has frames that follow each other."""
    detector = Predictor(bundle, many=True)
    played = [
        (replay, recording.group)
        for recording in progress.track("Playing videos", recordings, len(recordings))
        if len((replay := Replay.of(recording, detector, policy)).times_s) > 1 and replay.truths
    ]
    if not played:
        return None
    replays, groups = zip(*played, strict=True)

    def tallies(threshold: float, its_policy: Policy | None) -> list[Tally]:
        return [replay.tally(threshold, its_policy) for replay in replays]

    ways = {"With tracking": policy, "Without": None}
    at_threshold = {name: tallies(detector.threshold, way) for name, way in ways.items()}
    tracked, untracked = (metrics.estimates(one, groups) for one in at_threshold.values())
    own = at_threshold["With tracking"]
    outcome = Outcome(
        metrics=tracked | {f"{name}_untracked": one for name, one in untracked.items()},
        counts={
            "videos": len(replays),
            "video frames": sum(len(replay.truths) for replay in replays),
            "lesions on video": sum(tally.lesions for tally in own),
        },
        notes=[f"On video, an alert must last {policy.confirm_s} s. Any overlap finds a lesion."],
        curves={
            f"froc{suffix}": [
                {"threshold": t} | _known(metrics.figures(tallies(t, way))) for t in FROC_THRESHOLDS
            ]
            for suffix, way in zip(("", "_untracked"), ways.values(), strict=True)
        },
    )
    section = figures_table(
        "On video",
        dict(zip(ways, (tracked, untracked), strict=True)),
        "The time is the median over the lesions that were alerted on. A false alert is one that "
        "never touches a lesion.",
        _plots(dict(zip(ways, outcome.curves.values(), strict=True))),
    )
    return outcome, section


def _known(figures: dict[str, float]) -> dict[str, float]:
    return {name: value for name, value in figures.items() if not np.isnan(value)}


def _plots(curves: dict[str, list[dict[str, float]]]) -> list[plots.Plot]:
    return [
        plots.shares(
            f"FROC: {METRIC_TITLES[y].lower()}",
            "False alerts a minute",
            {
                name: ([p["false_alerts_per_minute"] for p in points], [p[y] for p in points])
                for name, points in curves.items()
            },
            marker="o",
        )
        for y in ("lesion_sensitivity", "frame_sensitivity")
        if all(y in points[0] for points in curves.values())
    ]
