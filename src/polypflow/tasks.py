"""Every task is a package with the same modules, imported only by the step that needs one."""

import importlib
from types import ModuleType
from typing import Any, Literal

from polypflow.errors import InputError
from polypflow.workspace import Workspace

TASKS = ("detection", "risk")

Part = Literal[
    "recipe",
    "weights",
    "selection",
    "preparation",
    "task",
    "export",
    "predictor",
    "evaluation",
    "comparison",
    "answers",
]


def part_of(task: str, part: Part) -> ModuleType:
    if task not in TASKS:
        raise InputError(f"There is no task {task!r}. Choose from: {', '.join(TASKS)}.")
    return importlib.import_module(f"polypflow.{task}.{part}")


def open_detector(model: str, workspace: Workspace, *, many: bool = True) -> Any:
    """The predictor of a detection model, for a task that consults one."""
    from polypflow.store.registry import Registry

    bundle = Registry(workspace).open(model)
    if bundle.description.task != "detection":
        raise InputError(f"{bundle.name} is not a detection model.")
    return part_of("detection", "predictor").Predictor(bundle, many=many)
