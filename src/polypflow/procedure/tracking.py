"""From each frame's boxes to alerts, each of which names its lesion."""

from collections import deque
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from ultralytics.engine.results import Boxes
from ultralytics.trackers.byte_tracker import BYTETracker

from polypflow.detection.decoding import Detections
from polypflow.procedure.policy import Policy, faintest_score
from polypflow.procedure.screening import State

_SIGHTINGS = 3
_BOX_GROWTH = 2
"""A scope moves a small polyp by its own width in one frame, so boxes are matched enlarged."""
_MAX_SIZE_CHANGE = 2


class Alert(NamedTuple):
    lesion: int
    box_xyxy: np.ndarray
    score: float
    first_s: float
    """When its track began, which is before it was confirmed."""

    def as_json(self) -> dict[str, Any]:
        box = self.box_xyxy.astype(float).round(1).tolist()
        return {"lesion": self.lesion, "box": box, "score": round(self.score, 4)}


@dataclass
class _Track:
    first_s: float
    last_s: float
    sightings: int = 0
    lesion: int | None = None


class _LastSeen(NamedTuple):
    time_s: float
    side: float


class Tracker:
    """ByteTrack joins boxes into tracks. Here tracks are confirmed, and broken ones are mended."""

    def __init__(self, threshold: float, policy: Policy) -> None:
        self._threshold, self._policy = threshold, policy
        settings = SimpleNamespace(
            track_high_thresh=threshold,
            new_track_thresh=threshold,
            track_low_thresh=faintest_score(threshold),
            match_thresh=0.9,
            fuse_score=False,
            track_buffer=0,
        )
        self._matcher = BYTETracker(settings)
        self._recent_s: deque[float] = deque()
        self._tracks: dict[int, _Track] = {}
        self._lesion_count = 0
        self._shown: list[Alert] = []
        self.open_lesions: dict[int, _LastSeen] = {}
        """Those that a later alert may still belong to."""

    def update(self, time_s: float, found: Detections, state: State = "live") -> list[Alert]:
        """A frozen frame keeps the alerts on screen, and neither confirms nor ages a track."""
        gap_s = self._policy.gap_s
        if state != "frozen":
            self.open_lesions = {
                lesion: seen
                for lesion, seen in self.open_lesions.items()
                if time_s - seen.time_s <= gap_s
            }
            count = len(found.scores) if state == "live" else 0
            self._shown = self._alerts(time_s, found.boxes_xyxy[:count], found.scores[:count])
        for alert in self._shown:
            self.open_lesions[alert.lesion] = _LastSeen(time_s, _side(alert.box_xyxy))
        return self._shown

    def _alerts(self, time_s: float, boxes_xyxy: np.ndarray, scores: np.ndarray) -> list[Alert]:
        alerts: dict[int, Alert] = {}
        matches = self._match(time_s, boxes_xyxy, scores)
        for track, row in sorted(matches, key=lambda match: match[0].lesion is None):
            track.first_s = track.first_s if track.sightings else time_s
            track.last_s = time_s
            track.sightings += bool(scores[row] >= self._threshold)
            if not self._is_confirmed(track, time_s):
                continue
            lesion = track.lesion
            if lesion not in self.open_lesions or lesion in alerts:
                lesion = self._lesion_for(track, _side(boxes_xyxy[row]), taken=set(alerts))
            track.lesion = lesion
            alerts[lesion] = Alert(lesion, boxes_xyxy[row], float(scores[row]), track.first_s)
        return list(alerts.values())

    def _match(
        self, time_s: float, boxes_xyxy: np.ndarray, scores: np.ndarray
    ) -> list[tuple[_Track, int]]:
        """The tracks that this frame shows, each with its box's row."""
        matcher = self._matcher
        # ByteTrack counts frames; the gap is in seconds, and the frame rate may vary.
        self._recent_s.append(time_s)
        while self._recent_s[0] < time_s - self._policy.gap_s:
            self._recent_s.popleft()
        matcher.max_frames_lost = len(self._recent_s)
        if not (self._tracks or (scores >= self._threshold).any()):
            return []
        reach = (_BOX_GROWTH - 1) / 2 * (boxes_xyxy[:, 2:] - boxes_xyxy[:, :2])
        grown = boxes_xyxy + np.hstack([-reach, reach])
        matcher.update(Boxes(np.column_stack([grown, scores, np.zeros(len(scores))]), (0, 0)))
        current = {
            number: track
            for number, track in self._tracks.items()
            if track.lesion in self.open_lesions or time_s - track.last_s <= self._policy.gap_s
        }
        self._tracks = {
            one.track_id: current.get(one.track_id) or _Track(time_s, time_s)
            for one in (*matcher.tracked_stracks, *matcher.lost_stracks)
        }
        shown = (one for one in matcher.tracked_stracks if one.frame_id == matcher.frame_id)
        return [(self._tracks[one.track_id], int(one.idx)) for one in shown]

    def _is_confirmed(self, track: _Track, time_s: float) -> bool:
        wait_s = self._policy.confirm_s
        return not wait_s or (track.sightings >= _SIGHTINGS and time_s - track.first_s >= wait_s)

    def _lesion_for(self, track: _Track, side: float, taken: set[int]) -> int:
        """One of like size that vanished just before the track began, else a new one."""
        vanished = [
            (seen.time_s, lesion)
            for lesion, seen in self.open_lesions.items()
            if lesion not in taken
            and seen.time_s < track.first_s
            and 1 / _MAX_SIZE_CHANGE <= side / seen.side <= _MAX_SIZE_CHANGE
        ]
        if vanished:
            return max(vanished)[1]
        self._lesion_count += 1
        return self._lesion_count


def _side(box_xyxy: np.ndarray) -> float:
    return float(np.sqrt((box_xyxy[2:] - box_xyxy[:2]).prod()))
