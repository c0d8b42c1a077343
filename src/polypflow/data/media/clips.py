"""What every kind of video offers once it is open."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from polypflow.data.media.images import Picture
from polypflow.errors import InputError

TIME_SLACK_S = 1e-3
"""A time that was rounded to milliseconds still means its own frame."""


@dataclass(frozen=True, slots=True)
class VideoInfo:
    width: int
    height: int
    """Upright, in the file's own pixels, which is how labelling tools count."""
    duration_s: float
    frame_count: int | None
    """As the file states it, if it does."""
    frames_per_s: float
    """The mean, where the rate varies."""
    pixel_aspect: float = 1.0
    """A pixel's width over its height. Stretch by it to show the picture in its true shape."""


@dataclass(frozen=True, slots=True)
class Frame:
    index: int
    """Exact, except that a frame found by its time may have it estimated from the mean rate."""
    time_s: float
    picture: Picture


class Clip(ABC):
    name: str
    info: VideoInfo

    @abstractmethod
    def frames(self) -> Iterator[Frame]: ...

    @abstractmethod
    def at_index(self, index: int) -> Frame: ...

    @abstractmethod
    def at_time(self, time_s: float, within_s: float = 0) -> Frame:
        """The frame on screen at that time, or a quicker one that is at most `within_s` away."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _check_time(self, time_s: float) -> None:
        if not 0 <= time_s <= self.info.duration_s + TIME_SLACK_S:
            raise self._no_frame(f"at {time_s:.2f} s")

    def _no_frame(self, which: int | str) -> InputError:
        return InputError(
            f"{self.name} lasts {self.info.duration_s:.2f} s and has no frame {which}. "
            "Check that the labels belong to this video and count frames from 0."
        )


def reduced_size(size_wh: tuple[int, int], min_side: int | None) -> tuple[int, int]:
    scale = min(1, min_side / min(size_wh)) if min_side else 1
    return round(size_wh[0] * scale), round(size_wh[1] * scale)
