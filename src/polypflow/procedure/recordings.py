"""The videos and timed frame sequences among a test set, frame by frame with their truth."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polypflow.data.field_of_view import find_video_view
from polypflow.data.manifest import Box, Sample
from polypflow.data.media.frames import load_pictures
from polypflow.data.media.images import Picture
from polypflow.data.media.video import iter_frames
from polypflow.evaluation.boxes import box_area, true_boxes
from polypflow.procedure.metrics import Truth

_SAME_LESION_WITHIN_S = 2
_FRAMES_FOR_VIEW = 16


@dataclass(frozen=True)
class Recording:
    samples: Sequence[Sample]
    """In order: a whole polyp-free video, a video's labelled frames, or stills with times."""

    @property
    def group(self) -> str:
        return self.samples[0].group or self.samples[0].file

    def view(self, min_side: int) -> Box:
        if self.samples[0].media == "video":
            return self.samples[0].view_xyxy
        some = self.samples[:: 1 + len(self.samples) // _FRAMES_FOR_VIEW]
        return find_video_view(load_pictures(some, min_side))

    def frames(self, min_side: int) -> Iterator[tuple[float, Picture, Sample | None]]:
        """Frames that nobody labelled have no sample. The tracker sees them all the same."""
        first = self.samples[0]
        if first.media == "image":
            pairs = zip(self.samples, load_pictures(self.samples, min_side), strict=True)
            yield from ((sample.time_s or 0, picture, sample) for sample, picture in pairs)
            return
        labelled = {sample.frame: sample for sample in self.samples}
        for frame in iter_frames(Path(first.file), min_side):
            yield frame.time_s, frame.picture, labelled.get(frame.index, labelled.get(None))


def recordings_of(samples: Sequence[Sample]) -> list[Recording]:
    members = defaultdict(list)
    for sample in samples:
        if sample.media == "video":
            members[sample.source, sample.file].append(sample)
        elif sample.sequence and sample.time_s is not None:
            members[sample.source, sample.sequence].append(sample)
    return [
        Recording(sorted(own, key=lambda s: s.frame or s.time_s or 0)) for own in members.values()
    ]


class LesionNamer:
    """Labels without lesion ids: a box continues the nearest lesion that was just seen."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[float, np.ndarray]] = {}
        self._count = 0

    def truth_of(self, time_s: float, sample: Sample) -> Truth:
        boxes = true_boxes(sample)
        names = [lesion.lesion_id or sample.lesion_id or "" for lesion in sample.lesions]
        self._last = {k: v for k, v in self._last.items() if time_s - v[0] <= _SAME_LESION_WITHIN_S}
        pairs = sorted(
            (_distance(box, earlier), row, name)
            for row, box in enumerate(boxes)
            for name, (_, earlier) in self._last.items()
        )
        for _, row, name in pairs:
            if not names[row] and name not in names:
                names[row] = name
        for row, box in enumerate(boxes):
            self._count += 1
            names[row] = names[row] or f"#{self._count}"
            self._last[names[row]] = time_s, box
        return Truth(time_s, names, boxes)


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.abs(first - second).sum() / np.sqrt(box_area(first) + box_area(second)))
