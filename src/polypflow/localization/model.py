"""Networks from clips, uint8 (N, T, S, S, 3), to activation maps (N, T', h, w)."""

from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polypflow.errors import InputError
from polypflow.localization.recipe import Recipe
from polypflow.runtime.backbones import PatchFeatures

SLOWFAST_ALPHA = 4
_HIDDEN = 64
_CHANNELS = {
    "x3d_m": 432,
    "slow_r50": 2048,
    "slowfast_r50": 2304,
    "r3d_18": 512,
    "r2plus1d_18": 512,
}


class PatchScorer(nn.Module):
    """A small head that scores each of frozen DINOv2's patches, frame by frame.

    It also takes prepared features (F, h, w, C), and then gives (F, h, w).
    """

    feature_mean: Tensor
    feature_spread: Tensor

    def __init__(self, recipe: Recipe, weights: Path | None) -> None:
        super().__init__()
        self.features = frozen_features(recipe, weights)
        width = self.features.width
        self.register_buffer("feature_mean", torch.zeros(width))
        self.register_buffer("feature_spread", torch.ones(width))
        self.hidden, self.score = nn.Linear(width, _HIDDEN), nn.Linear(_HIDDEN, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.ndim == 5:
            return self(self.features(inputs.flatten(0, 1))).unflatten(0, inputs.shape[:2])
        # Standardising through the weights spares two passes over a video's features.
        weight = self.hidden.weight / self.feature_spread
        bias = self.hidden.bias - (weight * self.feature_mean).sum(dim=1)
        inputs = inputs if torch.is_autocast_enabled(inputs.device.type) else inputs.float()
        return self.score(F.gelu(F.linear(inputs, weight, bias)))[..., 0]


def frozen_features(recipe: Recipe, weights: Path | None) -> PatchFeatures:
    # Random weights must be the same when features are prepared and when the model is built.
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return PatchFeatures(
            recipe.model.backbone, recipe.image_size, weights, [recipe.model.depth]
        )


class VideoClassifier(nn.Module):
    """The map is `sum_k w_k F_k + bias`, so its mean is the logit after global average pooling."""

    def __init__(self, name: str, weights: Path | None) -> None:
        super().__init__()
        self.name = name
        network = kinetics_network(name)
        if weights:
            _load_kinetics(network, weights, name)
        self.backbone = nn.Sequential(*_convolutional_part(network, name))
        self.classifier = nn.Conv3d(_CHANNELS[name], 1, 1)

    def forward(self, clips: Tensor, is_frozen: Tensor | None = None) -> Tensor:
        learns = self.training and not is_frozen
        self.backbone.train(learns)
        pixels = (clips.permute(0, 4, 1, 2, 3).float() / 255 - 0.45) / 0.225
        with torch.set_grad_enabled(learns):
            if self.name == "slowfast_r50":
                slow, fast = self.backbone([pixels[:, :, ::SLOWFAST_ALPHA], pixels])
                features = torch.cat([slow.repeat_interleave(SLOWFAST_ALPHA, dim=2), fast], dim=1)
            else:
                features = self.backbone(pixels)
        return self.classifier(features)[:, 0]


def build_model(recipe: Recipe, weights: Path | None = None) -> nn.Module:
    if recipe.is_video_network:
        return VideoClassifier(recipe.model.network, weights)
    return PatchScorer(recipe, weights)


def kinetics_network(name: str) -> Any:
    """The whole 400-class network, as its published checkpoint holds it."""
    if name.endswith("_18"):
        from torchvision.models import get_model

        return get_model(name)
    # It imports fvcore, which compiles a loss that we never use with a function that is gone.
    with patch.object(torch.jit, "script", lambda function: function, create=True):
        from pytorchvideo.models import hub

    return getattr(hub, name)()


def _convolutional_part(network: Any, name: str) -> list[nn.Module]:
    if name.endswith("_18"):
        return [network.stem, network.layer1, network.layer2, network.layer3, network.layer4]
    if name == "x3d_m":
        head = network.blocks[5].pool
        return [*network.blocks[:5], head.pre_conv, head.pre_norm, head.pre_act]
    return list(network.blocks[:5])


def _load_kinetics(network: nn.Module, path: Path, name: str) -> None:
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        network.load_state_dict(saved.get("model_state", saved))
    except Exception as error:  # A damaged or foreign file fails in many ways.
        raise InputError(f"{path} is not a Kinetics-400 checkpoint of {name}.") from error
