"""The pictures of a manifest's samples, in order, from stills and videos alike."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import accumulate, groupby
from pathlib import Path

from polypflow import progress
from polypflow.compute.parallel import map_threads
from polypflow.compute.resources import cpu_count
from polypflow.data.manifest import Sample
from polypflow.data.media.frame_cache import FrameCache
from polypflow.data.media.images import Picture, read_image
from polypflow.data.media.video import hash_video, open_video
from polypflow.errors import InputError
from polypflow.files import hash_file

_TRIAL_FRAMES = 16
_LONG_S = 10


def load_pictures(
    samples: Sequence[Sample], min_side: int | None, cache: Path | None = None
) -> Iterator[Picture]:
    """One picture a sample; for a whole video, its middle frame.

    With a `cache` folder, each video is first decoded once, however the samples are shuffled.
    """
    frames = [sample for sample in samples if sample.media == "video"]
    for sample in {(frame.file, frame.content_hash): frame for frame in frames}.values():
        _check_unchanged(sample, hash_video)
    store = FrameCache(cache / "video-frames", min_side) if cache and frames else None
    if store:
        _extract(frames, store)
    for media, run in groupby(samples, key=lambda sample: sample.media):
        if media == "image":
            yield from _stills(run, min_side)
        else:
            yield from _frames(run, min_side, store)


def _stills(samples: Iterable[Sample], min_side: int | None) -> Iterator[Picture]:
    def read(sample: Sample) -> Picture:
        _check_unchanged(sample, hash_file)
        return read_image(Path(sample.file), min_side)

    return map_threads(read, samples, min(4, cpu_count()))


def _frames(
    samples: Iterable[Sample], min_side: int | None, store: FrameCache | None
) -> Iterator[Picture]:
    for file, run in groupby(samples, key=lambda sample: sample.file):
        with ExitStack() as stack:
            clip = None
            for sample in run:
                if store and (picture := store.get(sample)):
                    yield picture
                    continue
                clip = clip or stack.enter_context(open_video(Path(file), min_side))
                if sample.frame is not None:
                    yield clip.at_index(sample.frame).picture
                else:
                    middle_s = clip.info.duration_s / 2
                    yield clip.at_time(middle_s if sample.time_s is None else sample.time_s).picture


def _extract(frames: Sequence[Sample], store: FrameCache) -> None:
    """Cache those that are missing, as far as they fit. The rest are decoded when asked for."""
    wanted = {store.path(frame): frame for frame in frames}
    missing = sorted(
        (frame for path, frame in wanted.items() if not path.exists()),
        key=lambda frame: (frame.file, frame.frame or 0, frame.time_s or 0),
    )
    if not missing:
        return
    totals = list(accumulate(map(store.size_bytes, missing)))
    room = store.make_room(totals[-1], keep=wanted.keys())
    fitting = missing[: sum(total <= room for total in totals)]
    if len(fitting) < len(missing):
        progress.say(
            f"{len(missing) - len(fitting):,} video frames do not fit the cache and will be "
            "decoded each time. Free some disk or raise POLYPFLOW_FRAME_CACHE_GB."
        )
    started = time.monotonic()
    pictures = progress.track(
        "Extracting frames", _frames(fitting, store.min_side, None), len(fitting)
    )
    for done, (picture, frame) in enumerate(zip(pictures, fitting, strict=True), start=1):
        store.put(frame, picture)
        if done == _TRIAL_FRAMES:
            seconds = (time.monotonic() - started) / done * len(fitting)
            if seconds >= _LONG_S:
                progress.say(
                    f"Extracting {len(fitting):,} video frames will take about "
                    f"{max(1, round(seconds / 60))} min and "
                    f"{totals[len(fitting) - 1] / 1e9:.1f} GB in {store.folder}."
                )


def _check_unchanged(sample: Sample, hash_content: Callable[[Path], str]) -> None:
    """Only a file whose size or time differs is hashed, so one that was just touched passes."""
    path = Path(sample.file)
    try:
        stat = path.stat()
        untouched = (stat.st_size, stat.st_mtime_ns) == (sample.size_bytes, sample.modified_ns)
        if untouched or hash_content(path) == sample.content_hash:
            return
    except OSError as error:
        raise InputError(
            f"{path} can no longer be opened: {error.strerror}. Restore it, or run again."
        ) from error
    raise InputError(f"{path} has changed since the data was checked. Run the command again.")
