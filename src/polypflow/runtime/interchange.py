"""`polypflow models export`: a bundle's network for other runtimes, and what it takes and gives."""

import json
import logging
import shutil
import warnings
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import openvino
import torch
from safetensors.torch import load_file

from polypflow.runtime.finder import predictor_of
from polypflow.store.bundles import CARD_FILE, GRAPH_FILE, WEIGHTS_FILE, Bundle

FORMATS = ("onnx", "openvino")

_OUTPUTS = {
    "detection": "(1, 1 + 4 * bins, anchors). Row 0 is the score's logit. The others are logits "
    "over the distance, in strides, to the box's left, top, right and bottom; one bin is the "
    "distance itself. Anchors are cell centres, row by row, at strides 8, 16 and 32.",
    "localization": "(1, frames, rows, columns): for each cell, the logit that it shows a polyp.",
    "risk": "(1, 1 + features). The probability is sigmoid(slope * output[0] + intercept), with "
    "both from judge.json.",
}


def write_interchange(bundle: Bundle, formats: Collection[str], folder: Path) -> None:
    graph = openvino.Core().read_model(bundle.folder / GRAPH_FILE)
    description = bundle.description
    clip_length = description.recipe.get("clips", {}).get("length", 1)
    examples = [_example(one, -(-clip_length // 4) * 4) for one in graph.inputs]
    if "openvino" in formats:
        openvino.save_model(graph, folder / "model.xml", compress_to_fp16=False)
    if "onnx" in formats:
        _write_onnx(bundle, examples, folder / "model.onnx")
    facts = description.model_dump(include={"task", "preprocessing", "thresholds", "notes"})
    inputs = [{"shape": one.shape, "type": one.dtype.name} for one in examples]
    facts |= {"model": bundle.name, "inputs": inputs, "output": _OUTPUTS[description.task]}
    (folder / "model.json").write_text(json.dumps(facts, indent=2))
    for name in {CARD_FILE, "judge.json"} & set(description.checksums):
        shutil.copyfile(bundle.folder / name, folder / name)


def _example(port: Any, free_length: int) -> np.ndarray:
    shape = [free_length if side.is_dynamic else side.min_length for side in port.partial_shape]
    return np.zeros(shape, port.element_type.to_dtype())


def _write_onnx(bundle: Bundle, examples: list[np.ndarray], path: Path) -> None:
    model = predictor_of(bundle).build_model().eval()
    model.load_state_dict(load_file(bundle.folder / WEIGHTS_FILE))
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(model, tuple(map(torch.from_numpy, examples)), verbose=False)
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with this machine's paths.
    program.save(path, external_data=False)
