import contextlib
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from polypflow.evaluation.intervals import at_least_wilson, bootstrap
from polypflow.evaluation.matching import Matches, Scored
from polypflow.store.bundles import Estimate


def random_images(seed, count=12):
    random = np.random.default_rng(seed)
    images = []
    for index in range(count):
        corners = random.uniform(0, 60, (random.integers(index == 0, 4), 2))
        true = np.hstack([corners, corners + random.uniform(20, 50, corners.shape)])
        near = np.repeat(true, 3, axis=0)
        near = (near + random.uniform(-7, 7, near.shape))[random.random(len(near)) < 0.7]
        boxes = random.permutation(np.vstack([near, [[5, 5, 30, 40]]]))
        images.append(Scored(true, boxes, np.sort(random.random(len(boxes)))[::-1], 1e4))
    return images


def pycocotools_map(images):
    def record(image_id, box):
        size = box[2:] - box[:2]
        return {
            "image_id": image_id,
            "category_id": 1,
            "bbox": [*box[:2], *size],
            "area": size.prod(),
        }

    true = [record(i, box) for i, image in enumerate(images) for box in image.true_xyxy]
    found = [
        record(i, box) | {"score": score}
        for i, image in enumerate(images)
        for box, score in zip(image.boxes_xyxy, image.scores, strict=True)
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {
            "images": [{"id": i} for i in range(len(images))],
            "categories": [{"id": 1}],
            "annotations": [one | {"id": i + 1, "iscrowd": 0} for i, one in enumerate(true)],
        }
        truth.createIndex()
        judge = COCOeval(truth, truth.loadRes(found), "bbox")
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    return {"map50_95": judge.stats[0], "map50": judge.stats[1]}


@given(st.integers(0, 10**6))
def test_map_equals_pycocotools(seed):
    images = random_images(seed)
    assert Matches.of(images).average_precision() == pytest.approx(
        pycocotools_map(images), abs=1e-9
    )


def test_a_weight_is_the_same_as_repeating_the_image():
    images, weights = random_images(1), np.arange(12) % 3
    repeated = Matches.of(
        [image for image, n in zip(images, weights, strict=True) for _ in range(n)]
    )
    weighted = Matches.of(images)
    assert weighted.average_precision(weights) == pytest.approx(repeated.average_precision())
    assert weighted.at_threshold(0.4, weights) == pytest.approx(repeated.at_threshold(0.4))


SMALL, LARGE, ELSEWHERE = [0, 0, 10, 10], [40, 40, 100, 100], [20, 0, 30, 10]
HAND = [
    Scored(
        np.array([SMALL, LARGE]),
        np.array([LARGE, LARGE, ELSEWHERE]),
        np.array([0.9, 0.8, 0.2]),
        1e4,
    )
]


def test_a_second_box_on_one_polyp_is_false():
    assert Matches.of(HAND).at_threshold(0.5) == {"precision": 0.5, "recall": 0.5, "f1": 0.5}


def test_size_groups_count_only_their_own_polyps():
    assert Matches.of(HAND, (0, 0.05)).at_threshold(0.1)["recall"] == 0
    assert Matches.of(HAND, (0.15, np.inf)).average_precision()["map50"] == 1
    assert np.isnan(Matches.of(HAND, (0.05, 0.15)).average_precision()["map50"])


def test_frames_of_one_patient_do_not_narrow_an_interval():
    hits = np.repeat(np.arange(10) % 2, 50)

    def width(groups):
        mean = bootstrap(lambda weights: {"mean": weights @ hits / weights.sum()}, groups)["mean"]
        return mean.high - mean.low

    assert width(np.arange(500)) == pytest.approx(2 * 1.96 * 0.5 / 500**0.5, rel=0.15)
    assert width(np.arange(500) // 50) == pytest.approx(0.6, abs=0.05)
    assert width(np.zeros(500)) == 1


def test_no_event_in_twenty_is_not_certainty():
    assert at_least_wilson(Estimate(value=0, low=0, high=0), 20).high == pytest.approx(
        0.161, abs=1e-3
    )
