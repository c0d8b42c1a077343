"""DINOv2 as a frozen source of features."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors.torch import load_file
from timm.models.vision_transformer import checkpoint_filter_fn
from torch import Tensor, nn

from polypflow.errors import InputError

_DINOV2_KEYS = {
    r"embeddings\.cls_token": "cls_token",
    r"embeddings\.position_embeddings": "pos_embed",
    r"embeddings\.patch_embeddings\.projection": "patch_embed.proj",
    r"encoder\.layer": "blocks",
    r"attention\.output\.dense": "attn.proj",
    r"layer_scale(\d)\.lambda1": r"ls\1.gamma",
    r"^layernorm": "norm",
}


class Normalise(nn.Module):
    """uint8 RGB (N, H, W, 3) to (N, 3, H, W), standardised as for ImageNet."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]))
        self.register_buffer("std", 255 * torch.tensor([0.229, 0.224, 0.225]))

    def forward(self, images: Tensor) -> Tensor:
        return ((images.float() - self.mean) / self.std).permute(0, 3, 1, 2)


class PatchFeatures(nn.Module):
    """Frozen DINOv2: uint8 RGB (N, S, S, 3) to (N, S / 14, S / 14, width).

    `depths` are shares of its blocks, whose outputs stand side by side.
    """

    def __init__(
        self, repository: str, image_size: int, weights: Path | None, depths: Sequence[float]
    ) -> None:
        super().__init__()
        self.normalise, self.backbone = Normalise(), dinov2(repository, image_size, weights)
        self.blocks = [round(depth * len(self.backbone.blocks)) - 1 for depth in depths]
        self.backbone.prune_intermediate_layers(self.blocks)
        self.width = len(depths) * self.backbone.num_features
        self.requires_grad_(False)

    def forward(self, images: Tensor) -> Tensor:
        outputs = self.backbone.forward_intermediates(
            self.normalise(images),
            self.blocks,
            norm=True,
            output_fmt="NLC",
            intermediates_only=True,
        )
        return torch.cat(outputs, dim=2).unflatten(1, self.backbone.patch_embed.grid_size)


def dinov2(repository: str, image_size: int, weights: Path | None) -> Any:
    """timm's network, with weights as `facebook/dinov2-small`, `-base` or `-large` hold them."""
    size = repository.rpartition("-")[2]
    model: Any = timm.create_model(f"vit_{size}_patch14_dinov2", img_size=image_size)
    if weights:
        try:
            model.load_state_dict(checkpoint_filter_fn(_timm_keys(load_file(weights)), model))
        except Exception as error:  # A foreign file fails in the reader or in the network.
            raise InputError(f"{weights} does not hold the weights of {repository}.") from error
    return model


def _timm_keys(theirs: dict[str, Tensor]) -> dict[str, Tensor]:
    ours = {}
    for key, value in theirs.items():
        if ".query." in key:
            parts = [theirs[key.replace("query", part)] for part in ("query", "key", "value")]
            key, value = key.replace("attention.attention.query", "attn.qkv"), torch.cat(parts)
        elif re.search(r"\.(key|value)\.|mask_token", key):
            continue
        for pattern, replacement in _DINOV2_KEYS.items():
            key = re.sub(pattern, replacement, key)
        ours[key] = value
    return ours
