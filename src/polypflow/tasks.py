"""Every task is a package with the same modules, imported only by the step that needs one."""

import importlib
from types import ModuleType
from typing import Literal

from polypflow.errors import InputError

TASKS = ("detection", "localization", "risk")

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
