"""One task's model put to work for another, which need not know how it works."""

from collections.abc import Callable
from typing import Any

from polypflow.data.manifest import Box
from polypflow.data.media.images import Picture
from polypflow.store.bundles import Bundle
from polypflow.store.registry import Registry
from polypflow.tasks import part_of
from polypflow.workspace import Workspace

Finder = Callable[[Picture, Box], list[Box]]
"""The lesions in a picture with this field of view, likeliest first."""


def open_predictor(task: str, model: str, workspace: Workspace, *, many: bool = True) -> Any:
    """The predictor of a model that must be of this task."""
    return predictor_of(Registry(workspace).open_as(task, model), many=many)


def predictor_of(bundle: Bundle, *, many: bool = True) -> Any:
    return part_of(bundle.description.task, "predictor").Predictor(bundle, many=many)


def finder_of(detector: Any) -> Finder:
    return lambda picture, view: [
        tuple(found["box"]) for found in detector.answer(picture, view)["detections"]
    ]
