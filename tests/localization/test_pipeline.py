import csv
import json
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from pycocotools import mask as coco_mask
from safetensors.torch import save_file

from polypflow.data.manifest import Lesion
from polypflow.data.phantom.sets import write_procedures, write_stills
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import take_snapshot
from polypflow.data.splits.assignment import assign_splits
from polypflow.evaluation.boxes import box_iou
from polypflow.localization.evaluation import evaluate
from polypflow.localization.export import export
from polypflow.localization.preparation import prepare
from polypflow.localization.selection import select
from polypflow.localization.task import Task
from polypflow.pipelines.catalog import find_recipe
from polypflow.runtime.export import Trained
from polypflow.store.bundles import HISTORY_FILE, Bundle
from polypflow.training.loop import Loop

pytestmark = pytest.mark.slow


def trained(samples, recipe, workspace, folder):
    frames = select(samples, recipe, workspace)
    prepare(frames, recipe, folder, workspace.cache)
    torch.manual_seed(0)
    return frames, Loop(Task(recipe, folder, None), recipe.training).run()


def test_scrambling_every_box_and_mask_changes_no_weight(workspace, tmp_path):
    recipe = find_recipe("localization", "demo", ["image_size=56", "training.epochs=1"])
    request = write_stills(tmp_path / "phantom", patients=8)
    samples, _ = assign_splits(take_snapshot(request, workspace).samples, workspace)
    elsewhere = (Lesion((1, 1, 30, 30), (1, 1, 30, 1, 30, 30)),)
    scrambled = [replace(one, lesions=elsewhere) if one.lesions else one for one in samples]
    flipped = [replace(one, presence="none" if one.lesions else "polyp") for one in samples]
    first, second, third = (
        trained(version, recipe, workspace, tmp_path / str(number))[1].best_weights["hidden.weight"]
        for number, version in enumerate((samples, scrambled, flipped))
    )
    assert torch.equal(first, second)
    assert not torch.equal(first, third)


def test_the_paper_recipe_runs_through_with_real_sam_and_reports_its_methods(workspace, tmp_path):
    small = ["image_size=64", "model.weights=random", "training.epochs=2", "training.batch_size=2"]
    sam = ["segmenter.weights=facebook/sam2.1-hiera-tiny", "segmenter.image_size=128"]
    recipe = find_recipe("localization", "paper", [*small, *sam])
    request = write_procedures(tmp_path / "phantom", patients=6, frames=4, polyp_share=1)
    request = DataRequest(data=(*request.data, str(tmp_path / "phantom/boxes")))
    samples, _ = assign_splits(take_snapshot(request, workspace).samples, workspace)
    frames, state = trained(samples, recipe, workspace, tmp_path)
    save_file(state.best_weights, tmp_path / "trained")
    (tmp_path / HISTORY_FILE).write_text(json.dumps(state.position.history))
    bundle = Bundle(
        tmp_path,
        export(recipe, Trained(tmp_path / "trained", frames, tmp_path, tmp_path), tmp_path),
    )

    test = [frame for frame in frames if frame.split == "test"]
    evaluated = evaluate(bundle, test, workspace.cache)
    outcome = evaluated.outcome
    evaluated.write(tmp_path / "report.html")
    assert outcome.counts == {"frames with boxes": 4, "polyp-free frames": 4, "clips": 2}
    methods = {f"corloc50_{name}" for name in ("centre_box", "map_only", "one_view", "five_views")}
    assert methods <= set(outcome.metrics)
    assert "Five views (in use)" in (tmp_path / "report.html").read_text()


def test_video_labels_alone_teach_it_where_the_polyp_is(all_tasks, tmp_path):
    shell, summary = all_tasks[0], all_tasks[1]["localization"]
    assert summary["metrics"]["roc_auc_by_video"]["value"] > 0.9
    assert "tool or dye" in Path(summary["report"]).read_text()

    phantom = shell.workspace / "phantom/localization"
    videos = sorted(phantom.glob("videos/polyp/*.mp4"))[:6]
    hits, false_masks = [], []
    for result in shell.json("predict", "localization", *videos, "--output", tmp_path)["results"]:
        truth = json.loads((phantom / f"boxes/{Path(result['file']).stem}.json").read_text())
        for frame, boxes in zip(result["frames"], truth["frames"], strict=True):
            if not boxes:
                false_masks.append(frame["mask"] is not None)
            elif frame["box"]:
                hits.append(
                    box_iou(np.array([frame["box"]]), np.array([boxes[0]["bbox"]])).item() > 0.3
                )
                x, y, width, height = coco_mask.toBbox(frame["mask"])
                assert [x, y, x + width, y + height] == pytest.approx(frame["box"], abs=2.5)
            else:
                hits.append(False)
        with av.open(result["overlay"]) as overlay:
            assert [one.time for one in overlay.decode(video=0)] == pytest.approx(
                np.arange(24) / 25
            )
    assert np.mean(hits) > 0.5
    assert np.mean(false_masks) < 0.15


@pytest.mark.lengthy
def test_labels_train_a_detector_and_never_test_one(all_tasks, tmp_path):
    shell, output = all_tasks[0], tmp_path / "labels"
    data = [shell.workspace / "phantom/localization/videos", "--patient-pattern", r"(patient\d+)"]
    written = shell.json("label", *data, "--per-video", 6, "--output", output)
    assert written["kept_for_test"] > 0
    with (output / "review.csv").open(encoding="utf-8-sig") as file:
        certainties = [float(row["certainty"]) for row in csv.DictReader(file)]
    assert certainties == sorted(certainties)
    assert "exists already" in shell.run("label", *data, "--output", output, expect=2).stderr

    detector = replace(shell, workspace=tmp_path / "workspace")
    checked = detector.json("validate", output)
    assert (checked["images"], checked["boxes"]) == (written["images"], written["boxes"])
    assert {"COCO", "YOLO"} <= {word for name in checked["layouts"] for word in name.split()}
    quick = ["--recipe", "demo", "--minutes", 0.05, "--set", "image_size=64"]
    summary = detector.json("train", "detection", "--data", output, *quick)
    assert summary["metrics"] == {}
    assert any("Accuracy is unmeasured" in note for note in summary["notes"])
