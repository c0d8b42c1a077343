import io
import struct
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from polypflow.data.manifest import Lesion
from polypflow.data.media.images import decode_image, read_image, upright_lesions
from polypflow.errors import InputError, LimitError
from support.scenes import jpeg, tissue

RGB = tissue(0, (200, 120))


def saved(rgb, file_format, mode="RGB", **options):
    buffer = io.BytesIO()
    Image.fromarray(rgb).convert(mode).save(buffer, file_format, **options)
    return buffer.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[274] = orientation
    return tags


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize(
    ("file_format", "mode", "options"),
    [
        *[("JPEG", mode, {}) for mode in ("RGB", "L", "CMYK")],
        *[("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")],
        *[("TIFF", mode, {}) for mode in ("RGB", "RGBA", "L", "P", "CMYK", "1")],
        *[("BMP", mode, {}) for mode in ("RGB", "P")],
        *[("WEBP", mode, {}) for mode in ("RGB", "RGBA")],
        ("JPEG", "RGB", {"progressive": True}),
        ("TIFF", "RGB", {"compression": "tiff_lzw"}),
        ("TIFF", "RGB", {"big_tiff": True}),
    ],
)
def test_formats_and_modes(file_format, mode, options, capfd):
    picture = decode_image(saved(RGB, file_format, mode, **options), "a")
    assert (picture.width, picture.height, picture.rgb.dtype) == (200, 120, np.uint8)
    assert difference(picture.rgb, np.array(Image.fromarray(RGB).convert(mode).convert("RGB"))) < 3
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [10, 12, 16])
@pytest.mark.parametrize("channels", [[0, 1, 2], [0]])
def test_deep_pixels_keep_their_brightness(suffix, bits, channels):
    deep = RGB[..., channels[::-1]].astype(np.uint16) << (bits - 8)
    picture = decode_image(cv2.imencode(suffix, deep)[1].tobytes(), "a")
    assert difference(picture.rgb[..., channels], RGB[..., channels]) < 1


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_lesions_follow_the_exif_turn(file_format, orientation):
    stored = np.zeros((40, 64, 3), np.uint8)
    stored[8:16, 16:40] = 255
    picture = decode_image(saved(stored, file_format, exif=exif(orientation)), "a")
    shown = ImageOps.exif_transpose(
        Image.open(io.BytesIO(saved(stored, "PNG", exif=exif(orientation))))
    )
    assert difference(picture.rgb, np.array(shown)) < 2
    assert ((picture.width, picture.height), picture.stored_size_wh) == (shown.size, (64, 40))
    (lesion,) = upright_lesions([Lesion((16, 8, 40, 16), (16, 8, 40, 8, 40, 16))], picture)
    outline = np.reshape(lesion.outline_xy, (-1, 2))
    assert lesion.box_xyxy == shown.getbbox() == (*outline.min(0), *outline.max(0))


@pytest.mark.parametrize(("min_side", "rows"), [(500, 120), (61, 120), (60, 60), (16, 30), (2, 15)])
def test_jpegs_decode_no_larger_than_needed(min_side, rows):
    picture = decode_image(jpeg(RGB), "a", min_side)
    assert (len(picture.rgb), picture.width, picture.height) == (rows, 200, 120)


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "BMP", "WEBP"])
@pytest.mark.parametrize("share", [0.002, 0.5, 0.95])
def test_cut_off_files_fail_quietly(file_format, share, capfd):
    content = saved(RGB, file_format)
    with pytest.raises(InputError, match=r"half\.img"):
        decode_image(content[: int(share * len(content))], "half.img")
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("tail", [b"\xff\xd9", bytes(9000)], ids=["closed", "zero-filled"])
@pytest.mark.parametrize("min_side", [None, 16])
def test_a_cut_jpeg_is_not_filled_in(tail, min_side):
    with pytest.raises(InputError, match="cut off"):
        decode_image(jpeg(RGB)[:3000] + tail, "a", min_side)


def test_grey_pictures_and_trailers_are_no_damage():
    grey = np.full((40, 40, 3), 128, np.uint8)
    assert difference(decode_image(jpeg(grey) + b"maker's trailer", "a").rgb, grey) == 0


@pytest.mark.parametrize("file_format", ["JPEG", "PNG", "TIFF", "BMP", "WEBP"])
@pytest.mark.filterwarnings("ignore::UserWarning:PIL.TiffImagePlugin")
def test_damaged_headers_never_crash(file_format):
    random = np.random.default_rng(0)
    content = np.frombuffer(saved(RGB[:24, :24], file_format, exif=exif(6)), np.uint8)
    for _ in range(100):
        damaged = content.copy()
        damaged[random.integers(150, size=2)] = random.integers(256, size=2)
        try:
            rgb = decode_image(damaged.tobytes(), "a").rgb
        except InputError:
            continue
        assert (rgb.dtype, rgb.shape[2]) == (np.uint8, 3)


@pytest.mark.parametrize(("side", "message"), [(9000, "9000 x 9000"), (30000, "64 megapixels")])
def test_the_pixel_limit_needs_only_the_header(side, message):
    content = jpeg(RGB).replace(struct.pack(">HH", 120, 200), struct.pack(">HH", side, side), 1)
    with pytest.raises(LimitError, match=message):
        decode_image(content[:700], "a")


def test_missing_and_foreign_files(tmp_path):
    with pytest.raises(InputError, match=r"a\.jpg cannot be opened"):
        read_image(tmp_path / "a.jpg")
    with pytest.raises(InputError, match="not a JPEG"):
        decode_image(b"<html>", "a.jpg")


def test_clinicdb_tiffs_keep_their_colour(real_data):
    native = read_image(real_data / "format-samples/clinicdb-tiff/Original/1.tif")
    assert difference(native.rgb, read_image(real_data / "CVC-ClinicDB/Original/1.jpg").rgb) < 3


def test_stills_need_no_heavy_import():
    code = (
        "import sys, polypflow.data.media.frames, polypflow.data.duplicates;"
        "import polypflow.data.media.masks;"
        "print(*{'av', 'pydicom', 'scipy', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""
