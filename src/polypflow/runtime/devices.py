"""Run a PyTorch model in the precision and layout that its device gains by."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def gains_by_bfloat16(device: torch.device) -> bool:
    """Where bfloat16 is only emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()


def place(model: nn.Module, device: torch.device) -> nn.Module:
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
    return model.to(device)


def mixed_precision(
    model: nn.Module, device: torch.device, precision: str = "auto"
) -> Callable[..., Tensor]:
    """The model as a function whose result, and so the loss, is float32."""
    enabled = precision == "bfloat16" or (precision == "auto" and gains_by_bfloat16(device))

    def forward(*inputs: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=enabled):
            return model(*(one.to(device, non_blocking=True) for one in inputs)).float()

    return forward
