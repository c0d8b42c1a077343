"""Choose polyp-free frames: from every sequence in turn, spread over it, and none twice."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from natsort import natsort_key

from polypflow import progress
from polypflow.data.duplicates import are_alike, picture_fingerprint
from polypflow.data.manifest import Sample
from polypflow.data.media.frames import load_pictures

Alarm = Callable[[Sequence[Sample]], np.ndarray]
"""How strongly a model alarms on each frame."""

_FRAMES_PER_SECOND = 1
_SPARES_FOR_REPEATS = 2
_SPARES_FOR_MINING = 10
_COMPARED_WITH_LAST = 32
_FINGERPRINT_SIDE = 128


def training_negatives(
    negatives: Sequence[Sample], count: int, cache: Path, alarm: Alarm | None = None
) -> list[Sample]:
    """Up to `count` frames. With `alarm`, each sequence offers its most misleading ones first."""
    spares = _SPARES_FOR_MINING if alarm else _SPARES_FOR_REPEATS
    candidates = _fingerprinted(spread_frames(negatives, count * spares), cache)
    if alarm and candidates:
        ranked = [candidates[index] for index in np.argsort(-alarm(candidates), kind="stable")]
        queues = [iter(frames) for frames in _by_sequence(ranked)]
    else:
        queues = [_coarse_to_fine(frames) for frames in _by_sequence(candidates)]
    return _take_turns([_without_repeats(queue) for queue in queues], count)


def spread_frames(negatives: Sequence[Sample], count: int) -> list[Sample]:
    """Up to `count` frames, as evenly as sequences allow. A video offers one a second."""
    queues = [
        _frames_of(frames[0]) if frames[0].is_whole_video else _coarse_to_fine(frames)
        for frames in _by_sequence(negatives)
    ]
    return _take_turns(queues, count)


def _by_sequence(samples: Sequence[Sample]) -> list[list[Sample]]:
    sequences = defaultdict(list)
    for sample in samples:
        key = sample.file if sample.media == "video" else sample.sequence or sample.patient
        sequences[sample.source, key].append(sample)
    return list(sequences.values())


def _frames_of(video: Sample) -> Iterator[Sample]:
    count = max(1, math.floor((video.duration_s or 0) * _FRAMES_PER_SECOND))
    for index in _halving_order(count):
        yield replace(video, time_s=index / _FRAMES_PER_SECOND, fingerprint=b"")


def _coarse_to_fine(frames: list[Sample]) -> Iterator[Sample]:
    return (frames[index] for index in _halving_order(len(frames)))


def _halving_order(count: int) -> Iterator[int]:
    """0, then the middle, the quarters and so on, so that every prefix is evenly spread."""
    bits = count.bit_length()
    places = (int(f"{index:0{bits}b}"[::-1], 2) for index in range(2**bits))
    seen = set()
    for index in (place * count >> bits for place in places):
        if index not in seen:
            seen.add(index)
            yield index


def _without_repeats(queue: Iterator[Sample]) -> Iterator[Sample]:
    """Dark and featureless frames have no fingerprint, and count as repeats of each other."""
    taken: list[bytes] = []
    for frame in queue:
        new, recent = frame.fingerprint, taken[-_COMPARED_WITH_LAST:]
        if not any(new == old or are_alike(new, old) for old in recent):
            taken.append(new)
            yield frame


def _take_turns(queues: Sequence[Iterator[Sample]], count: int) -> list[Sample]:
    """In the order of their files, so that a video is read once and forwards."""
    rounds = itertools.chain.from_iterable(itertools.zip_longest(*queues))
    taken = itertools.islice(filter(None, rounds), count)
    return sorted(taken, key=lambda s: (natsort_key(s.name), s.time_s or 0, s.frame or 0))


def _fingerprinted(frames: list[Sample], cache: Path) -> list[Sample]:
    """Frames picked from whole videos have not been looked at before."""
    unseen = [frame for frame in frames if frame.media == "video" and not frame.fingerprint]
    pictures = load_pictures(unseen, _FINGERPRINT_SIDE, cache)
    seen = {
        frame: replace(frame, fingerprint=picture_fingerprint(picture, frame.view_xyxy))
        for frame, picture in zip(
            unseen, progress.track("Sampling videos", pictures, len(unseen)), strict=True
        )
    }
    return [seen.get(frame, frame) for frame in frames]
