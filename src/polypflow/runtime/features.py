"""Run a frozen network over shards once, so that training on its features takes seconds."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from polypflow import progress
from polypflow.compute.resources import cpu_count
from polypflow.data.shards import Shards
from polypflow.runtime.devices import best_device, mixed_precision, place

_BATCH_SIZE = 16


def write_features(network: nn.Module, pictures: Shards, path: Path) -> None:
    """A float16 array with a row a picture, written as it goes."""
    device = best_device()
    torch.set_num_threads(cpu_count())
    forward = mixed_precision(place(network, device).eval(), device)
    rows = None
    for start in range(0, len(pictures), _BATCH_SIZE):
        stop = min(start + _BATCH_SIZE, len(pictures))
        with torch.inference_mode():
            batch = forward(torch.from_numpy(np.stack([pictures[i] for i in range(start, stop)])))
        if rows is None:
            shape = (len(pictures), *batch.shape[1:])
            rows = np.lib.format.open_memmap(path, "w+", np.float16, shape)
        rows[start:stop] = batch.cpu().numpy()
        progress.advance("Extracting features", stop, len(pictures))
