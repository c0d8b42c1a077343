from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from polypflow.data.manifest import read_manifest, write_manifest
from polypflow.data.media.images import write_image
from polypflow.data.pathology import with_histology
from polypflow.data.phantom.drawing import Polyp, draw_frame
from polypflow.data.phantom.sets import write_lesions
from polypflow.data.snapshot import take_snapshot
from polypflow.evaluation.classification import roc_auc
from polypflow.pipelines.catalog import find_recipe
from polypflow.risk.comparison import Trial, make_folds, run_trial
from polypflow.risk.preparation import Prepared, prepare
from polypflow.workspace import Workspace

pytestmark = pytest.mark.slow


def test_the_default_recipe_learns_and_shuffled_labels_give_chance(tmp_path):
    overrides = [
        "training.epochs=10",
        "image_size=84",
        "captures.loose_copies=0",
        "cross_validation.folds=3",
    ]
    recipe, workspace = find_recipe("risk", "default", overrides), Workspace.at(tmp_path)
    request = write_lesions(tmp_path / "phantom")
    samples = with_histology(take_snapshot(request, workspace), request, workspace).samples
    prepare(samples, recipe, tmp_path, workspace.cache)

    def cross_validated():
        data = Prepared(tmp_path)
        patients = np.array([capture.sample.patient for capture in data.captures])
        probabilities = np.full(len(patients), np.nan)
        for fold in make_folds(data, recipe):
            sides = [set(patients[rows]) for rows in (fold.training, fold.validation, fold.test)]
            assert sum(map(len, sides)) == len(set(patients))
            result = run_trial(Trial("", recipe, tmp_path, fold))
            probabilities[fold.test] = [call.probability for call in result.calls]
        return roc_auc(data.labels, probabilities)

    assert cross_validated() > 0.95
    samples = read_manifest(tmp_path / "manifest.parquet")
    order = np.random.default_rng(0).permutation(len(samples))
    shuffled = [
        replace(s, lesions=samples[other].lesions) for s, other in zip(samples, order, strict=True)
    ]
    write_manifest(shuffled, tmp_path / "manifest.parquet")
    assert cross_validated() == pytest.approx(0.5, abs=0.1)


def test_the_pipeline_reports_by_patient_and_compares_on_ray(all_tasks):
    summary = all_tasks[1]["risk"]
    assert summary["champion"] == "risk:1"
    assert summary["metrics"]["roc_auc"]["value"] > 0.9
    assert {"sensitivity_by_patient", "npv_by_lesion", "f1_light_nbi"} <= set(summary["metrics"])
    arms = summary["cross_validation"]["arms"]
    assert arms["This recipe"]["metrics"]["roc_auc_by_patient"]["value"] > 0.85
    assert arms["Blind"]["metrics"]["roc_auc"]["value"] < 0.7
    assert "Run time" in Path(summary["cross_validation"]["report"]).read_text()


def test_predict_doubts_what_it_cannot_see_and_says_when_there_is_no_lesion(all_tasks, tmp_path):
    shell, random = all_tasks[0], np.random.default_rng(3)
    adenoma, harmless = (
        draw_frame([Polyp(np.array([112.0, 112]), np.array([30.0, 30]), 0, ridged)], random)[0]
        for ridged in (True, False)
    )
    pictures = [
        adenoma,
        harmless // 6,
        cv2.GaussianBlur(harmless, (0, 0), 4),
        np.zeros_like(harmless),
    ]
    files = [tmp_path / f"{number}.jpg" for number in range(4)]
    for file, picture in zip(files, pictures, strict=True):
        write_image(file, picture)

    options = [*["--box=138,82,198,142"] * 3, "--output", tmp_path / "maps"]
    answer = shell.json("predict", "risk", *files[:3], *options)
    assert answer["captures"][0]["probability"] > 0.5
    assert [capture["doubt"] for capture in answer["captures"][1:]] == ["too dark", "too blurred"]
    assert answer["verdict"] != "benign"
    assert all(Path(capture["heat_map"]).is_file() for capture in answer["captures"])
    assert "Patient: no lesion found" in shell.run("predict", "risk", files[3]).stdout
