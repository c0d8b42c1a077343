"""Decoded video frames on disk: lossless, bounded, and whole or absent after a kill."""

import os
import shutil
import zipfile
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polypflow.data.manifest import Sample
from polypflow.data.media.clips import reduced_size
from polypflow.data.media.images import Picture
from polypflow.errors import InputError
from polypflow.files import atomic

_LIMIT_VARIABLE = "POLYPFLOW_FRAME_CACHE_GB"
_FILE_OVERHEAD_BYTES = 1024


@dataclass(frozen=True)
class FrameCache:
    folder: Path
    min_side: int | None

    def path(self, sample: Sample) -> Path:
        which = f"at-{sample.time_s}" if sample.frame is None else sample.frame
        return self.folder / sample.content_hash / f"{which}-side-{self.min_side}.npz"

    def size_bytes(self, sample: Sample) -> int:
        width, height = reduced_size((sample.width, sample.height), self.min_side)
        return 3 * width * height + _FILE_OVERHEAD_BYTES

    def get(self, sample: Sample) -> Picture | None:
        path = self.path(sample)
        try:
            with path.open("rb") as file, np.load(file) as saved:
                return Picture(saved["rgb"], *saved["geometry"].tolist())
        except OSError, ValueError, EOFError, zipfile.BadZipFile:  # absent, or a power cut
            path.unlink(missing_ok=True)
            return None

    def put(self, sample: Sample, picture: Picture) -> None:
        geometry = (picture.width, picture.height, picture.orientation)
        with atomic(self.path(sample)) as draft:
            np.savez(draft, rgb=picture.rgb, geometry=geometry)

    def make_room(self, wanted_bytes: int, keep: Collection[Path]) -> int:
        """Drop the oldest other frames until the wanted bytes fit; return the bytes now free."""
        self.folder.mkdir(parents=True, exist_ok=True)
        held: dict[Path, os.stat_result] = {}
        for path in self.folder.glob("*/*.npz"):
            with suppress(FileNotFoundError):  # another run may be making room too
                held[path] = path.stat()
        used = sum(stat.st_size for stat in held.values())
        room = min(_limit_bytes(), (used + shutil.disk_usage(self.folder).free) // 2) - used
        for path in sorted(held.keys() - keep, key=lambda path: held[path].st_mtime_ns):
            if room >= wanted_bytes:
                break
            path.unlink(missing_ok=True)
            room += held[path].st_size
        return room


def _limit_bytes() -> int:
    try:
        return int(float(os.environ.get(_LIMIT_VARIABLE, 20)) * 1e9)
    except ValueError:
        raise InputError(f"{_LIMIT_VARIABLE} must be a number of gigabytes, such as 20.") from None
