"""Run a bundle's network: OpenVINO on CPUs, PyTorch on CUDA. Any thread may call an engine."""

import os
from collections.abc import Callable, Generator, Iterable
from ctypes import CDLL
from functools import cache
from queue import SimpleQueue
from typing import TYPE_CHECKING

import numpy as np

from polypflow.compute.parallel import map_threads
from polypflow.compute.resources import cpu_count, is_held_to_avx2
from polypflow.runtime.batching import Batcher
from polypflow.store.bundles import GRAPH_FILE, WEIGHTS_FILE, Bundle

if TYPE_CHECKING:
    from torch import nn

Engine = Callable[..., np.ndarray]
"""From one example's inputs, with no batch axis, to the network's float32 output for it."""

_GPU_CALLERS = 16


def map_predictions[T, R](predict: Callable[[T], R], items: Iterable[T]) -> Generator[R]:
    """In order, with a caller for each core, and enough of them to fill a GPU's batches."""
    return map_threads(predict, items, max(cpu_count(), _GPU_CALLERS * has_cuda()))


def open_engine(
    bundle: Bundle, build_model: Callable[[], nn.Module] | None, *, many: bool
) -> Engine:
    """`many` favours pictures a second, with a caller on each core, over the delay of one."""
    if build_model and has_cuda():
        return torch_engine(bundle, build_model(), "cuda")
    return openvino_engine(bundle, many=many)


def openvino_engine(bundle: Bundle, *, many: bool) -> Engine:
    import openvino

    cores = cpu_count()
    streams = cores if many else 1
    compiled = openvino.Core().compile_model(
        bundle.folder / GRAPH_FILE,
        "CPU",
        {
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,
            **({"INFERENCE_PRECISION_HINT": "f32"} if is_held_to_avx2() else {}),
        },
    )
    idle: SimpleQueue[openvino.InferRequest] = SimpleQueue()
    for _ in range(streams):
        idle.put(compiled.create_infer_request())

    def run(*inputs: np.ndarray) -> np.ndarray:
        request = idle.get()
        try:
            return request.infer([one[None] for one in inputs], share_inputs=True)[0][0]
        finally:
            idle.put(request)

    # OpenVINO's bindings deadlock if two threads make their very first calls at once.
    shapes = [
        [max(side.min_length, 4 * side.is_dynamic) for side in one.partial_shape]
        for one in compiled.inputs
    ]
    run(
        *(
            np.zeros(s[1:], one.element_type.to_dtype())
            for s, one in zip(shapes, compiled.inputs, strict=True)
        )
    )
    return run


def torch_engine(bundle: Bundle, model: nn.Module, device_name: str) -> Engine:
    import torch
    from safetensors.torch import load_file

    from polypflow.runtime.cuda_graphs import replay_predictions
    from polypflow.runtime.devices import mixed_precision, place

    device = torch.device(device_name)
    model.load_state_dict(load_file(bundle.folder / WEIGHTS_FILE))
    forward = mixed_precision(place(model, device).eval(), device)
    if device.type == "cuda":
        forward = replay_predictions(forward)

    @torch.inference_mode()
    def run(*batches: np.ndarray) -> np.ndarray:
        return forward(*map(torch.from_numpy, batches)).numpy()

    return Batcher(run)


@cache
def has_cuda() -> bool:
    """Asks for the driver first, so that a machine without one never waits for PyTorch's import."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return False
    try:
        CDLL("libcuda.so.1")
    except OSError:
        return False
    import torch

    return torch.cuda.is_available()
