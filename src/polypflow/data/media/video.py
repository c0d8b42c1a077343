"""Videos, streamed. Times count from the first frame, and indices are in the order shown."""

import hashlib
from collections.abc import Iterator
from pathlib import Path

from polypflow.data.media.clips import Clip, Frame, VideoInfo
from polypflow.data.media.kinds import is_dicom
from polypflow.errors import InputError

__all__ = [
    "Frame",
    "VideoInfo",
    "hash_video",
    "iter_frames",
    "open_video",
    "probe_video",
    "sample_frames",
]

_HASHED_BLOCKS = 32
_BLOCK_BYTES = 1 << 16


def probe_video(path: Path) -> VideoInfo:
    with open_video(path) as clip:
        return clip.info


def iter_frames(path: Path, min_side: int | None = None) -> Iterator[Frame]:
    """Every frame. With `min_side`, larger frames are scaled down to that short side."""
    with open_video(path, min_side) as clip:
        yield from clip.frames()


def sample_frames(path: Path, count: int, min_side: int | None = None) -> list[Frame]:
    """Up to `count` distinct frames spread over the video; key frames, where they are as good."""
    with open_video(path, min_side) as clip:
        spacing_s = clip.info.duration_s / count
        times_s = [(part + 0.5) * spacing_s for part in range(count)]
        frames = (clip.at_time(time_s, within_s=spacing_s / 2) for time_s in times_s)
        return list({frame.time_s: frame for frame in frames}.values())


def hash_video(path: Path) -> str:
    """A hash of the size and of 2 MB from all over the file, its start and end included."""
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    last = max(0, size - _BLOCK_BYTES)
    with path.open("rb") as file:
        for block in range(_HASHED_BLOCKS):
            file.seek(last * block // (_HASHED_BLOCKS - 1))
            digest.update(file.read(_BLOCK_BYTES))
    return digest.hexdigest()


def open_video(path: Path, min_side: int | None = None) -> Clip:
    """For use in a `with` block, where several questions are put to one video."""
    from polypflow.data.media.containers import ContainerClip

    if is_dicom(path):
        from polypflow.data.media import dicom

        header = dicom.read_header(path, str(path))
        if dicom.is_mpeg(header):
            return ContainerClip(dicom.open_mpeg(path), str(path), min_side)
        return dicom.MultiFrameClip(path, header, min_side)
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
    return ContainerClip(file, str(path), min_side)
