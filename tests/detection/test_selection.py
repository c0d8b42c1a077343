from pathlib import Path

import numpy as np
import pytest

from polypflow.data.manifest import SPLITS
from polypflow.data.media.writing import video_writer
from polypflow.data.phantom.drawing import Polyp, draw_frame
from polypflow.data.phantom.sets import write_stills
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import take_snapshot
from polypflow.data.splits.assignment import assign_splits
from polypflow.detection.recipe import Recipe
from polypflow.detection.selection import select

LOOK_ALIKE_SECONDS = {3, 11}


@pytest.fixture
def samples(tmp_path, workspace):
    """Stills, and three videos given as polyp-free. Two seconds of each would fool anyone."""
    random = np.random.default_rng(0)
    for number in range(3):
        with video_writer(tmp_path / f"clean/{number}.mp4") as add_frame:
            for second in range(16):
                polyps = [Polyp.random(random)] if second in LOOK_ALIKE_SECONDS else []
                add_frame(draw_frame(polyps, random)[0], second)
    request = DataRequest(
        data=write_stills(tmp_path / "p", patients=4).data, negatives=[str(tmp_path / "clean")]
    )
    return assign_splits(take_snapshot(request, workspace).samples, workspace)[0]


def negatives_of(chosen, split):
    return [sample for sample in chosen if sample.split == split and sample.presence == "none"]


def test_videos_serve_as_negatives_and_the_ratio_bears_on_training_alone(samples, workspace):
    few, many = (select(samples, Recipe(negatives={"ratio": r}), workspace) for r in (0.25, 1))
    positives = sum(sample.split == "train" and bool(sample.lesions) for sample in few)
    assert len(negatives_of(few, "train")) == round(positives / 4)
    assert len(negatives_of(many, "train")) == positives
    assert negatives_of(few, "test") == negatives_of(many, "test")
    assert [len({one.file for one in negatives_of(many, split)}) for split in SPLITS] == [1, 1, 1]


@pytest.mark.slow
def test_a_model_picks_the_frames_that_fool_it(samples, workspace, demo):
    recipe = Recipe(negatives={"ratio": 0.25, "mine_with": str(Path(demo.summary["bundle"]))})
    assert {
        one.time_s for one in negatives_of(select(samples, recipe, workspace), "train")
    } == LOOK_ALIKE_SECONDS
