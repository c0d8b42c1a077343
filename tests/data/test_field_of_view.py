import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polypflow.data.field_of_view import (
    crop_view,
    find_video_view,
    from_view,
    picture_view,
    to_view,
)
from polypflow.data.media.images import Picture, decode_image, read_image
from polypflow.data.media.masks import lesions_from_mask
from support.scenes import jpeg, screen, tissue

FIELD = pytest.approx((180, 10, 500, 290), abs=6)
COLOURS = {"white light": (190, 110, 90), "NBI": (90, 130, 120), "grey": (120, 120, 120)}


@pytest.mark.parametrize("light", COLOURS)
@pytest.mark.parametrize("border", [0, 16, 45])
def test_borders_text_and_insets_are_dropped(light, border):
    rgb = screen(tissue(0, colour=COLOURS[light]), border=border)
    for y in range(100, 180, 18):
        cv2.putText(rgb, "ID 0123456789", (12, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3)
    rgb[190:, :200] = (40, 180, 140)
    rgb[:70, 100:182] = tissue(1, (82, 70))
    content = jpeg(rgb)
    assert picture_view(decode_image(content, "a")) == FIELD
    assert picture_view(decode_image(content, "a", min_side=128)) == FIELD


@pytest.mark.parametrize(
    ("rows", "colour"), [(slice(None), (16, 7, 5)), (slice(0, 200), (0, 0, 0))]
)
def test_a_dark_lumen_at_the_edge_stays(rows, colour):
    field = tissue(0)
    lumen = np.zeros(field.shape[:2], np.uint8)
    cv2.circle(lumen, (0, 110), 110 if rows.stop else 200, 1, -1)
    field[rows][lumen[rows] == 1] = colour
    assert picture_view(Picture.whole(screen(field))) == FIELD


@pytest.mark.parametrize("lit", [0, 40])
def test_the_whole_picture_when_unsure(lit):
    rgb = np.zeros((300, 520, 3), np.uint8)
    rgb[100:200, 200 : 200 + lit] = 200
    assert picture_view(Picture.whole(rgb)) == (0, 0, 520, 300)


def test_frames_outvote_darkness_and_a_flash():
    lit = screen(tissue(0))
    half = lit.copy()
    half[:, :340] = 0
    frames = [lit * 0] * 6 + [half] * 3 + [lit] * 4 + [np.full_like(lit, 255)]
    assert find_video_view(frames) == FIELD


@given(
    origin=st.tuples(st.floats(0, 200), st.floats(0, 200)),
    extent=st.tuples(st.floats(100, 440), st.floats(100, 280)),
    place=st.tuples(st.floats(0.3, 0.7), st.floats(0.3, 0.7)),
    size=st.integers(32, 500),
    reduction=st.sampled_from([1, 2, 4]),
)
def test_boxes_follow_the_pixels_there_and_back(origin, extent, place, size, reduction):
    view = (*origin, *np.add(origin, extent))
    x, y = np.rint(origin + np.multiply(place, extent)).astype(int)
    box = np.array([[x - 12, y - 12, x + 12, y + 12]])
    rgb = np.zeros((480, 640, 3), np.uint8)
    rgb[y - 12 : y + 12, x - 12 : x + 12] = 255
    small = cv2.resize(rgb, None, fx=1 / reduction, fy=1 / reduction, interpolation=cv2.INTER_AREA)
    crop = crop_view(Picture(small, 640, 480), view, size)
    moments = cv2.moments(crop[..., 0])
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"] + 0.5
    moved = to_view(box, view, size)
    assert crop.shape == (size, size, 3)
    assert centre == pytest.approx(moved.reshape(2, 2).mean(0), abs=0.25)
    assert from_view(moved, view, size) == pytest.approx(box)


def test_no_boxes_map_to_no_boxes():
    assert to_view(np.zeros((0, 4)), (1, 2, 30, 40), 8).shape == (0, 4)


def test_shrinking_does_not_alias():
    stripes = np.zeros((900, 900, 3), np.uint8)
    stripes[:, ::2] = 255
    assert crop_view(Picture.whole(stripes), (0, 0, 900, 900), 128).std() < 1


def test_real_side_panels_go_and_real_polyps_stay(real_data):
    first = min((real_data / "PolypGen/sequenceData/negativeOnly/seq1_neg").glob("*.jpg"))
    negative = read_image(first)
    assert picture_view(negative)[0] > 0.2 * negative.width
    for path in sorted(real_data.glob("PolypGen/data_C*/images_C*/*.jpg"))[::8]:
        picture = read_image(path, 128)
        mask = (
            path.parents[1] / path.parent.name.replace("images", "masks") / f"{path.stem}_mask.jpg"
        )
        view = np.reshape(picture_view(picture), (2, 2))
        for lesion in lesions_from_mask(mask, "binary", (picture.width, picture.height)):
            box = np.reshape(lesion.box_xyxy, (2, 2))
            assert box.clip(*view) == pytest.approx(box, abs=5), path
