"""`polypflow models import`: someone's Ultralytics weights as a bundle. Only this may unpickle."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from safetensors.torch import save_file
from ultralytics.nn.tasks import torch_safe_load

import polypflow
from polypflow import progress
from polypflow.data.readers.names import presence_of
from polypflow.detection.decoding import STRIDES
from polypflow.detection.model import Detector, Foreign
from polypflow.detection.predictor import LETTERBOX
from polypflow.detection.recipe import Recipe
from polypflow.errors import InputError
from polypflow.evaluation.seen import record_seen
from polypflow.files import hash_file
from polypflow.recipes import with_values
from polypflow.reports.card import write_card
from polypflow.runtime.export import blank_picture, export_network
from polypflow.store.bundles import HISTORY_FILE, WEIGHTS_FILE, Description, seal_bundle
from polypflow.workspace import Workspace

NOTE = "It was imported, so what it has seen is unknown, and cannot be left out of a test."

_HEADS = ("Detect", "v10Detect", "Segment", "Segment26")
_USUAL_SIZE = 640


def import_weights(
    file: Path,
    folder: Path,
    workspace: Workspace,
    classes: Sequence[str],
    threshold: float,
    image_size: int | None,
) -> None:
    """Fill and seal `folder`."""
    progress.say(f"Unpickling {file}, which runs any code in it. The bundle will hold none.")
    theirs, trained_size = _unpickled(file)
    # Through JSON, since that is how the bundle keeps it. The file's name is not ours to keep.
    layers = {key: value for key, value in theirs.yaml.items() if key != "yaml_file"}
    architecture = {"layers": layers, "polyp_classes": _polyp_classes(theirs.names, classes)}
    architecture = json.loads(json.dumps(architecture, default=str))
    model = Detector(network := Foreign(**json.loads(json.dumps(architecture))))
    try:
        network.yolo.load_state_dict(theirs.state_dict())
    except RuntimeError as error:
        raise InputError(
            f"{file} was fused or pruned. Give the file that training wrote."
        ) from error

    size = image_size or -(-trained_size // max(STRIDES)) * max(STRIDES)
    recipe = with_values(Recipe(), {"image_size": size, "model.weights": "imported"})
    weights = folder / f"draft-{WEIGHTS_FILE}"
    save_file({key: value.clone() for key, value in model.state_dict().items()}, weights)
    export_network(model, weights, folder, blank_picture(size))
    weights.unlink()
    description = Description(
        task="detection",
        recipe=recipe.model_dump(mode="json", include={"image_size", "card"})
        | {"model": {"weights": recipe.model.weights}},
        preprocessing={"crop": LETTERBOX, "image_size": size, "architecture": architecture},
        thresholds={"confidence": threshold},
        notes=[NOTE],
        lineage={"polypflow": polypflow.__version__, "imported_file": hash_file(file)},
    )
    (folder / HISTORY_FILE).write_text("[]")
    record_seen([], workspace, folder)
    write_card(folder, description, [], workspace)
    seal_bundle(folder, description)


def _unpickled(file: Path) -> tuple[Any, int]:
    """The network, and the size that it was trained at."""
    try:
        checkpoint, _ = torch_safe_load(file.absolute(), safe_only=False)
        network = (checkpoint.get("ema") or checkpoint["model"]).float()
        head, strides = type(network.model[-1]).__name__, tuple(network.stride.tolist())
    except Exception as error:  # A damaged or foreign pickle fails in many ways.
        raise InputError(f"{file} is not a .pt checkpoint of Ultralytics 8.") from error
    if head not in _HEADS or strides != STRIDES:
        raise InputError(
            f"{file} has a {head} head at strides {strides}. Only YOLO detection and segmentation "
            f"models at strides {STRIDES} can be imported."
        )
    size = (checkpoint.get("train_args") or {}).get("imgsz") or _USUAL_SIZE
    return network, size if isinstance(size, int) else max(size)


def _polyp_classes(names: dict[int, str], wanted: Sequence[str]) -> list[int]:
    listing = f"Its classes are: {', '.join(names.values())}."
    if unknown := set(wanted) - set(names.values()):
        raise InputError(f"The model has no class {min(unknown)!r}. {listing}")
    if wanted or len(names) == 1:
        return [number for number, name in names.items() if name in wanted or not wanted]
    if all(presence_of(name) == "polyp" for name in names.values()):
        return list(names)
    raise InputError(f"Say with --class which classes are polyps. {listing}")
