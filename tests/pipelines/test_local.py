import json
import shutil
import sqlite3
from pathlib import Path

import cv2
import numpy as np
import psutil
import pytest

from polypflow.data.manifest import SPLITS, read_manifest
from polypflow.data.media.images import write_image
from polypflow.data.phantom.sets import write_stills
from polypflow.detection.preparation import read_plan
from polypflow.store.bundles import open_bundle
from support.commands import Shell, has_ended, wait_until
from support.demo import QUICK_OPTIONS, beyond_loopback

pytestmark = pytest.mark.slow


def test_the_demo_learns_and_its_first_model_is_champion(demo):
    summary = demo.summary
    assert (summary["model"], summary["champion"]) == ("detection:1", "detection:1")
    assert summary["metrics"]["map50"]["value"] > 0.6
    assert "frame_false_positive_rate" in summary["metrics"]
    for report in ("report", "validation_report"):
        assert "The data is phantom" in Path(summary[report]).read_text()


def test_the_demo_reaches_and_listens_on_nothing_beyond_loopback(demo):
    assert beyond_loopback(demo.trace) == []


def test_mlflow_has_the_run_and_the_champion_but_no_patient(demo):
    with sqlite3.connect(demo.shell.workspace / "mlflow.db") as database:
        dump = "\n".join(database.iterdump())
    assert "map50_95" in dump
    assert "champion" in dump
    bundle = b"".join(path.read_bytes() for path in Path(demo.summary["bundle"]).iterdir())
    assert "patient0" not in dump
    assert b"patient0" not in bundle


def test_no_patient_or_sequence_is_on_two_sides(demo):
    (path,) = demo.shell.workspace.glob("steps/negatives-*/manifest.parquet")
    samples = read_manifest(path)
    sides = [{s.patient for s in samples if s.split == split} for split in SPLITS]
    assert all(sides)
    assert sum(map(len, sides)) == len(set.union(*sides))


def test_an_unchanged_run_reuses_its_steps_and_registers_nothing_new(demo):
    again = demo.shell.json("demo", *QUICK_OPTIONS)
    assert again["reused"] == ["negatives", "augment", "train", "export", "evaluate"]
    assert (again["model"], again["promoted"]) == ("detection:1", False)


def test_real_data_is_refused_in_the_demos_workspace(demo):
    refusal = demo.shell.run("train", "detection", "--data", demo.images.parent, expect=2)
    assert "phantom and real ones never share" in refusal.stderr


@pytest.mark.lengthy
def test_an_edited_label_retrains_and_a_killed_run_resumes(demo, tmp_path):
    shell = demo.copy_to(tmp_path)
    (manifest,) = shell.workspace.glob("steps/negatives-*/manifest.parquet")
    name = next(s.name for s in read_manifest(manifest) if s.split == "train" and s.lesions)
    mask = (shell.workspace / "phantom/detection/polyps/masks" / Path(name).name).with_suffix(
        ".png"
    )
    write_image(mask, np.roll(cv2.imread(str(mask)), 4, axis=1))
    options = ["demo", *QUICK_OPTIONS]

    with shell.start(*options) as first:
        wait_until(lambda: _training_has_begun(shell, demo), "training on the edited label")
        processes = psutil.Process(first.pid).children(recursive=True)
        first.kill()
    wait_until(lambda: has_ended(processes), "Ray and the step to die with the command", 30)
    assert len(list(shell.workspace.glob("steps/augment-*"))) == 2

    often = ["training.checkpoint_seconds=1", "training.epochs=5", "training.workers=2"]
    with shell.start(*options, *(f"--set={one}" for one in often)) as second:
        wait_until(lambda: _checkpoints(shell), "a checkpoint")
        second.kill()
    assert shell.json("runs", "list")["runs"][-1]["status"] == "interrupted"
    assert [m["version"] for m in shell.json("models", "list")["models"]] == [1]

    resumed = shell.run("runs", "resume")
    assert "Resuming training from its checkpoint" in resumed.stderr
    assert "The gate has rejected it" in resumed.stdout
    assert "The champion is still detection:1" in resumed.stdout
    assert "polypflow models promote detection:2" in resumed.stdout


def _training_has_begun(shell, demo):
    earlier = {run.name for run in (demo.shell.workspace / "runs").iterdir()}
    logs = [
        log for log in shell.workspace.glob("runs/*/events.jsonl") if log.parent.name not in earlier
    ]
    return any('"Training"' in log.read_text() for log in logs)


def _checkpoints(shell):
    records = shell.workspace.glob("steps/checkpoints/*/checkpoint_manager_snapshot.json")
    return any("checkpoint_dir_name" in record.read_text() for record in records)


@pytest.mark.lengthy
def test_the_paper_recipe_from_s3_without_negatives(tmp_path, s3_bucket):
    from polypflow.store.artifacts import open_store

    request = write_stills(tmp_path / "phantom", patients=5)
    open_store(f"s3://{s3_bucket}/paper").upload(Path(request.data[0]), "data")
    shell = Shell(tmp_path / "workspace")
    small = [
        "model.weights=random",
        "image_size=64",
        "training.epochs=1",
        "augmentation.clahe=true",
    ]
    summary = shell.json(
        *("train", "detection", "--recipe", "paper", "--data", f"s3://{s3_bucket}/paper/data"),
        *(f"--set={one}" for one in small),
        POLYPFLOW_ARTIFACTS=f"s3://{s3_bucket}/paper/artifacts",
    )
    assert any("False alerts are unmeasured" in note for note in summary["notes"])
    assert "False alerts are unmeasured" in Path(summary["report"]).read_text()
    assert any("Split by image" in note for note in summary["notes"])
    assert open_bundle(Path(summary["bundle"])).description.recipe["loss"]["box"] == "m2iou"

    (manifest,) = shell.workspace.glob("steps/negatives-*/manifest.parquet")
    training = sum(sample.split == "train" for sample in read_manifest(manifest))
    (prepared,) = shell.workspace.glob("steps/augment-*")
    assert {tuple(row) for row in read_plan(prepared)} == set(np.ndindex(training, 10))


def spoil_image(data):
    next((data / "images").iterdir()).write_bytes(b"not a picture")


def move_box_outside(data):
    shutil.rmtree(data / "masks")
    label = {
        "width": 288,
        "height": 224,
        "bbox": [{"label": "polyp", "xmin": 9, "ymin": 9, "xmax": 900, "ymax": 99}],
    }
    labels = {image.stem: label for image in (data / "images").iterdir()}
    (data / "kavsir_bboxes.json").write_text(json.dumps(labels))


@pytest.mark.parametrize(
    ("spoil", "override", "cause"),
    [
        (shutil.rmtree, "image_size=64", "does not exist"),
        (spoil_image, "image_size=64", "patient00"),
        (move_box_outside, "image_size=64", "outside"),
        (None, "training.epocs=1", "Did you mean training.epochs?"),
        (None, "model.weights=/absent/yolov8n.pt", "--set model.weights=FILE"),
    ],
)
def test_bad_input_stops_before_training(tmp_path, spoil, override, cause):
    data = Path(write_stills(tmp_path / "phantom", patients=2).data[0])
    if spoil:
        spoil(data)
    shell = Shell(tmp_path / "workspace")
    options = ["--recipe", "demo", "--data", data, "--set", override]
    message = shell.run("train", "detection", *options, expect=2).stderr.partition("Error: ")[2]
    assert cause in message
    assert len(message.strip().splitlines()) <= 2
    assert not list(shell.workspace.glob("steps/*train*"))
    assert not list(shell.workspace.glob("artifacts/models"))
