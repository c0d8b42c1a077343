"""Run a PyTorch model in the precision and layout that its device gains by."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from polypflow.compute.resources import is_held_to_avx2


def best_device() -> torch.device:
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def gains_by_bfloat16(device: torch.device) -> bool:
    """Where bfloat16 is only emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    is_native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return is_native and not is_held_to_avx2()


def place(model: nn.Module, device: torch.device) -> nn.Module:
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            layer.weight.data = layer.weight.data.contiguous(memory_format=torch.channels_last)
        elif isinstance(layer, nn.SiLU):
            layer.inplace = False  # In place, it would first copy its input for the gradient.
    return model.to(device)


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """From pinned memory, a copy to a GPU does not wait for the work before it."""
    is_upload = device.type == "cuda" and tensor.is_cpu
    return (tensor.pin_memory() if is_upload else tensor).to(device, non_blocking=True)


def mixed_precision(
    model: Callable[..., Tensor], device: torch.device, precision: str = "auto"
) -> Callable[..., Tensor]:
    """The model as a function whose result, and so the loss, is float32."""
    enabled = precision == "bfloat16" or (precision == "auto" and gains_by_bfloat16(device))

    def forward(*inputs: Tensor) -> Tensor:
        # A CUDA graph must record the casts of the weights, so none may come from a cache.
        with torch.autocast(device.type, torch.bfloat16, enabled, cache_enabled=False):
            return model(*(send(one, device) for one in inputs)).float()

    return forward
