"""Whether a video file is shorter than its own structure says. Players hide this; we must not."""

import io
import struct
from typing import BinaryIO

_TRANSPORT_SYNC = 0x47


def is_cut_off(file: BinaryIO) -> bool:
    """Reads a few headers only, and leaves the file at its start."""
    size = file.seek(0, io.SEEK_END)
    stated = _stated_size(file, size)
    file.seek(0)
    return stated > size


def _stated_size(file: BinaryIO, size: int) -> int:
    head = _read_at(file, 0, 512)
    if head[4:8] == b"ftyp":
        return _mp4_size(file, size)
    if head.startswith(b"RIFF"):
        return _avi_size(file)
    if head.startswith(b"\x1a\x45\xdf\xa3"):
        return _matroska_size(head)
    for packet, sync_at in ((188, 0), (192, 4)):
        if all(byte == _TRANSPORT_SYNC for byte in head[sync_at::packet]):
            return size + -size % packet
    return size


def _mp4_size(file: BinaryIO, size: int) -> int:
    end = 0
    while end < size:
        length, kind, long_length = struct.unpack(">I4sQ", _read_at(file, end, 16))
        length = long_length if length == 1 else length
        if length < 8 or not kind.isalnum():  # runs to the end of the file, or a maker's trailer
            break
        end += length
    return end


def _avi_size(file: BinaryIO) -> int:
    end = 0
    while (header := _read_at(file, end, 8)).startswith(b"RIFF"):  # one for each gigabyte
        end += 8 + int.from_bytes(header[4:], "little")
    return end


def _matroska_size(head: bytes) -> int:
    at = head.find(b"\x18\x53\x80\x67") + 4  # the segment, which holds everything
    width = 9 - head[at].bit_length()
    unknown = (1 << 7 * width) - 1  # as live recorders write it
    length = int.from_bytes(head[at : at + width]) & unknown
    return 0 if length == unknown else at + width + length


def _read_at(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count).ljust(count, b"\0")
