"""Write a trained network into a bundle's folder, as weights and as an OpenVINO graph."""

import shutil
from pathlib import Path

import openvino
import torch
from openvino.frontend import FrontEndManager
from openvino.frontend.pytorch.ts_decoder import TorchScriptPythonDecoder
from safetensors.torch import load_file
from torch import nn

from polypflow.store.bundles import GRAPH_FILE, WEIGHTS_FILE


def export_network(model: nn.Module, weights: Path, image_size: int, folder: Path) -> None:
    """The graph takes one uint8 picture, (1, image_size, image_size, 3)."""
    model.load_state_dict(load_file(weights))
    shutil.copyfile(weights, folder / WEIGHTS_FILE)
    example = torch.zeros(1, image_size, image_size, 3, dtype=torch.uint8)
    # The front end itself, since `openvino.convert_model` wraps it in a telemetry client.
    frontend = FrontEndManager().load_by_framework("pytorch")
    decoder = TorchScriptPythonDecoder(model.eval(), example_input=(example,))
    traced = frontend.load(decoder)
    (images,) = traced.get_inputs()
    traced.set_partial_shape(images, openvino.PartialShape(list(example.shape)))
    traced.set_element_type(images, openvino.Type.u8)
    openvino.save_model(frontend.convert(traced), folder / GRAPH_FILE, compress_to_fp16=False)
