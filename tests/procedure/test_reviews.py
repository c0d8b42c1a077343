from dataclasses import replace

import pytest
import torch

from polypflow.data.request import DataRequest
from polypflow.data.snapshot import take_snapshot
from polypflow.data.splits.assignment import assign_splits
from polypflow.detection.decoding import anchor_grid
from polypflow.detection.preparation import prepare
from polypflow.detection.recipe import Recipe
from polypflow.detection.task import Task
from polypflow.procedure.reviews import decisions_on, withdraw_review
from polypflow.recipes import with_values
from polypflow.training.job import Draw
from support.reviews import review


def samples_of(workspace):
    snapshot = take_snapshot(DataRequest(data=(workspace.reviews,)), workspace)
    snapshot.raise_errors()
    return snapshot.samples


def test_a_verdict_can_be_changed_and_withdrawn(workspace):
    review(workspace, 1, "confirmed")
    store = review(workspace, 1, "rejected")
    assert decisions_on(store, "procedure1") == {1: "rejected"}
    withdraw_review(store, "procedure1", 1)
    assert list(store.list()) == []


def test_verdicts_are_never_test_data(workspace):
    for number in range(12):
        review(workspace, number, ("confirmed", "rejected")[number % 2], f"patient{number}")
    samples = samples_of(workspace)
    assert {(one.presence, one.reviewed_xyxy) for one in samples} == {
        ("polyp", (20, 20, 112, 112)),
        ("unknown", (20, 20, 112, 112)),
    }
    tested = replace(samples[0], model_labelled=False, reviewed_xyxy=None, split="test", name="own")
    kept, _ = assign_splits([tested, *samples], workspace)
    assert [one.split for one in kept] == ["test"] + ["train"] * 11


@pytest.mark.parametrize("decision", ["rejected", "confirmed"])
def test_only_the_judged_box_teaches(workspace, tmp_path, decision):
    review(workspace, 1, decision)
    (sample,) = samples_of(workspace)
    changes = {"image_size": 128, "model.family": "yolov8", "augmentation.mosaic_probability": 1}
    recipe = with_values(Recipe(), changes)
    prepare([replace(sample, split=one) for one in ("train", "val")], recipe, tmp_path, tmp_path)
    task, (centres, _) = Task(recipe, tmp_path, None), anchor_grid(128)
    logits = torch.zeros(1, 65, len(centres), requires_grad=True)
    task.loss(lambda images: logits, task[Draw([0], 0, 0)]).backward()
    pushed = centres[logits.grad[0, 0] != 0]
    assert len(pushed) > 30
    assert 10 < pushed.min() < pushed.max() <= 66
    assert logits.grad[0, 1:].any() == (decision == "confirmed")
