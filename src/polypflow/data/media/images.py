"""Stills of any common format as upright 8-bit RGB, or an error that names the file."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from polypflow.data.manifest import Lesion
from polypflow.data.media.codecs import decode_pixels, has_image_signature
from polypflow.data.media.kinds import has_dicom_signature
from polypflow.errors import InputError
from polypflow.files import atomic

# EXIF orientation -> whether to transpose, then mirror left-right, then mirror top-bottom.
_TURNS = {
    1: (False, False, False),
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}


@dataclass(frozen=True, slots=True, eq=False)
class Picture:
    rgb: np.ndarray
    """(H, W, 3) uint8, upright. It spans the whole original but may be smaller."""
    width: int
    height: int
    """The upright size of the original, in which all coordinates are given."""
    orientation: int = 1
    """The EXIF turn that was applied to the stored pixels; 1 is none."""

    @classmethod
    def whole(cls, rgb: np.ndarray) -> Picture:
        return cls(rgb, rgb.shape[1], rgb.shape[0])

    @classmethod
    def from_stored(cls, rgb: np.ndarray, size_wh: tuple[int, int], orientation: int) -> Picture:
        width, height = size_wh[::-1] if _TURNS[orientation][0] else size_wh
        return cls(turn_upright(rgb, orientation), width, height, orientation)

    @property
    def stored_size_wh(self) -> tuple[int, int]:
        """The size that a tool which ignores EXIF reports."""
        transposed = _TURNS[self.orientation][0]
        return (self.height, self.width) if transposed else (self.width, self.height)


def read_image(path: Path, min_side: int | None = None) -> Picture:
    return decode_image(read_content(path), str(path), min_side)


def decode_image(content: bytes, name: str, min_side: int | None = None) -> Picture:
    """With `min_side`, a JPEG is decoded at the smallest scale whose short side is that long."""
    return Picture.from_stored(*decode_pixels(content, name, min_side))


def holds_still(path: Path) -> bool:
    """By its content, for files whose name says nothing."""
    head = read_content(path, 132)
    if has_dicom_signature(head):
        from polypflow.data.media.dicom import holds_video

        return not holds_video(path)
    return has_image_signature(head)


def write_image(path: Path, pixels: np.ndarray) -> None:
    """RGB or grey, in the format that the suffix names."""
    with atomic(path) as draft:
        cv2.imencode(path.suffix, pixels[..., ::-1] if pixels.ndim == 3 else pixels)[1].tofile(
            draft
        )


def read_content(path: Path, most_bytes: int | None = None) -> bytes:
    try:
        with Path(path).open("rb") as file:
            return file.read(most_bytes)
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}.") from error


def turn_upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Stored (H, W) or (H, W, C) pixels as a viewer shows them."""
    transpose, mirror_x, mirror_y = _TURNS[orientation]
    if transpose:
        pixels = pixels.swapaxes(0, 1)
    return np.ascontiguousarray(pixels[:: -1 if mirror_y else 1, :: -1 if mirror_x else 1])


def upright_lesions(lesions: Iterable[Lesion], picture: Picture) -> tuple[Lesion, ...]:
    """Move lesions that were drawn on the stored pixels to where the upright picture has them."""
    transpose, mirror_x, mirror_y = _TURNS[picture.orientation]

    def turn(flat_xy: tuple[float, ...]) -> list[float]:
        points = np.array(flat_xy, float).reshape(-1, 2)[:, :: -1 if transpose else 1]
        mirrored = (picture.width, picture.height) - points
        return np.where((mirror_x, mirror_y), mirrored, points).ravel().tolist()

    def turn_lesion(lesion: Lesion) -> Lesion:
        # Swapped rather than sorted, so that an inverted box is still found to be inverted.
        x1, y1, x2, y2 = turn(lesion.box_xyxy)
        x1, x2 = (x2, x1) if mirror_x else (x1, x2)
        y1, y2 = (y2, y1) if mirror_y else (y1, y2)
        return replace(lesion, box_xyxy=(x1, y1, x2, y2), outline_xy=tuple(turn(lesion.outline_xy)))

    return tuple(map(turn_lesion, lesions))
