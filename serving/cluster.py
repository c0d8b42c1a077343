"""The application as a RayService imports it."""

import math
from typing import Any

from polypflow.recipes import with_values
from polypflow.serving.application import build_application
from polypflow.serving.settings import Settings
from polypflow.tasks import TASKS
from polypflow.workspace import Workspace


def application(arguments: dict[str, Any]) -> Any:
    """`arguments`: the server's `settings`, and the `gpus` that its replicas share."""
    settings = with_values(Settings(), arguments.get("settings") or {})
    machine = math.inf, arguments.get("gpus", 0)  # An autoscaler finds the CPUs.
    return build_application(Workspace.of_process(), settings, "0.0.0.0", {}, TASKS, machine)
