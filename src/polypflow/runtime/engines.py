"""Run a bundle's network: OpenVINO on CPUs, PyTorch on CUDA. Any thread may call an engine."""

import threading
from collections.abc import Callable
from ctypes import CDLL
from typing import TYPE_CHECKING

import numpy as np

from polypflow.compute.resources import cpu_count
from polypflow.store.bundles import GRAPH_FILE, WEIGHTS_FILE, Bundle

if TYPE_CHECKING:
    from torch import nn

Engine = Callable[[np.ndarray], np.ndarray]
"""From one uint8 picture (H, W, 3) to the network's float32 output for it."""


def open_engine(bundle: Bundle, build_model: "Callable[[], nn.Module]", *, many: bool) -> Engine:
    """`many` favours pictures a second, with a caller on each core, over the delay of one."""
    if _has_cuda():
        return torch_engine(bundle, build_model(), "cuda")
    return openvino_engine(bundle, many=many)


def openvino_engine(bundle: Bundle, *, many: bool) -> Engine:
    import openvino

    cores = cpu_count()
    compiled = openvino.Core().compile_model(
        bundle.folder / GRAPH_FILE,
        "CPU",
        {
            "NUM_STREAMS": cores if many else 1,
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,
        },
    )
    local = threading.local()

    def run(rgb: np.ndarray) -> np.ndarray:
        if not hasattr(local, "request"):
            local.request = compiled.create_infer_request()
        return local.request.infer(rgb[None], share_inputs=True)[0][0]

    return run


def torch_engine(bundle: Bundle, model: "nn.Module", device_name: str) -> Engine:
    import torch
    from safetensors.torch import load_file

    from polypflow.runtime.devices import mixed_precision, place

    device = torch.device(device_name)
    model.load_state_dict(load_file(bundle.folder / WEIGHTS_FILE))
    forward = mixed_precision(place(model, device).eval(), device)

    @torch.inference_mode()
    def run(rgb: np.ndarray) -> np.ndarray:
        return forward(torch.from_numpy(rgb[None]))[0].cpu().numpy()

    return run


def _has_cuda() -> bool:
    """Asks for the driver first, so that a machine without one never waits for PyTorch's import."""
    try:
        CDLL("libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
