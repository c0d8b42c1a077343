"""Pixels and frame times from DICOM. No other tag leaves this module, not even in an error."""

import io
import warnings
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path
from typing import BinaryIO

import cv2
import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.encaps import parse_basic_offsets, parse_fragments
from pydicom.pixels import apply_color_lut, pixel_array
from pydicom.uid import MPEGTransferSyntaxes

from polypflow.data.media.clips import TIME_SLACK_S, Clip, Frame, VideoInfo, reduced_size
from polypflow.data.media.codecs import check_size, to_rgb
from polypflow.data.media.images import Picture
from polypflow.errors import InputError, PolypflowError

# Its warnings quote the values of malformed tags, which may be a patient's.
warnings.filterwarnings("ignore", module=r"pydicom\.")
pydicom.config.logger.disabled = True

_ELEMENT_HEADER_BYTES = 12
_ITEM_HEADER_BYTES = 8


def holds_video(path: Path) -> bool:
    """An unreadable file counts as a still, and reading that says what is wrong."""
    try:
        return _is_video(read_header(path, str(path)))
    except InputError:
        return False


def read_header(source: Path | BinaryIO, name: str) -> Dataset:
    with _reading(name):
        header = pydicom.dcmread(source, stop_before_pixels=True)
        if "Rows" not in header:
            raise InputError(f"{name} is a DICOM file without a picture. Leave it out.")
        check_size(header.Columns, header.Rows, name)
        header.NumberOfFrames = int(header.get("NumberOfFrames") or 1)
        if "TransferSyntaxUID" not in header.file_meta:
            raise ValueError("no transfer syntax")
        return header


def is_mpeg(header: Dataset) -> bool:
    return header.file_meta.TransferSyntaxUID in MPEGTransferSyntaxes


def decode_still(content: bytes, name: str) -> np.ndarray:
    header = read_header(io.BytesIO(content), name)
    if _is_video(header):
        raise InputError(f"{name} is a DICOM video, but a still image is needed here.")
    return _decode_frame(io.BytesIO(content), header, 0, name)


def _decode_frame(source: Path | BinaryIO, header: Dataset, index: int, name: str) -> np.ndarray:
    """(H, W, 3) uint8 RGB. Only that frame is read."""
    with _reading(name):
        try:
            pixels = pixel_array(source, index=index)
        except RuntimeError, NotImplementedError:
            syntax = header.file_meta.TransferSyntaxUID
            raise InputError(
                f"{name} is damaged, or its compression ({syntax.name}) needs a decoder: "
                "pip install pylibjpeg[all], or export it uncompressed."
            ) from None
        if header.PhotometricInterpretation == "PALETTE COLOR":
            pixels = apply_color_lut(pixels, header)
        elif 8 < header.BitsStored < 16:  # stated, so that a dark frame is not scaled up
            pixels = cv2.convertScaleAbs(pixels.clip(0), alpha=255 / (2**header.BitsStored - 1))
        rgb = to_rgb(pixels)
        return 255 - rgb if header.PhotometricInterpretation == "MONOCHROME1" else rgb


def _frame_edges_s(header: Dataset, name: str) -> list[float]:
    """When each frame starts and, last, when the final one ends."""
    count = header.NumberOfFrames
    with _reading(name):
        steps_ms = np.atleast_1d(header.get("FrameTimeVector") or []).astype(float).tolist()
        if len(steps_ms) == count and steps_ms[-1] > 0:
            return [time_ms / 1000 for time_ms in accumulate([0, *steps_ms[1:], steps_ms[-1]])]
        rate = header.get("CineRate") or header.get("RecommendedDisplayFrameRate")
        step_ms = float(header.get("FrameTime") or (1000 / rate if rate else 0))
    if step_ms <= 0:
        raise InputError(f"{name} states no frame rate. Export it with FrameTime or CineRate.")
    return [index * step_ms / 1000 for index in range(count + 1)]


class MultiFrameClip(Clip):
    """A video whose frames are stored one by one."""

    def __init__(self, path: Path, header: Dataset, min_side: int | None) -> None:
        self.name, self._path, self._header = str(path), path, header
        size_wh, count = (header.Columns, header.Rows), header.NumberOfFrames
        _decode_frame(path, header, count - 1, self.name)  # a cut-off file fails before any work
        *self._times_s, duration_s = _frame_edges_s(header, self.name)
        self._reduced_wh = reduced_size(size_wh, min_side)
        self.info = VideoInfo(*size_wh, duration_s, count, count / duration_s)

    def frames(self) -> Iterator[Frame]:
        return map(self.at_index, range(len(self._times_s)))

    def at_index(self, index: int) -> Frame:
        if not 0 <= index < len(self._times_s):
            raise self._no_frame(index)
        rgb = _decode_frame(self._path, self._header, index, self.name)
        rgb = cv2.resize(rgb, self._reduced_wh, interpolation=cv2.INTER_AREA)
        return Frame(index, self._times_s[index], Picture(rgb, self.info.width, self.info.height))

    def at_time(self, time_s: float, within_s: float = 0) -> Frame:
        self._check_time(time_s)
        return self.at_index(bisect_right(self._times_s, time_s + TIME_SLACK_S) - 1)

    def close(self) -> None:
        """No file stays open between frames."""


def open_mpeg(path: Path) -> BinaryIO:
    """The video that an MPEG DICOM wraps, as a file of its own that is read in place."""
    with _reading(str(path)), path.open("rb") as file:
        pydicom.dcmread(file, stop_before_pixels=True)
        file.seek(_ELEMENT_HEADER_BYTES, io.SEEK_CUR)
        parse_basic_offsets(file)
        spans = []
        for item in parse_fragments(file)[1]:
            file.seek(item + 4)
            spans.append((item + _ITEM_HEADER_BYTES, int.from_bytes(file.read(4), "little")))
        if sum(spans[-1]) > path.stat().st_size:
            raise EOFError
    return io.BufferedReader(_Fragments(path, spans))


class _Fragments(io.RawIOBase):
    """Spans (start, length) of a file, joined."""

    def __init__(self, path: Path, spans: list[tuple[int, int]]) -> None:
        self._file = path.open("rb")
        self._starts = [start for start, _ in spans]
        self._edges = np.cumsum([0, *(length for _, length in spans)])
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, int(self._edges[-1]))[whence])
        return self._position

    def readinto(self, buffer: memoryview) -> int:  # type: ignore[override]
        span = int(np.searchsorted(self._edges, self._position, side="right")) - 1
        if span == len(self._starts):
            return 0
        self._file.seek(self._starts[span] + self._position - self._edges[span])
        count = self._file.readinto(buffer[: self._edges[span + 1] - self._position])
        self._position += count
        return count

    def close(self) -> None:
        self._file.close()
        super().close()


def _is_video(header: Dataset) -> bool:
    return is_mpeg(header) or header.NumberOfFrames > 1


@contextmanager
def _reading(name: str) -> Iterator[None]:
    """pydicom raises errors of every kind, and their text may quote tags: pass none of it on."""
    try:
        yield
    except PolypflowError:
        raise
    except Exception:
        raise InputError(f"{name} is cut off or is not valid DICOM. Export it again.") from None
