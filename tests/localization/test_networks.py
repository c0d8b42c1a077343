import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torchvision.models import get_model_weights

from polypflow.data.media.images import Picture
from polypflow.errors import InputError
from polypflow.localization.export import export
from polypflow.localization.model import VideoClassifier, build_model, kinetics_network
from polypflow.localization.predictor import Predictor
from polypflow.localization.weights import KINETICS
from polypflow.pipelines.catalog import find_recipe
from polypflow.runtime.export import Trained
from polypflow.store.bundles import Bundle

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", KINETICS)
def test_each_backbone_loads_a_checkpoint_of_its_published_layout(name, tmp_path):
    theirs = kinetics_network(name).state_dict()
    torch.save(
        theirs if name.endswith("_18") else {"model_state": theirs, "epoch": 9}, tmp_path / "k"
    )
    model = VideoClassifier(name, tmp_path / "k")
    assert torch.equal(next(model.parameters()), next(iter(theirs.values())))

    clips = torch.randint(256, (2, 4, 64, 64, 3), dtype=torch.uint8)
    model(clips, torch.tensor(True)).sum().backward()
    assert next(model.parameters()).grad is None
    assert model.classifier.weight.grad.any()
    model(clips, torch.tensor(False)).sum().backward()
    assert next(model.parameters()).grad.any()


def test_the_addresses_are_those_that_the_libraries_use():
    kinetics_network("x3d_m")  # Only so does pytorchvideo import.
    from pytorchvideo.models.hub import resnet, slowfast, x3d

    theirs = x3d.checkpoint_paths | resnet.checkpoint_paths | slowfast.checkpoint_paths
    theirs |= {
        name: get_model_weights(name).KINETICS400_V1.url for name in ("r3d_18", "r2plus1d_18")
    }
    assert KINETICS.items() <= theirs.items()


def test_another_networks_checkpoint_is_refused(tmp_path):
    torch.save({"model_state": {"weight": torch.zeros(1)}}, tmp_path / "k")
    with pytest.raises(InputError, match="not a Kinetics-400 checkpoint of x3d_m"):
        VideoClassifier("x3d_m", tmp_path / "k")


@pytest.mark.parametrize("name", ["x3d_m", "slowfast_r50", "r3d_18"])
def test_an_exported_network_takes_clips_of_any_length(name, tmp_path):
    recipe = find_recipe(
        "localization", "paper", [f"model.network={name}", "image_size=64", "segmenter=null"]
    )
    torch.manual_seed(0)
    clip = np.random.default_rng(0).integers(256, size=(12, 64, 64, 3), dtype=np.uint8)
    model = build_model(recipe)
    torch.optim.swa_utils.update_bn([torch.from_numpy(clip)[None]], model)  # Or the maps are flat.
    save_file(model.eval().state_dict(), tmp_path / "trained")
    predictor = Predictor(
        Bundle(
            tmp_path,
            export(recipe, Trained(tmp_path / "trained", [], tmp_path, tmp_path), tmp_path),
        )
    )

    with torch.no_grad():
        expected = model(torch.from_numpy(clip)[None])[0].numpy()
    assert np.corrcoef(predictor.engine(clip).ravel(), expected.ravel())[0, 1] > 0.9
    for count in (1, 7):
        look = predictor.look_at([Picture.whole(rgb) for rgb in clip[:count]], (0, 0, 64, 48))
        assert look.maps(five_views=True).shape == (count, 64, 64)
