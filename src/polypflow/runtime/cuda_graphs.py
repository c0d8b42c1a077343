"""Record a network's CUDA kernels once for each shape of input, and replay them.

At our sizes, launching them one by one from Python takes several times as long as running them.
"""

import gc
import threading
from collections.abc import Callable
from functools import lru_cache

import torch
from torch import Tensor, nn

Network = Callable[..., Tensor]

_SHAPES_KEPT = 8
_BATCH_GROWTH = 4
_turn = threading.Lock()  # PyTorch records one graph at a time, and the GPU runs one at a time.


def replay_predictions(network: Network) -> Network:
    """From tensors on the CPU to one there. Call it in inference mode."""
    pool = torch.cuda.graph_pool_handle()

    @lru_cache(_SHAPES_KEPT)
    def record(
        *layouts: tuple[tuple[int, ...], torch.dtype],
    ) -> tuple[list[Tensor], torch.cuda.CUDAGraph, Tensor]:
        inputs = [torch.zeros(shape, dtype=dtype, device="cuda") for shape, dtype in layouts]
        network(*inputs)  # Choosing kernels cannot be recorded.
        graph = torch.cuda.CUDAGraph()
        # Relaxed, because other threads, such as SAM's, go on using the GPU meanwhile.
        with torch.cuda.graph(graph, pool, capture_error_mode="relaxed"):
            return inputs, graph, network(*inputs)

    def replay(*batches: Tensor) -> Tensor:
        count, room = len(batches[0]), 1
        while room < count:
            room *= _BATCH_GROWTH
        layouts = [((room, *one.shape[1:]), one.dtype) for one in batches]
        with _turn:
            inputs, graph, output = record(*layouts)
            for recorded, batch in zip(inputs, batches, strict=True):
                recorded[:count].copy_(batch)
            graph.replay()
            return output[:count].cpu()

    return replay


def replay_training(model: nn.Module) -> Network:
    """Both passes, for the latest shape. No earlier step's loss may still hold its graph."""
    recorded: dict[torch.Size, Network] = {}
    # Gradients are gathered on the stream that they were recorded on, as PyTorch means them to be.
    torch.autograd.graph.set_warn_on_accumulate_grad_stream_mismatch(False)

    def replay(batch: Tensor) -> Tensor:
        if batch.shape not in recorded:
            recorded.clear()
            gc.collect()  # A recording lies in a cycle, and holds its step's memory.
            # The function takes over its module's `forward`, so it gets a module of its own.
            recorded[batch.shape] = torch.cuda.make_graphed_callables(  # type: ignore[assignment]
                nn.Sequential(model), (batch.clone(),), allow_unused_input=True
            )
        return recorded[batch.shape](batch)

    return replay
