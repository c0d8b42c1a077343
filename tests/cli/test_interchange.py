import json
from pathlib import Path

import numpy as np
import openvino
import pytest
import torch
from safetensors.torch import load_file
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

from polypflow.data.manifest import read_manifest
from polypflow.detection.export import export
from polypflow.detection.importing import import_weights
from polypflow.detection.predictor import Predictor
from polypflow.detection.recipe import Recipe
from polypflow.errors import InputError
from polypflow.evaluation.boxes import box_iou
from polypflow.recipes import with_values
from polypflow.runtime.export import Trained
from polypflow.runtime.interchange import FORMATS, write_interchange
from polypflow.store.bundles import WEIGHTS_FILE, open_bundle
from support.commands import Shell

pytestmark = pytest.mark.slow


def save_checkpoint(network, path, size):
    torch.save({"model": network.half(), "train_args": {"imgsz": size}}, path)
    return path


def test_an_imported_model_answers_as_it_does_in_ultralytics(demo, tmp_path):
    network = DetectionModel("yolov8n.yaml", nc=1, verbose=False)
    ours = load_file(Path(demo.summary["bundle"], WEIGHTS_FILE))
    network.load_state_dict({key.removeprefix("network."): value for key, value in ours.items()})
    file, shell = save_checkpoint(network, tmp_path / "Nordmann.pt", 128), Shell(tmp_path / "w")
    assert "Unpickling" in shell.run("models", "import", file, "--threshold", 0.1).stderr
    assert not any(b"Nordmann" in f.read_bytes() for f in shell.workspace.glob("artifacts/**/*.*"))

    peer, overlaps = YOLO(file), []
    for result in shell.json("predict", "detection:1", *sorted(demo.images.iterdir())[:30])[
        "results"
    ]:
        theirs = peer.predict(result["file"], imgsz=128, conf=0.3, rect=False, verbose=False)[
            0
        ].boxes
        if len(theirs):
            best = result["detections"][0]
            assert best["score"] == pytest.approx(theirs.conf[0].item(), abs=0.08)
            overlaps.append(box_iou(np.array([best["box"]]), theirs.xyxy.numpy()).max())
    assert len(overlaps) >= 5
    assert np.median(overlaps) > 0.85


@pytest.mark.parametrize("name", ["yolo26n.yaml", "yolo11n-seg.yaml"])
def test_other_heads_and_several_classes(name, tmp_path, workspace):
    network = DetectionModel(name, nc=2, verbose=False)
    network.names = {0: "snare", 1: "adenoma"}
    file = save_checkpoint(network, tmp_path / "best.pt", 64)
    (folder := tmp_path / "bundle").mkdir()
    with pytest.raises(InputError, match=r"--class.*snare, adenoma"):
        import_weights(file, folder, workspace, [], 0.25, None)
    import_weights(file, folder, workspace, ["adenoma"], 0.25, None)
    predictor = Predictor(open_bundle(folder))
    logits = predictor._engine(np.zeros((64, 64, 3), np.uint8))
    assert logits.shape == (1 + 4 * network.model[-1].reg_max, 84)


def test_a_file_that_is_no_checkpoint_is_refused(tmp_path, workspace):
    (tmp_path / "a.pt").write_text("weights")
    with pytest.raises(InputError, match=r"not a \.pt checkpoint"):
        import_weights(tmp_path / "a.pt", tmp_path, workspace, [], 0.25, None)


@pytest.mark.parametrize("task", ["detection", "risk", "localization"])
def test_onnx_and_openvino_exports_agree(all_tasks, tmp_path, task):
    shell, folder = all_tasks[0], tmp_path / "exported"
    if task == "detection":
        shell.run("models", "export", task, "--output", folder)
    else:
        folder.mkdir()
        write_interchange(open_bundle(Path(all_tasks[1][task]["bundle"])), FORMATS, folder)
    random, facts = np.random.default_rng(0), json.loads((folder / "model.json").read_text())
    inputs = [
        random.integers(2 if at else 255, size=one["shape"]).astype(one["type"])
        for at, one in enumerate(facts["inputs"])
    ]
    exact = {"INFERENCE_PRECISION_HINT": "f32"}
    onnx, graph = (
        openvino.compile_model(folder / name, "CPU", exact)(inputs)[0]
        for name in ("model.onnx", "model.xml")
    )
    assert np.allclose(onnx, graph, atol=0.01)
    assert b"site-packages" not in (folder / "model.onnx").read_bytes()
    card = (folder / "card.md").read_text()
    assert all(
        part in card for part in ("Own data", "Known limits", "The data is phantom", "code: `")
    )
    assert "patient0" not in card
    assert "work space" not in card


def test_the_best_size_is_served_and_int8_is_kept_when_accuracy_holds(demo, tmp_path):
    steps, bundle = demo.shell.workspace / "steps", open_bundle(Path(demo.summary["bundle"]))
    manifest, prepared = (
        min(steps.glob(pattern), key=lambda path: path.stat().st_mtime)
        for pattern in ("negatives-*/*.parquet", "augment-*")
    )
    trained = Trained(bundle.folder / WEIGHTS_FILE, read_manifest(manifest), prepared, tmp_path)
    changes = {"export.int8": True, "export.max_int8_loss": 0.1}
    changes["export.size_fractions"] = [1, 2]
    recipe = with_values(Recipe(**bundle.description.recipe), changes)
    description = export(recipe, trained, tmp_path)
    assert description.preprocessing["image_size"] == 96, "It never saw polyps twice as large."
    choice = description.int8
    assert choice.kept
    assert choice.int8_score != choice.float_score
    assert (tmp_path / "graph.bin").stat().st_size < (
        bundle.folder / "graph.bin"
    ).stat().st_size / 2
