"""Pictures at training size, packed into a few large files and read one at a time."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

_PICTURES_PER_SHARD = 4096
_JPEG = [
    *(cv2.IMWRITE_JPEG_QUALITY, 97),
    *(cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444),
]


def write_shards(pictures: Iterable[np.ndarray], folder: Path) -> None:
    folder.mkdir(parents=True)
    spans = []
    for index, rgb in enumerate(pictures):
        _, encoded = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), _JPEG)
        with _shard(folder, index).open("ab") as shard:
            spans.append((shard.tell(), shard.write(encoded.data)))
    np.save(folder / "spans.npy", np.array(spans, np.int64))


class Shards:
    """Holds no picture and no open file, so memory is flat and loader processes can share it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.spans = np.load(folder / "spans.npy")

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, index: int) -> np.ndarray:
        offset, length = self.spans[index]
        encoded = np.fromfile(_shard(self.folder, index), np.uint8, count=length, offset=offset)
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB))


def _shard(folder: Path, index: int) -> Path:
    return folder / f"{index // _PICTURES_PER_SHARD:05}.jpegs"
