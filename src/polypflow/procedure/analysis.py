"""A video to its lesions, and to the files that tell of them. A still is a video of one frame."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from polypflow import progress
from polypflow.data.field_of_view import picture_view
from polypflow.data.manifest import Box
from polypflow.data.media.images import holds_still, read_image
from polypflow.data.media.video import Frame, probe_video
from polypflow.procedure.examining import examine, working_side
from polypflow.procedure.lesions import LesionLog
from polypflow.procedure.policy import Policy
from polypflow.procedure.recording import recorder
from polypflow.procedure.report import write_report
from polypflow.procedure.screening import Screen, State
from polypflow.procedure.summary import Lesion, Stretch, Summary, VideoKind
from polypflow.procedure.tracking import Tracker
from polypflow.risk.captures import DECODE_SIDE
from polypflow.risk.rules import NO_LESION, NO_LESION_RULE, rule_on_worst
from polypflow.runtime.engines import map_predictions
from polypflow.runtime.inputs import video_with_view

OUTSIDE_NOTE = (
    "Frames that seem to be outside the body are blanked. This check is unvalidated: look at "
    "pictures and videos before you share them."
)
_MISSING = {
    "localization": "There is no localization model, so lesions have boxes but no outlines.",
    "risk": "There is no risk model, so lesions are not judged.",
}
_SHORTEST_STRETCH_S = 0.2


class _Footage(NamedTuple):
    frames: Iterator[Frame]
    view: Box
    duration_s: float
    pixel_aspect: float


def analyze(
    file: Path, predictors: Mapping[str, Any], folder: Path, policy: Policy, video: VideoKind
) -> Summary:
    """Fill `folder`. `predictors` holds one by task, of which only detection is needed."""
    detector = predictors["detection"]
    footage = _open(file, detector)
    view, is_still = footage.view, not footage.duration_s
    if is_still:
        policy = policy.model_copy(update={"confirm_s": 0})
    screen, tracker = (
        Screen(check_outside=policy.check_outside),
        Tracker(detector.threshold, policy),
    )
    lesions, states = LesionLog(predictors, view, footage.pixel_aspect, folder), _StateLog()
    examined = map_predictions(
        lambda frame: (frame, examine(detector, frame.picture, view)), footage.frames
    )
    with (
        closing(examined),
        recorder(folder, view, footage.pixel_aspect, video, is_still=is_still) as record,
    ):
        for frame, (found, appearance) in examined:
            state = screen.state_of(frame.time_s, appearance)
            alerts = tracker.update(frame.time_s, found, state)
            for alert in alerts:
                lesions.add(frame, alert, appearance.sharpness if state == "live" else None)
            lesions.close_all_but(tracker.open_lesions)
            states.add(frame.time_s, state)
            record(frame, state, alerts)
    lesions.close_all_but(())

    found_lesions = sorted(lesions.closed, key=lambda lesion: lesion.lesion)
    verdict, rule = _ruling(found_lesions)
    summary = Summary(
        models={task: predictor.bundle.name for task, predictor in predictors.items()},
        notes=_notes(predictors, policy, states.counts),
        width=frame.picture.width,
        height=frame.picture.height,
        view=view,
        duration_s=round(footage.duration_s, 3),
        frames=states.counts,
        verdict=verdict,
        rule=rule,
        lesions=found_lesions,
        stretches=states.stretches,
    )
    write_report(summary, policy, folder)
    return summary


def _open(file: Path, detector: Any) -> _Footage:
    if holds_still(file):
        picture = read_image(file, max(DECODE_SIDE, detector.image_size))
        progress.advance("This picture", 0, 1)
        return _Footage(iter([Frame(0, 0, picture)]), picture_view(picture), 0, 1)
    info = probe_video(file)
    side = working_side(info.width, info.height, detector)
    return _Footage(*video_with_view(file, side), info.duration_s, info.pixel_aspect)


class _StateLog:
    def __init__(self) -> None:
        self.counts: Counter[State] = Counter()
        self._stretches = [Stretch(state="live", first_s=0, last_s=0)]

    def add(self, time_s: float, state: State) -> None:
        self.counts[state] += 1
        self._stretches[-1].last_s = time_s = round(time_s, 3)
        if state != self._stretches[-1].state:
            if not _is_worth_showing(self._stretches[-1]):
                self._stretches.pop()
            self._stretches.append(Stretch(state=state, first_s=time_s, last_s=time_s))

    @property
    def stretches(self) -> list[Stretch]:
        return list(filter(_is_worth_showing, self._stretches))


def _is_worth_showing(stretch: Stretch) -> bool:
    return stretch.state != "live" and stretch.last_s - stretch.first_s >= _SHORTEST_STRETCH_S


def _ruling(lesions: list[Lesion]) -> tuple[Any, str | None]:
    if not lesions:
        return NO_LESION, NO_LESION_RULE
    verdicts = [lesion.verdict for lesion in lesions if lesion.verdict]
    return rule_on_worst(verdicts) if verdicts else (None, None)


def _notes(predictors: Mapping[str, Any], policy: Policy, counts: Counter[State]) -> list[str]:
    notes = [note for one in predictors.values() for note in one.bundle.description.notes]
    notes += [note for task, note in _MISSING.items() if task not in predictors]
    unread = {state: counts[state] for state in ("blurred", "outside") if counts[state]}
    if sum(unread.values()) > counts.total() / 2:
        kinds = " or ".join(unread).replace("outside", "outside the body")
        notes.append(f"Most frames seem {kinds}, and so could raise no alert.")
    notes.append(OUTSIDE_NOTE if policy.check_outside else "No frame is blanked, as was asked.")
    return list(dict.fromkeys(notes))
