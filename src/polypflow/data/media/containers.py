"""MP4, MOV, AVI, Matroska and MPEG streams through PyAV."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import chain, dropwhile, pairwise
from typing import Any, BinaryIO, NamedTuple

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter

from polypflow.data.media.clips import TIME_SLACK_S, Clip, Frame, VideoInfo, reduced_size
from polypflow.data.media.codecs import MAX_PIXELS, check_size
from polypflow.data.media.images import Picture
from polypflow.data.media.truncation import is_cut_off
from polypflow.errors import FormatError, InputError

# These do not stamp every frame, so we count frames from the start and never seek.
_BARE_STREAMS = ("h264", "hevc", "mpegvideo", "mpeg")
# The decoder gets an open file and no protocol, so a playlist in disguise reaches nothing else.
_CONFINED = {
    "format_whitelist": ",".join(("mov", "avi", "matroska", "mpegts", *_BARE_STREAMS)),
    "protocol_whitelist": "none",
}
_ORIENTATION_BY_DEGREES = {90: 8, 180: 3, 270: 6}  # anticlockwise
_NEAR_S = 2.0  # up to here, decoding on is cheaper than seeking


class _Decoded(NamedTuple):
    time_s: float
    image: av.VideoFrame


class ContainerClip(Clip):
    """Owns `file`, and keeps its place in it, so that rising requests cost one pass at most."""

    def __init__(self, file: BinaryIO, name: str, min_side: int | None) -> None:
        self.name, self._file, self._min_side = name, file, min_side
        self._reformatter = VideoReformatter()
        self._seek_beyond_s = _NEAR_S
        self._index: int | None = None  # of the current frame; a seek by time loses count
        self._opened = ExitStack()
        try:
            with self._decoding():
                if is_cut_off(file):
                    raise InputError(f"{name} is cut off. Copy or export it again.")
                self._probe()
                self._rewind()
        except BaseException:
            self.close()
            raise

    def frames(self) -> Iterator[Frame]:
        with self._decoding():
            if self._index != 0:
                self._rewind()
            yield self._frame()
            while self._step():
                yield self._frame()

    def at_index(self, index: int) -> Frame:
        if index < 0:
            raise self._no_frame(index)
        with self._decoding():
            ahead = -1 if self._index is None else index - self._index
            if not 0 <= ahead <= self._seek_beyond_s / self._step_s and self._timeline_s:
                if index >= len(self._timeline_s):
                    raise self._no_frame(index)
                self._go_to(self._timeline_s[index] + 1e-6, 0)
                self._index = index
            if self._index is None or index < self._index:
                self._rewind()
            while self._index != index:
                if not self._step():
                    raise self._no_frame(index)
            return self._frame()

    def at_time(self, time_s: float, within_s: float = 0) -> Frame:
        self._check_time(time_s)
        with self._decoding():
            self._go_to(time_s + TIME_SLACK_S, within_s)
            return self._frame()

    def close(self) -> None:
        self._opened.close()
        self._file.close()

    def _open(self) -> None:
        self._opened.close()
        self._file.seek(0)
        with self._decoding(FormatError):
            self._container = self._opened.enter_context(
                av.open(self._file, "r", container_options=_CONFINED)
            )
        stream = self._container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.cctx is None:
            raise InputError(f"{self.name} holds no video that we can decode. Export it as H.264.")
        check_size(stream.cctx.width, stream.cctx.height, self.name)
        stream.cctx.options = {"max_pixels": str(MAX_PIXELS)}  # A later frame may grow.
        self._stream = stream

    def _probe(self) -> None:
        self._open()
        stream, container_format = self._stream, self._container.format.name
        first = next(self._container.decode(stream))
        self._bare = container_format in _BARE_STREAMS
        # AVI stores decoding times only. They rise in the order shown, a constant delay late.
        self._by_dts = container_format == "avi" and stream.cctx.has_b_frames
        self._interlaced = first.interlaced_frame
        self._tick_s = float(stream.time_base or 0)
        self._first_tick = self._tick(first) or 0
        rate = stream.cctx.framerate if self._bare else stream.average_rate
        self._step_s = 1 / float(rate or stream.guessed_rate or 25)
        self._stored_wh = (first.width, first.height)
        self._orientation = _ORIENTATION_BY_DEGREES.get(first.rotation % 360, 1)
        aspect = float(stream.sample_aspect_ratio or 1)
        upright = self._picture(first)
        self.info = VideoInfo(
            width=upright.width,
            height=upright.height,
            frame_count=stream.frames or None,
            duration_s=self._duration_s(),
            frames_per_s=1 / self._step_s,
            pixel_aspect=1 / aspect if self._orientation in (6, 8) else aspect,
        )

    def _duration_s(self) -> float:
        stream = self._stream
        if stream.duration and not self._bare:
            skipped = 0 if self._by_dts else self._first_tick - (stream.start_time or 0)
            return (stream.duration - skipped) * self._tick_s
        self._open()
        if self._bare:
            return sum(1 for _ in self._packets()) * self._step_s
        if self._container.duration:  # Matroska states only that of its longest stream
            self._container.seek(self._container.duration)
        return max(
            self._time_s(packet.pts) + ((packet.duration or 0) * self._tick_s or self._step_s)
            for packet in self._packets()
            if packet.pts is not None
        )

    @cached_property
    def _timeline_s(self) -> list[float]:
        """Each frame's time, without decoding; empty where packets and frames may not pair up."""
        if self._bare or self._by_dts or self._interlaced:
            return []
        self._open()
        ticks = [packet.pts for packet in self._packets() if not packet.is_discard]
        self._rewind()
        shown = sorted(tick for tick in ticks if tick is not None and tick >= self._first_tick)
        if None in ticks or any(a == b for a, b in pairwise(shown)):
            return []
        return [self._time_s(tick) for tick in shown]

    def _go_to(self, time_s: float, within_s: float) -> None:
        ahead_s = time_s - self._current.time_s
        if ahead_s < 0 or (ahead_s > self._seek_beyond_s and not self._bare):
            self._seek(time_s, within_s)
            if abs(time_s - self._current.time_s) <= within_s:
                return
        while self._next and self._next.time_s <= time_s:
            self._step()

    def _seek(self, time_s: float, within_s: float) -> None:
        """Stand on a key frame no later than the time. MPEG streams land anywhere, so back off."""
        back_s = 0.0
        while back_s < time_s and not self._bare:
            tick = self._first_tick + math.floor((time_s - back_s) / self._tick_s)
            self._container.seek(tick, stream=self._stream)
            packets = dropwhile(lambda p: p.size and not p.is_keyframe, self._demux())
            decoded = dropwhile(lambda one: not one.image.key_frame, self._decode(packets))
            key = next(decoded, None)
            if key and key.time_s <= time_s + within_s:
                self._start(chain([key], decoded), None)
                self._seek_beyond_s = max(self._seek_beyond_s, time_s - key.time_s)
                return
            back_s = max(1.0, 2 * back_s)
        self._rewind()

    def _rewind(self) -> None:
        self._open()
        self._stream.cctx.thread_type = "AUTO"
        self._start(self._decode(self._demux()), 0)

    def _start(self, decoded: Iterator[_Decoded], index: int | None) -> None:
        self._current, self._next = next(decoded), next(decoded, None)
        self._decoded, self._index = decoded, index

    def _step(self) -> bool:
        if self._next is None:
            return False
        self._current, self._next = self._next, next(self._decoded, None)
        if self._index is not None:
            self._index += 1
        return True

    def _demux(self) -> Iterator[av.Packet]:
        """Ends with an empty packet, which drains the decoder."""
        return self._container.demux(self._stream)

    def _packets(self) -> Iterator[av.Packet]:
        return (packet for packet in self._demux() if packet.size)

    def _decode(self, packets: Iterator[av.Packet]) -> Iterator[_Decoded]:
        time_s = -self._step_s
        for packet in packets:
            for image in self._stream.decode(packet):
                tick = self._tick(image)
                time_s = time_s + self._step_s if tick is None else self._time_s(tick)
                yield _Decoded(time_s, image)

    def _tick(self, image: av.VideoFrame) -> int | None:
        if self._bare:
            return None
        return image.dts if self._by_dts else image.pts

    def _time_s(self, tick: int) -> float:
        return (tick - self._first_tick) * self._tick_s

    def _frame(self) -> Frame:
        time_s, image = self._current
        index = round(time_s / self._step_s) if self._index is None else self._index
        return Frame(index, time_s, self._picture(image))

    def _picture(self, image: av.VideoFrame) -> Picture:
        width, height = reduced_size(self._stored_wh, self._min_side)
        rows = image.height if image.interlaced_frame else height
        while _can_halve(image, width, rows):
            image = _halved(image)
        rgb: np.ndarray = self._reformatter.reformat(
            image, width, rows, "rgb24", interpolation="AREA", threads=1
        ).to_ndarray()
        if image.interlaced_frame:  # one field has no combs, and needs no neighbouring frame
            shrinks = height < rows // 2
            method = cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
            rgb = cv2.resize(rgb[::2], (width, height), interpolation=method)
        return Picture.from_stored(rgb, self._stored_wh, self._orientation)

    @contextmanager
    def _decoding(self, kind: type[InputError] = InputError) -> Iterator[None]:
        try:
            yield
        except (av.FFmpegError, StopIteration, OSError) as error:
            raise kind(
                f"{self.name} is cut off, damaged, or not an MP4, MOV, AVI, MKV or MPEG video. "
                "Copy or export it again."
            ) from error


def _can_halve(image: av.VideoFrame, width: int, height: int) -> bool:
    is_large = image.width >= 2 * width and image.height >= 2 * height
    return is_large and image.format.name == "yuv420p" and image.width % 4 == image.height % 4 == 0


def _halved(image: av.VideoFrame) -> av.VideoFrame:
    """OpenCV averages pairs of pixels six times as fast as FFmpeg's scaler."""
    half = av.VideoFrame(image.width // 2, image.height // 2, image.format.name)
    half.colorspace, half.color_range = image.colorspace, image.color_range
    for source, target in zip(image.planes, half.planes, strict=True):
        size = target.width, target.height
        cv2.resize(_pixels_of(source), size, _pixels_of(target), interpolation=cv2.INTER_AREA)
    return half


def _pixels_of(plane: Any) -> np.ndarray:
    return np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)[:, : plane.width]
