"""What every kind of video offers once it is open."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Protocol

from polypflow.data.images import Picture
from polypflow.errors import InputError

TIME_SLACK_S = 1e-3
"""A time that was rounded to milliseconds still means its own frame."""


@dataclass(frozen=True, slots=True)
class VideoInfo:
    width: int
    height: int
    """Upright and in square pixels, as a player shows it."""
    duration_s: float
    frame_count: int | None
    """None where the file does not state it."""
    frames_per_s: float
    """The mean, where the rate varies."""


@dataclass(frozen=True, slots=True)
class Frame:
    index: int
    """Exact, except that a frame found by its time has it estimated from the mean rate."""
    time_s: float
    picture: Picture


class Clip(Protocol):
    info: VideoInfo

    def frames(self) -> Iterator[Frame]: ...

    def at_indices(self, indices: Iterable[int]) -> Iterator[Frame]: ...

    def at_times(self, times_s: Iterable[float], early_s: float = 0) -> Iterator[Frame]:
        """A frame up to `early_s` too early will do, where that is quicker."""

    def close(self) -> None: ...


def reduced_size(size_wh: tuple[int, int], min_side: int | None) -> tuple[int, int]:
    scale = min(1, min_side / min(size_wh)) if min_side else 1
    return round(size_wh[0] * scale), round(size_wh[1] * scale)


def check_index(index: int, count: int, name: str) -> None:
    if not 0 <= index < count:
        raise InputError(
            f"{name} has frames 0 to {count - 1}, so there is no frame {index}. "
            "Check that the labels belong to this video."
        )


def check_time(time_s: float, duration_s: float, name: str) -> None:
    if not 0 <= time_s <= duration_s + TIME_SLACK_S:
        raise InputError(
            f"{name} lasts {duration_s:.2f} s, so there is no frame at {time_s:.2f} s. "
            "Check that the labels belong to this video."
        )
