import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polypflow.data.manifest import Lesion
from polypflow.data.outlines import outline_of, visible_boxes
from polypflow.data.overlays import draw_overlay
from polypflow.detection.augmentation import VIEW_COUNT, Augmenter, Example, equalise
from polypflow.detection.mixing import mosaic, transplant
from polypflow.detection.recipe import Augmentation

SIZE = 160
SEEDS = st.integers(0, 2**31 - 1)


def white_polyp(seed):
    """The picture is its own mask, so it shows where any transform really put the polyp."""
    random = np.random.default_rng(seed)
    centre, radii = random.uniform(60, 100, 2), random.uniform(12, 30, 2)
    outline = cv2.ellipse2Poly(
        centre.astype(int).tolist(),
        radii.astype(int).tolist(),
        int(random.integers(180)),
        0,
        360,
        15,
    )
    rgb = cv2.fillPoly(np.zeros((SIZE, SIZE, 3), np.uint8), [outline], (255, 255, 255))
    return Example(rgb, [outline.astype(np.float32) + 0.5])


def box_of_white(rgb):
    x, y, width, height = cv2.boundingRect((rgb[..., 0] > 127).astype(np.uint8))
    return [x, y, x + width, y + height]


@pytest.mark.parametrize("view", range(VIEW_COUNT))
def test_each_views_box_is_that_of_its_mask(view):
    augmenter = Augmenter(Augmentation(), SIZE)
    for seed in range(8):
        example = augmenter.view(white_polyp(seed), view)
        (box,) = visible_boxes(example.outlines, SIZE)
        assert box == pytest.approx(box_of_white(example.rgb), abs=1.6)


def test_the_ten_views_differ_and_the_first_is_the_original():
    original, augmenter = white_polyp(1), Augmenter(Augmentation(), SIZE)
    views = [augmenter.view(original, view).rgb.tobytes() for view in range(VIEW_COUNT)]
    assert len(set(views)) == 10
    assert views[0] == original.rgb.tobytes()


@given(SEEDS)
def test_random_geometry_keeps_the_box_on_the_polyp(seed):
    config = Augmentation(
        flips=True, rotate_probability=0.7, zoom_min=0.7, zoom_max=1.3, shift_fraction=0.2
    )
    augmenter = Augmenter(config, SIZE)
    augmenter.seed(seed)
    example = augmenter.vary(white_polyp(seed))
    (box,) = visible_boxes(example.outlines, SIZE)
    assert box == pytest.approx(box_of_white(example.rgb), abs=2.5)


def test_a_bare_box_turns_as_its_inscribed_ellipse():
    example = Example(np.zeros((SIZE, SIZE, 3), np.uint8), [outline_of(Lesion((60, 60, 100, 100)))])
    augmenter = Augmenter(Augmentation(), SIZE)
    for view in (0, 4):
        (box,) = visible_boxes(augmenter.view(example, view).outlines, SIZE)
        assert box == pytest.approx([60, 60, 100, 100], abs=0.1)


def test_a_scrap_of_a_polyp_has_no_box():
    half, scrap = (outline_of(Lesion((x, 10, x + 40, 50))) for x in (-20, -37))
    assert visible_boxes([half, scrap], SIZE) == pytest.approx(
        np.array([[0, 10, 20, 50]]), abs=0.01
    )


def test_a_mosaic_has_each_tiles_box_in_its_place():
    tiles = [white_polyp(seed) for seed in range(4)]
    tiled = mosaic(tiles)
    last = visible_boxes(tiled.outlines, 2 * SIZE)[3]
    assert last - SIZE == pytest.approx(box_of_white(tiled.rgb[SIZE:, SIZE:]), abs=1)


@given(SEEDS)
def test_a_transplanted_polyp_lies_in_its_box(seed):
    donor = white_polyp(seed)
    donor = Example(np.maximum(donor.rgb, 60), donor.outlines)
    host = Example(np.full((SIZE, SIZE, 3), 100, np.uint8), [])
    result = transplant(donor, host, np.random.default_rng(seed))
    (box,) = visible_boxes(result.outlines, SIZE)
    assert box == pytest.approx(box_of_white(result.rgb), abs=3)


@given(SEEDS)
def test_overlays_spare_polyps(seed):
    rgb = np.full((SIZE, SIZE, 3), 128, np.uint8)
    draw_overlay(rgb, np.array([[30, 40, 90, 100]]), np.random.default_rng(seed))
    assert (rgb[40:100, 30:90] == 128).all()


def test_clahe_raises_contrast():
    dull = np.random.default_rng(0).integers(110, 130, (SIZE, SIZE, 1), np.uint8).repeat(3, axis=2)
    assert equalise(dull).std() > 1.5 * dull.std()
