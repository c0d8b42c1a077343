import numpy as np
import pytest
import true_colon

from polypflow.data.manifest import Lesion, Sample
from polypflow.procedure.metrics import Shown, Tally, Truth, estimates, figures
from polypflow.procedure.recordings import LesionNamer

HERE, THERE = [10, 10, 50, 50], [200, 200, 240, 240]


def boxes(rows):
    return np.reshape(rows, (-1, 4)).astype(float)


def test_a_worked_example():
    truths = [Truth(s, ["a"] * (2 <= s < 6), boxes([HERE] * (2 <= s < 6))) for s in range(10)]
    shown = [Shown([], boxes([]))] * 10
    shown[0] = shown[1] = Shown([1], boxes([THERE]))
    shown[4] = shown[5] = shown[6] = Shown([2], boxes([HERE]))
    tally = Tally.of(truths, shown, minutes=0.5)
    assert figures([tally]) == {
        "lesion_sensitivity": 1,
        "first_detection_s": 2,
        "false_alerts_per_minute": 2,
        "frame_sensitivity": 0.5,
        "frame_specificity": 0.5,
    }


def test_a_quiet_minute_does_not_prove_a_rate_of_zero():
    quiet = Tally(minutes=0.5, lesions=0, delays_s=[], false_alerts=0, frames=(0, 0, 750, 750))
    rate = estimates([quiet, quiet], ["a", "b"])["false_alerts_per_minute"]
    assert (rate.value, rate.high) == (0, pytest.approx(3.69, abs=0.01))


@pytest.mark.parametrize("seed", range(3))
def test_the_figures_equal_true_colons(seed):
    random, truths, shown = np.random.default_rng(seed), [], []
    coco = {"images": [], "annotations": [], "categories": [{"id": 0, "name": "lesion"}]}
    predictions = []
    for index in range(300):
        name, lesions = f"001-001_{index}", [f"001-001_{index // 50}"] * (index % 50 >= 30)
        corners = random.uniform(0, 200, (random.integers(2), 2))
        truths.append(Truth(index / 30, lesions, boxes([HERE] * len(lesions))))
        shown.append(Shown([index] * len(corners), np.hstack([corners, corners + 40])))
        coco["images"].append({"id": name, "file_name": f"{name}.jpg", "width": 240, "height": 240})
        common = {"image_id": name, "category_id": 0}
        for lesion in lesions:
            label = {"id": index, "bbox": [10, 10, 40, 40], "area": 1600, "unique_id": lesion}
            coco["annotations"].append(common | label)
        predictions += [common | {"bbox": [*xy, 40, 40], "score": 0.9} for xy in corners.tolist()]

    theirs = true_colon.evaluate(
        coco, predictions, dataset="realcolon", tiers=frozenset({"frame", "lesion"})
    )
    tally = Tally.of(truths, shown, 1)
    ours, summary = figures([tally]), theirs.lesion.summary
    assert ours["frame_sensitivity"] == pytest.approx(theirs.frame.tpr)
    assert ours["frame_specificity"] == pytest.approx(1 - theirs.frame.fpr)
    assert ours["lesion_sensitivity"] == pytest.approx(summary.detected_any / summary.n_lesions)
    assert np.mean(tally.delays_s) == pytest.approx(summary.mean_latency_seconds)


def test_boxes_without_ids_are_joined_into_lesions():
    def frame(*rows):
        where = {"source": "", "name": "", "file": "", "content_hash": "", "presence": "polyp"}
        size = {"width": 300, "height": 300, "view_xyxy": (0, 0, 300, 300)}
        return Sample(**where, **size, lesions=tuple(Lesion(tuple(row)) for row in rows))

    namer = LesionNamer()
    here, there = namer.truth_of(0, frame(HERE, THERE)).lesions
    assert namer.truth_of(1, frame(np.add(THERE, 9), np.add(HERE, 9))).lesions == [there, here]
    assert namer.truth_of(9, frame(HERE)).lesions[0] not in (here, there)
