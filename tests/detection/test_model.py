import pickle

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from ultralytics.nn.tasks import DetectionModel

from polypflow.detection import weights as weights_module
from polypflow.detection.decoding import BINS, anchor_grid, decode
from polypflow.detection.model import build_model
from polypflow.detection.recipe import Recipe
from polypflow.detection.weights import fetch_weights
from polypflow.errors import InputError
from polypflow.pipelines.catalog import find_recipe


@pytest.mark.parametrize("size", "nsml")
@pytest.mark.parametrize("family", ["yolov8", "yolov12"])
def test_yolo_networks_are_ultralytics_own(family, size, tmp_path, monkeypatch):
    recipe = Recipe(model={"family": family, "size": size})
    (tmp_path / f"{recipe.model.yolo_name}.yaml").write_text("image_size: 64")  # A user's recipe.
    monkeypatch.chdir(tmp_path)
    model = build_model(recipe).eval()
    assert model.network.yaml["scale"] == size
    assert ("A2C2f" in str(model)) == (family == "yolov12")
    with torch.no_grad():
        logits = model(torch.zeros(1, 64, 64, 3, dtype=torch.uint8))
    assert logits.shape == (1, 1 + 4 * BINS, len(anchor_grid(64)[0]))


@pytest.fixture(scope="module")
def coco_checkpoint(tmp_path_factory):
    """Laid out as Ultralytics' release files are: the pickled network, in half precision."""
    network = DetectionModel("yolov8n.yaml", nc=80, verbose=False).half()
    path = tmp_path_factory.mktemp("release") / "yolov8n.pt"
    torch.save({"model": network, "ema": None, "epoch": -1, "train_args": {}}, path)
    return path, network.float().state_dict()


def test_coco_weights_fill_all_but_the_class_branch(coco_checkpoint, tmp_path, monkeypatch):
    path, theirs = coco_checkpoint
    monkeypatch.setattr(weights_module, "COCO_RELEASE", str(path.parent))
    recipe = Recipe(model={"family": "yolov8", "weights": "pretrained"})
    ours = build_model(recipe, fetch_weights(recipe, tmp_path)).network.state_dict()
    assert all(torch.equal(ours[key], theirs[key]) for key in ours if ".22.cv3." not in key)


def test_weights_of_another_network_are_refused(coco_checkpoint):
    with pytest.raises(InputError, match="does not hold a yolov8s"):
        build_model(Recipe(model={"family": "yolov8", "size": "s"}), coco_checkpoint[0])


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    (tmp_path / "odd.pt").write_bytes(pickle.dumps({"model": Payload()}, protocol=2))
    with pytest.raises(InputError, match="not an Ultralytics checkpoint"):
        build_model(Recipe(model={"family": "yolov8"}), tmp_path / "odd.pt")
    assert not (tmp_path / "ran").exists()


def test_weights_that_cannot_be_had_say_how_to_supply_them(tmp_path):
    with pytest.raises(InputError, match=r"--set model\.weights=FILE"):
        fetch_weights(Recipe(model={"weights": str(tmp_path / "absent.pt")}), tmp_path)


@pytest.mark.slow
def test_the_default_recipe_starts_from_imagenet_weights(tmp_path):
    recipe = find_recipe("detection", "default")
    path = fetch_weights(recipe, tmp_path)
    backbone = build_model(recipe, path).network.backbone
    assert torch.equal(backbone.stem_0.weight, load_file(path)["stem.0.weight"])
    assert not backbone.stem_0.weight.requires_grad
    assert backbone.stages_3.blocks[0].mlp.fc1.weight.requires_grad


def logits_with(*peaks):
    """Each peak is an anchor, its score's logit, and the bin of all four sides."""
    logits = np.full((1 + 4 * BINS, len(anchor_grid(64)[0])), -30, np.float32)
    for anchor, score, reach in peaks:
        logits[0, anchor] = score
        logits[1 + reach :: BINS, anchor] = 30
    return logits


def test_decoding_places_a_box_around_its_anchor():
    found = decode(logits_with((3 * 8 + 2, 0, 2)), 64, 0.1)
    assert found.boxes_xyxy.tolist() == [[4, 12, 36, 44]]
    assert found.scores.tolist() == [0.5]


def test_anchors_that_agree_give_one_box_whatever_the_threshold():
    logits = logits_with((3 * 8 + 3, 0, 3), (3 * 8 + 4, -np.log(3), 3))
    for threshold in (0.01, 0.4):
        (box,) = decode(logits, 64, threshold).boxes_xyxy
        assert box == pytest.approx([4 + 8 / 3, 4, 52 + 8 / 3, 52], abs=1e-3)
