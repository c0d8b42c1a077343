"""Write a trained network into a bundle's folder, as weights and as an OpenVINO graph."""

import logging
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import openvino
import torch
from openvino.frontend import FrontEndManager
from openvino.frontend.pytorch.fx_decoder import TorchFXPythonDecoder
from safetensors.torch import load_file
from torch import Tensor, nn

from polypflow.data.manifest import Sample
from polypflow.store.bundles import GRAPH_FILE, WEIGHTS_FILE

_TYPES = {torch.uint8: openvino.Type.u8, torch.float32: openvino.Type.f32}


@dataclass(frozen=True)
class Trained:
    """What a task's `export` has to work with."""

    weights: Path
    samples: Sequence[Sample]
    prepared: Path
    cache: Path


def export_network(
    model: nn.Module, weights: Path, folder: Path, *examples: Tensor, free_axis: int | None = None
) -> None:
    """The graph takes inputs of the examples' shapes, with any length along `free_axis`."""
    model.load_state_dict(load_file(weights))
    shutil.copyfile(weights, folder / WEIGHTS_FILE)
    # The front end itself, since `openvino.convert_model` wraps it in a telemetry client.
    frontend = FrontEndManager().load_by_framework("pytorch")
    free = None if free_axis is None else [{free_axis: torch.export.Dim.DYNAMIC}] * len(examples)
    program = torch.export.export(model.eval(), examples, dynamic_shapes=free)
    program = program.run_decompositions({})  # As it comes, OpenVINO misreads X3D's.
    decoder = TorchFXPythonDecoder.from_exported_program(program)  # `load` does not keep it alive.
    traced = frontend.load(decoder)
    for place, example in zip(traced.get_inputs(), examples, strict=True):
        shape = [-1 if axis == free_axis else side for axis, side in enumerate(example.shape)]
        traced.set_partial_shape(place, openvino.PartialShape(shape))
        traced.set_element_type(place, _TYPES[example.dtype])
    openvino.save_model(frontend.convert(traced), folder / GRAPH_FILE, compress_to_fp16=False)


def quantize(source: Path, target: Path, pictures: Sequence[np.ndarray]) -> None:
    """Write the graph in `source` to `target`, in 8 bits and calibrated on the pictures."""
    import nncf

    nncf.set_log_level(logging.ERROR)
    graph = nncf.quantize(
        openvino.Core().read_model(source / GRAPH_FILE),
        nncf.Dataset([picture[None] for picture in pictures]),
        subset_size=len(pictures),
        model_type=nncf.ModelType.TRANSFORMER,  # It spares layer norms, which ConvNeXt has too.
        # Without VNNI, sums of full 8-bit products saturate, and the answers would differ by CPU.
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            overflow_fix=nncf.OverflowFix.ENABLE
        ),
    )
    openvino.save_model(graph, target / GRAPH_FILE, compress_to_fp16=False)


def blank_picture(size: int) -> Tensor:
    return torch.zeros(1, size, size, 3, dtype=torch.uint8)
