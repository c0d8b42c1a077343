"""One task's model put to work for another, which need not know how it works."""

from collections.abc import Callable
from typing import Any

from polypflow.data.manifest import Box
from polypflow.data.media.images import Picture
from polypflow.errors import InputError
from polypflow.store.registry import Registry
from polypflow.tasks import part_of
from polypflow.workspace import Workspace

Finder = Callable[[Picture, Box], list[Box]]
"""The lesions in a picture with this field of view, likeliest first."""


def open_predictor(task: str, model: str, workspace: Workspace, *, many: bool = True) -> Any:
    """The predictor of a model that must be of this task."""
    bundle = Registry(workspace).open(model)
    if bundle.description.task != task:
        raise InputError(f"{bundle.name} is not a {task} model.")
    return part_of(task, "predictor").Predictor(bundle, many=many)


def finder_of(detector: Any) -> Finder:
    return lambda picture, view: [
        tuple(found["box"]) for found in detector.answer(picture, view)["detections"]
    ]
