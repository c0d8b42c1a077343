"""The one look at each file's pixels, remembered until the file or its mask changes."""

import hashlib
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

from polypflow import progress
from polypflow.compute.parallel import map_chunks
from polypflow.compute.resources import cpu_count
from polypflow.data.checks.memo import Memo
from polypflow.data.checks.shortcuts import describe_surround
from polypflow.data.duplicates import picture_fingerprint
from polypflow.data.entries import Entry
from polypflow.data.field_of_view import find_video_view, picture_view
from polypflow.data.manifest import Box, Lesion
from polypflow.data.media.images import Picture, decode_image, read_content, upright_lesions
from polypflow.data.media.kinds import is_video
from polypflow.data.media.masks import lesions_from_mask
from polypflow.data.media.video import hash_video, probe_video, sample_frames
from polypflow.errors import InputError

MIN_SIDE = 128
FRAMES_A_VIDEO = 12
LONG_JOB_S = 20
_TRIAL_FILES = 24
_TRIAL_S = 2
_SAVE_EVERY_S = 2


class Job(NamedTuple):
    file: str
    mask: str | None
    mask_kind: Literal["binary", "red-green"]

    @classmethod
    def of(cls, entry: Entry) -> Job:
        return cls(str(entry.file), str(entry.mask) if entry.mask else None, entry.mask_kind)


@dataclass(frozen=True, slots=True, kw_only=True)
class Inspection:
    stamp: tuple[int, ...]
    """Size and modification time of the file, then of its mask."""
    content_hash: str
    width: int
    height: int
    orientation: int
    view_xyxy: Box
    fingerprints: tuple[bytes, ...]
    """One for a still and several for a video, less the dark and featureless."""
    surround: bytes
    duration_s: float | None = None
    frame_count: int | None = None
    mask_lesions: tuple[Lesion, ...] = ()


@dataclass(frozen=True, slots=True)
class Unreadable:
    code: str
    message: str


Outcome = Inspection | Unreadable


def inspect_files(
    jobs: Sequence[Job], cache: Path, before_long_job: Callable[[float], object]
) -> dict[Job, Outcome]:
    """`before_long_job` is told the seconds that a long job will take, before it starts."""
    memo = Memo(cache, "inspections", Inspection)
    known = memo.find([repr(job) for job in jobs])
    outcomes: dict[Job, Outcome] = {
        job: seen
        for job in jobs
        if (seen := known.get(repr(job))) and seen.stamp == _stamp_if_there(job)
    }
    pending = [job for job in jobs if job not in outcomes]
    unsaved: list[tuple[str, Inspection]] = []
    saved_at = time.monotonic()
    try:
        for job, outcome in _inspect_all(pending, before_long_job):
            outcomes[job] = outcome
            # Failures are tried again: the cure may be a permission, which leaves no stamp.
            if isinstance(outcome, Inspection):
                unsaved.append((repr(job), outcome))
            if time.monotonic() - saved_at > _SAVE_EVERY_S:
                memo.keep(unsaved)
                unsaved, saved_at = [], time.monotonic()
    finally:
        memo.keep(unsaved)
    return outcomes


def _inspect_all(
    jobs: list[Job], before_long_job: Callable[[float], object]
) -> Iterator[tuple[Job, Outcome]]:
    """A few files from all over the list go first, and show how long the rest will take."""
    stride = max(1, len(jobs) // _TRIAL_FILES)
    costs_s: dict[Job, float] = {}
    for job in jobs[::stride]:
        started = time.monotonic()
        outcome = _inspect(job)
        costs_s[job] = time.monotonic() - started
        yield job, outcome
        if len(costs_s) > 1 and sum(costs_s.values()) > _TRIAL_S:
            break
    if rest := [job for job in jobs if job not in costs_s]:
        # The first file also pays for loading the decoders.
        seconds = fmean(list(costs_s.values())[1:]) * len(rest) / cpu_count()
        if seconds > LONG_JOB_S:
            progress.say(
                f"Checking {len(rest):,} files will take about {max(1, round(seconds / 60))} min "
                f"and {max(1, len(rest) // 400):,} MB of cache. A stopped run resumes."
            )
            before_long_job(seconds)
        yield from zip(rest, map_chunks(_inspect_chunk, rest, "Checking files"), strict=True)


def _inspect_chunk(jobs: list[Job]) -> list[Outcome]:
    return [_inspect(job) for job in jobs]


def _inspect(job: Job) -> Outcome:
    # Stamped first, so that a write during the look shows as a change next time.
    stamp, path = _stamp_if_there(job), Path(job.file)
    try:
        picture, seen = (_look_at_video if is_video(path) else _look_at_still)(path, stamp)
    except InputError as error:
        return Unreadable("unreadable", str(error))
    if job.mask is None:
        return seen
    try:
        return replace(seen, mask_lesions=_read_mask(Path(job.mask), job.mask_kind, picture))
    except InputError as error:
        return Unreadable("bad-mask", str(error))


def _look_at_still(path: Path, stamp: tuple[int, ...]) -> tuple[Picture, Inspection]:
    content = read_content(path)
    picture = decode_image(content, str(path), MIN_SIDE)
    content_hash = hashlib.sha256(content).hexdigest()
    return picture, _describe([picture], picture_view(picture), content_hash, stamp)


def _look_at_video(path: Path, stamp: tuple[int, ...]) -> tuple[Picture, Inspection]:
    info = probe_video(path)
    pictures = [frame.picture for frame in sample_frames(path, FRAMES_A_VIDEO, MIN_SIDE)]
    seen = _describe(pictures, find_video_view(pictures), hash_video(path), stamp)
    return pictures[0], replace(seen, duration_s=info.duration_s, frame_count=info.frame_count)


def _describe(
    pictures: list[Picture], view: Box, content_hash: str, stamp: tuple[int, ...]
) -> Inspection:
    middle = pictures[len(pictures) // 2]
    return Inspection(
        stamp=stamp,
        content_hash=content_hash,
        width=middle.width,
        height=middle.height,
        orientation=middle.orientation,
        view_xyxy=view,
        fingerprints=tuple(filter(None, (picture_fingerprint(one, view) for one in pictures))),
        surround=describe_surround(middle.rgb, view, (middle.width, middle.height)),
    )


def _read_mask(
    path: Path, kind: Literal["binary", "red-green"], picture: Picture
) -> tuple[Lesion, ...]:
    try:
        return lesions_from_mask(path, kind, (picture.width, picture.height))
    except InputError:
        if picture.stored_size_wh == (picture.width, picture.height):
            raise
    # Drawn by a tool that ignores the image's EXIF turn.
    return upright_lesions(lesions_from_mask(path, kind, picture.stored_size_wh), picture)


def _stamp_if_there(job: Job) -> tuple[int, ...]:
    try:
        stats = [Path(file).stat() for file in (job.file, job.mask) if file]
    except OSError:
        return ()
    return tuple(number for stat in stats for number in (stat.st_size, stat.st_mtime_ns))
