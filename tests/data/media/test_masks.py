import cv2
import numpy as np
import pytest
from PIL import Image

from polypflow.data.media.images import read_image
from polypflow.data.media.masks import lesions_from_mask
from polypflow.errors import InputError

SIZE = (320, 240)
BOXES = [(40, 30, 141, 131), (250, 200, 320, 240)]


def labels():
    """A disc of ones, a block of twos in the corner, a speck and a hairline."""
    mask = cv2.circle(np.zeros(SIZE[::-1], np.uint8), (90, 80), 50, 1, -1)
    mask[200:, 250:] = 2
    mask[5:7, 300:302] = mask[180, 10:140] = 1
    return mask


def painted(*colours):
    return Image.fromarray(np.array(colours, np.uint8)[labels()])


def with_palette():
    image = Image.fromarray(labels())
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 0, 128])
    return image


MASKS = {
    "white.png": painted(0, 255, 255),
    "white.jpg": painted(0, 255, 255),
    "bilevel.tif": painted(0, 255, 255).convert("1"),
    "ones.png": painted(0, 1, 1),
    "numbered.png": painted(0, 1, 2),
    "numbered-16-bit.png": Image.fromarray(labels().astype(np.uint16)),
    "shades.png": painted(0, 60, 255),
    "palette.png": with_palette(),
    "layer.png": painted((255, 255, 255, 0), (0, 0, 0, 255), (0, 0, 0, 255)),
}


@pytest.mark.parametrize("name", MASKS)
def test_boxes_are_exact_and_specks_are_dropped(name, tmp_path):
    MASKS[name].save(tmp_path / name)
    lesions = lesions_from_mask(tmp_path / name, "binary", SIZE)
    assert [lesion.box_xyxy for lesion in lesions] == BOXES


def test_a_ragged_outline_is_short_and_touches_its_box(tmp_path):
    angles = np.linspace(0, 2 * np.pi, 900)
    rim = (90 + 5 * np.sin(50 * angles)) * np.stack([np.cos(angles), np.sin(angles)])
    mask = cv2.fillPoly(np.zeros(SIZE[::-1], np.uint8), [(rim.T + 120).astype(np.int32)], 255)
    Image.fromarray(mask).save(tmp_path / "m.png")
    (lesion,) = lesions_from_mask(tmp_path / "m.png", "binary", SIZE)
    outline = np.float32(lesion.outline_xy).reshape(-1, 2)
    assert len(outline) <= 64
    assert (*outline.min(0), *outline.max(0)) == lesion.box_xyxy
    assert cv2.contourArea(outline) == pytest.approx(np.count_nonzero(mask), rel=0.1)


@pytest.mark.parametrize("name", ["m.png", "m.jpeg"])
def test_colours_give_categories_even_where_they_touch(name, tmp_path):
    mask = np.zeros((*SIZE[::-1], 3), np.uint8)
    mask[20:120, 20:101], mask[20:100, 101:160] = (255, 0, 0), (0, 255, 0)
    mask[180:220, 200:240] = (255, 255, 0)
    Image.fromarray(mask).save(tmp_path / name)
    lesions = lesions_from_mask(tmp_path / name, "red-green", SIZE)
    assert [lesion.category for lesion in lesions] == ["neoplastic", "non-neoplastic", None]
    assert lesions[1].box_xyxy == pytest.approx((101, 20, 160, 100), abs=1)


def test_jpeg_noise_is_not_a_lesion(tmp_path):
    painted(0, 6, 3).save(tmp_path / "m.jpg")
    assert lesions_from_mask(tmp_path / "m.jpg", "binary", SIZE) == ()


def test_the_size_must_be_the_images(tmp_path):
    MASKS["white.png"].save(tmp_path / "m.png")
    with pytest.raises(InputError, match=r"m\.png is 320 x 240 but its image is 240 x 320"):
        lesions_from_mask(tmp_path / "m.png", "binary", (240, 320))


def test_clinicdb_masks_agree_across_formats(real_data):
    native = real_data / "format-samples/clinicdb-tiff/Ground Truth/100.tif"
    size = read_image(native).stored_size_wh
    (first,) = lesions_from_mask(native, "binary", size)
    (second,) = lesions_from_mask(real_data / "CVC-ClinicDB/Ground Truth/100.png", "binary", size)
    assert first.box_xyxy == pytest.approx(second.box_xyxy, abs=1)


@pytest.mark.parametrize("kind", ["binary", "red-green"])
def test_an_empty_mask_has_no_lesion(kind, tmp_path):
    painted(0, 0, 0).save(tmp_path / "m.png")
    assert lesions_from_mask(tmp_path / "m.png", kind, SIZE) == ()
