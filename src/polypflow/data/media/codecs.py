"""From a still's bytes to its stored pixels. The content decides the format, not the name.

Pillow decodes what it can, because OpenCV's codecs write to standard error and fill in what is
missing. OpenCV takes TIFF and 16-bit PNG, whose depth Pillow would drop.
"""

import io
import struct
import warnings
from collections.abc import Callable
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
from PIL import BmpImagePlugin, Image, ImageFile, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

from polypflow.data.media.kinds import has_dicom_signature
from polypflow.errors import FormatError, InputError, LimitError

MAX_PIXELS = 64_000_000  # about twice an 8K frame

_OPENERS: dict[bytes, Callable[[BinaryIO], ImageFile.ImageFile]] = {
    b"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
    b"\x89PNG": PngImagePlugin.PngImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    b"RIFF": WebPImagePlugin.WebPImageFile,
}
_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_WIDTH, _HEIGHT, _PHOTOMETRIC, _ORIENTATION, _SAMPLES = 256, 257, 262, 274, 277
_END_OF_JPEG = b"\xff\xd9"
_DECODER_ERRORS = (OSError, SyntaxError, ValueError, LookupError, EOFError, struct.error, cv2.error)

# Both remark on odd metadata without naming the file. Real failures still reach us.
warnings.filterwarnings("ignore", module=r"PIL\.TiffImagePlugin")
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # Our limit is lower.


class Stored(NamedTuple):
    pixels: np.ndarray
    size_wh: tuple[int, int]
    """Before any reduction."""
    orientation: int


def decode_pixels(content: bytes, name: str, min_side: int | None = None) -> Stored:
    """(H, W, 3) uint8 RGB."""
    pixels, size_wh, orientation = decode_channels(content, name, min_side)
    return Stored(to_rgb(pixels), size_wh, orientation)


def decode_channels(
    content: bytes, name: str, min_side: int | None = None, *, grey_jpeg: bool = False
) -> Stored:
    """(H, W) grey, (H, W, 3) RGB or (H, W, 4) RGBA, at the file's own depth."""
    try:
        if content.startswith(_TIFF_SIGNATURES):
            return _decode_tiff(content, name)
        for signature, opener in _OPENERS.items():
            if content.startswith(signature):
                return _decode_opened(
                    opener(io.BytesIO(content)), content, name, min_side, grey_jpeg
                )
    except Image.DecompressionBombError as error:  # Some readers check before we can.
        raise _too_large(f"{name} is") from error
    except _DECODER_ERRORS as error:
        raise InputError(f"{name} is cut off or damaged. Copy or export it again.") from error
    if has_dicom_signature(content):
        from polypflow.data.media.dicom import decode_still

        rgb = decode_still(content, name)
        return Stored(rgb, (rgb.shape[1], rgb.shape[0]), 1)
    if not content:
        raise InputError(f"{name} is empty. Copy or export it again.")
    raise FormatError(f"{name} is not a JPEG, PNG, TIFF, BMP, WebP or DICOM image.")


def has_image_signature(head: bytes) -> bool:
    is_avi = head[8:11] == b"AVI"  # RIFF holds both it and WebP
    return head.startswith((*_OPENERS, *_TIFF_SIGNATURES)) and not is_avi


def check_size(width: int, height: int, name: str) -> None:
    if width * height > MAX_PIXELS:
        raise _too_large(f"{name} is {width} x {height} pixels,")


def _too_large(subject: str) -> LimitError:
    return LimitError(
        f"{subject} past the limit of {MAX_PIXELS // 10**6} megapixels. Scale it down."
    )


def to_rgb(pixels: np.ndarray) -> np.ndarray:
    """Grey, RGB or RGBA of any depth as (H, W, 3) uint8. Alpha is dropped."""
    if pixels.ndim == 2:
        return cv2.cvtColor(to_8_bits(pixels), cv2.COLOR_GRAY2RGB)
    if pixels.shape[2] == 4:
        pixels = cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB)
    return to_8_bits(pixels)


def to_8_bits(pixels: np.ndarray) -> np.ndarray:
    """Cameras put 10 or 12 bits into 16-bit files without saying so: the brightest value tells."""
    if pixels.dtype == np.uint8:
        return pixels
    pixels = np.nan_to_num(pixels.astype(np.float32)).clip(0)
    brightest = pixels.max()
    white = next((2**bits - 1 for bits in (1, 8, 10, 12, 14, 16) if brightest < 2**bits), brightest)
    return cv2.convertScaleAbs(pixels, alpha=255 / float(white))


def _decode_opened(
    image: ImageFile.ImageFile, content: bytes, name: str, min_side: int | None, grey_jpeg: bool
) -> Stored:
    size_wh = image.size
    check_size(*size_wh, name)
    if image.format == "JPEG":
        pixels = _decode_jpeg(image, content, min_side, grey_jpeg)
    elif image.format == "PNG" and content[24] == 16:
        image.load()  # raises on a damaged file, of which OpenCV would print
        pixels = _decode_with_opencv(content)
    else:
        pixels = _to_array(image)
    return Stored(pixels, size_wh, _valid_orientation(_exif_orientation(image)))


def _decode_jpeg(
    image: ImageFile.ImageFile, content: bytes, min_side: int | None, grey: bool
) -> np.ndarray:
    assert image.fp is not None
    end = content.rfind(_END_OF_JPEG, image.fp.tell())
    if end < 0:
        raise EOFError("no end marker")

    def decode(jpeg: ImageFile.ImageFile) -> np.ndarray:
        jpeg.draft("L" if grey else None, (min_side, min_side) if min_side else None)
        return _to_array(jpeg)

    pixels = decode(image)
    if (pixels[-1, -1].ravel()[:3] == 128).all():
        # libjpeg paints mid-grey where the data runs out. If it did, more data changes the result.
        padded = content[:end] + bytes(range(255)) + content[end:]
        if not np.array_equal(pixels, decode(JpegImagePlugin.JpegImageFile(io.BytesIO(padded)))):
            raise EOFError("data ends early")
    return pixels


def _to_array(image: Image.Image) -> np.ndarray:
    if image.mode == "RGB":
        # Pillow holds four bytes a pixel. Decoding into our own array saves a slow repacking.
        rgba = np.zeros((image.height, image.width, 4), np.uint8)
        image.im = memory = Image.frombuffer("RGBX", image.size, rgba, "raw", "RGBX", 0, 1).im
        image.load()
        if image.im is memory:
            return cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB)
    if image.mode not in ("L", "RGB", "RGBA"):
        image = image.convert("L" if image.mode == "1" else "RGBA")
    return np.array(image)


def _exif_orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(_ORIENTATION) if "exif" in image.info else 1
    except _DECODER_ERRORS:
        return 1


def _valid_orientation(value: object) -> int:
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def _decode_with_opencv(content: bytes | bytearray) -> np.ndarray:
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("undecodable")
    if pixels.ndim == 2:
        return pixels
    return cv2.cvtColor(pixels, cv2.COLOR_BGRA2RGBA if pixels.shape[2] == 4 else cv2.COLOR_BGR2RGB)


def _decode_tiff(content: bytes, name: str) -> Stored:
    editable = bytearray(content)
    tags = _tiff_tags(editable)
    size_wh = (int(tags[_WIDTH][0]), int(tags[_HEIGHT][0]))
    check_size(*size_wh, name)
    # CVC-ClinicDB calls its three channels grey: Pillow refuses that and OpenCV loses the colour.
    if tags.get(_SAMPLES, [1])[0] == 3 and tags[_PHOTOMETRIC][0] == 1:
        tags[_PHOTOMETRIC][0] = 2
    orientation = 1
    if _ORIENTATION in tags:  # we turn all formats alike, so OpenCV must not
        orientation = _valid_orientation(int(tags[_ORIENTATION][0]))
        tags[_ORIENTATION][0] = 1
    return Stored(_decode_with_opencv(editable), size_wh, orientation)


def _tiff_tags(content: bytearray) -> dict[int, np.ndarray]:
    """The first page's single whole numbers by tag, each a writable (1,) view of `content`."""
    order = "<" if content.startswith(b"II") else ">"
    big = b"+" in content[2:4]
    word, counter = ("Q", "Q") if big else ("I", "H")
    (start,) = struct.unpack_from(order + word, content, struct.calcsize(word))
    (count,) = struct.unpack_from(order + counter, content, start)
    entry = struct.Struct(f"{order}HH{word}{word}")
    tags = {}
    for index in range(count):
        at = start + struct.calcsize(counter) + index * entry.size
        tag, kind, length, _ = entry.unpack_from(content, at)
        if length == 1 and (dtype := {3: "u2", 4: "u4", 16: "u8"}.get(kind)):
            tags[tag] = np.frombuffer(content, order + dtype, 1, at + 4 + struct.calcsize(word))
    return tags
