"""Frames in clips, and clips in bags. A label holds for its bag, not for each clip."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from polypflow.data.manifest import Sample
from polypflow.data.media.video import probe_video
from polypflow.localization.recipe import Clips

Rows = list[int]


def sample_clips(samples: Sequence[Sample], config: Clips) -> list[Sample]:
    """The frames of clips that do not overlap, a video's or sequence's in order."""
    frames: list[Sample] = []
    for rows in _grouped(samples, _recording_of):
        first = samples[rows[0]]
        if first.is_whole_video:
            frames += _frames_of_video(first, config)
        else:
            own = [samples[row] for row in rows]
            clips = clips_of(own, config.length)
            frames += [own[row] for at in _spread(len(clips), config) for row in clips[at]]
    return frames


def clips_of(frames: Sequence[Sample], length: int) -> list[Rows]:
    """A clip never mixes videos or labels. Stills follow each other only if they have times."""
    clips: list[Rows] = []
    for row, frame in enumerate(frames):
        if clips and len(clips[-1]) < length and _follows(frames[row - 1], frame):
            clips[-1].append(row)
        else:
            clips.append([row])
    return clips


def bags_of(frames: Sequence[Sample]) -> list[Rows]:
    """A procedure's frames, else a video's or sequence's, else a still alone."""
    return _grouped(
        frames,
        lambda one: (
            one.presence,
            (one.source, one.patient, one.procedure) if one.procedure else _recording_of(one),
        ),
    )


def _recording_of(sample: Sample) -> Hashable:
    is_in_sequence = sample.media == "image" and sample.sequence
    return (sample.source, sample.sequence) if is_in_sequence else sample.file


def _follows(earlier: Sample, later: Sample) -> bool:
    if (_recording_of(earlier), earlier.presence) != (_recording_of(later), later.presence):
        return False
    if earlier.frame is not None:
        return later.frame == earlier.frame + 1
    return later.time_s is not None


def _frames_of_video(video: Sample, config: Clips) -> Iterator[Sample]:
    rate = probe_video(Path(video.file)).frames_per_s
    count = max(1, round((video.duration_s or 0) * rate))
    starts = range(0, count, config.length)
    for at in _spread(len(starts), config):
        for index in range(starts[at], min(starts[at] + config.length, count)):
            yield replace(video, time_s=index / rate, fingerprint=b"")


def _spread(count: int, config: Clips) -> list[int]:
    taken = min(count, config.max_per_video)
    return ((np.arange(taken) + 0.5) * count / taken).astype(int).tolist()


def _grouped(samples: Sequence[Sample], key: Callable[[Sample], Hashable]) -> list[Rows]:
    groups = defaultdict(list)
    for row, sample in enumerate(samples):
        groups[key(sample)].append(row)
    return list(groups.values())
