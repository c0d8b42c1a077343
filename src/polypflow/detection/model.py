"""The networks: YOLOv8 and YOLOv12 unchanged, or a timm backbone under a YOLO neck and head."""

import re
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from ultralytics.nn.modules import SPPF, C2f, Conv, Detect
from ultralytics.nn.tasks import DetectionModel, torch_safe_load
from ultralytics.utils import ROOT, YAML

from polypflow.detection.decoding import BINS, STRIDES
from polypflow.detection.recipe import Model, Recipe
from polypflow.errors import InputError

_NECK_WIDTHS = {"n": 64, "s": 96, "m": 128, "l": 192}
_YOLO_LAYERS = {"yolov8": "v8/yolov8.yaml", "yolov12": "12/yolo12.yaml"}


class Detector(nn.Module):
    """Maps uint8 RGB (N, H, W, 3) to logits (N, 1 + 4 * BINS, anchors): score, then the box."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, images: Tensor) -> Tensor:
        # The permutation is free: it makes a channels-last view.
        outputs = self.network(images.permute(0, 3, 1, 2).float() / 255)
        return torch.cat([outputs["scores"], outputs["boxes"]], dim=1)


class RawHead(Detect):
    """Ultralytics' head without its decoding, which is too coarse in bfloat16 and is done later."""

    def forward(self, x: list[Tensor]) -> dict[str, Tensor]:
        return self.forward_head(x, **self.one2many)


class TimmYolo(nn.Module):
    mean: Tensor
    std: Tensor

    def __init__(self, config: Model, weights: Path | None) -> None:
        super().__init__()
        self.backbone = _timm_backbone(config.backbone, weights)
        for name in ("mean", "std"):
            values = torch.tensor(self.backbone.pretrained_cfg[name])
            self.register_buffer(name, values.view(1, 3, 1, 1))
        fine, middle, coarse = self.backbone.feature_info.channels()
        width = _NECK_WIDTHS[config.size]
        self.context = SPPF(coarse, 2 * width)
        self.to_middle = C2f(2 * width + middle, 2 * width)
        self.to_fine = C2f(2 * width + fine, width)
        self.shrink_fine = Conv(width, width, 3, 2)
        self.back_to_middle = C2f(3 * width, 2 * width)
        self.shrink_middle = Conv(2 * width, 2 * width, 3, 2)
        self.back_to_coarse = C2f(4 * width, 2 * width)
        self.head = RawHead(nc=1, reg_max=BINS, ch=(width, 2 * width, 2 * width))
        self.head.stride = torch.tensor(STRIDES, dtype=torch.float32)
        self.head.bias_init()

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        fine, middle, coarse = self.backbone((images - self.mean) / self.std)
        coarse = self.context(coarse)
        middle = self.to_middle(torch.cat([F.interpolate(coarse, scale_factor=2), middle], 1))
        fine = self.to_fine(torch.cat([F.interpolate(middle, scale_factor=2), fine], 1))
        middle = self.back_to_middle(torch.cat([self.shrink_fine(fine), middle], 1))
        coarse = self.back_to_coarse(torch.cat([self.shrink_middle(middle), coarse], 1))
        return self.head([fine, middle, coarse])


class Foreign(nn.Module):
    """Someone's Ultralytics network, of whose classes some are polyps."""

    def __init__(self, layers: dict[str, Any], polyp_classes: list[int]) -> None:
        super().__init__()
        self.polyp_classes = nn.Buffer(torch.tensor(polyp_classes), persistent=False)
        network: Any = DetectionModel(layers, verbose=False)
        network.model[-1].__class__ = RawHead
        self.yolo = network

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        outputs = self.yolo(images)
        scores = outputs["scores"][:, self.polyp_classes].amax(dim=1, keepdim=True)
        return {"scores": scores, "boxes": outputs["boxes"]}


def build_model(recipe: Recipe, weights: Path | None = None) -> Detector:
    """The recipe's network, started from the file `weights`, or at random without one."""
    config = recipe.model
    network = TimmYolo(config, weights) if config.family == "timm" else _yolo(config, weights)
    for name, parameter in network.named_parameters():
        if config.frozen and re.search(config.frozen, name):
            parameter.requires_grad_(False)
    return Detector(network)


def _timm_backbone(name: str, weights: Path | None) -> Any:
    try:
        backbone: Any = timm.create_model(
            name,
            features_only=True,
            out_indices=(-3, -2, -1),
            pretrained=weights is not None,
            pretrained_cfg_overlay={"file": str(weights)} if weights else None,
        )
    except Exception as error:  # timm and its file readers raise many kinds.
        raise InputError(
            f"Cannot build the backbone {name}: {str(error).splitlines()[0]} "
            "Check model.backbone and model.weights."
        ) from error
    if tuple(backbone.feature_info.reduction()) != STRIDES:
        raise InputError(f"model.backbone: {name} has no feature maps at strides {STRIDES}.")
    return backbone


def _yolo(config: Model, weights: Path | None) -> nn.Module:
    # Given only a name, Ultralytics would prefer any file of that name in the working folder.
    layers = YAML.load(ROOT / "cfg/models" / _YOLO_LAYERS[config.family]) | {"scale": config.size}
    network: Any = DetectionModel(layers, nc=1, verbose=False)
    if weights:
        _load_yolo_weights(network, weights, config.yolo_name)
    network.model[-1].__class__ = RawHead
    return network


def _load_yolo_weights(network: Any, path: Path, name: str) -> None:
    """Take all but the class branch, whose shape depends on how many classes there were."""
    try:
        checkpoint, _ = torch_safe_load(path, safe_only=True)
        theirs = (checkpoint.get("ema") or checkpoint["model"]).float().state_dict()
    except Exception as error:  # A damaged or foreign pickle fails in many ways.
        raise InputError(
            f"{path} is not an Ultralytics checkpoint. Set model.weights to a {name}.pt file."
        ) from error
    ours = network.state_dict()
    fitting = {key: value for key, value in theirs.items() if _fits(value, ours.get(key))}
    class_branch = f"model.{len(network.model) - 1}.cv3."
    if any(key not in fitting and not key.startswith(class_branch) for key in ours):
        raise InputError(
            f"{path} does not hold a {name}. Set model.family and model.size to match it."
        )
    network.load_state_dict(fitting, strict=False)


def _fits(theirs: Tensor, ours: Tensor | None) -> bool:
    return ours is not None and ours.shape == theirs.shape
