"""H.264 videos that browsers play, with no audio and nothing of their source's metadata."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np

from polypflow.files import atomic

_TICKS_PER_S = 90_000


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[np.ndarray, float], None]]:
    """Yields a function that adds an RGB frame, whose sides are even, at a time in seconds."""
    import av

    with atomic(path) as draft, av.open(str(draft), "w", "mp4", {"movflags": "+faststart"}) as file:
        stream = file.add_stream("libx264", rate=25, options={"preset": "veryfast", "crf": "20"})
        stream.cctx.time_base = stream.time_base = Fraction(1, _TICKS_PER_S)
        last_tick = -1

        def add(rgb: np.ndarray, time_s: float) -> None:
            nonlocal last_tick
            if last_tick < 0:
                stream.cctx.height, stream.cctx.width = rgb.shape[:2]
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
            frame.pts = last_tick = max(last_tick + 1, round(time_s * _TICKS_PER_S))
            file.mux(stream.encode(frame))

        yield add
        file.mux(stream.encode())
