"""The application on this machine's own Ray."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from unittest.mock import patch

from polypflow.compute.local_ray import check_port_is_free, local_ray, machine
from polypflow.errors import InputError, PolypflowError
from polypflow.serving.guard import tokens_for
from polypflow.serving.settings import Settings
from polypflow.store.registry import Registry
from polypflow.tasks import TASKS
from polypflow.workspace import Workspace

SERVE_VARIABLES = {
    # Our handlers never block, and so need no thread between them and Ray Serve's own loop.
    "RAY_SERVE_RUN_USER_CODE_IN_SEPARATE_THREAD": "0",
    "RAY_SERVE_RUN_ROUTER_IN_SEPARATE_LOOP": "0",
    # Pictures go straight to their replica, and never through the object store or its disk.
    "RAY_SERVE_USE_GRPC_BY_DEFAULT": "1",
    "RAY_SERVE_FREEZE_GC_ON_STARTUP": "1",
    "RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH": "polypflow.serving.proxy.middlewares",
    "RAY_max_direct_call_object_size": str(4 * 2**20),
}
# An access log would cost time on every request, and could hold a patient's id.
LOGGING = {"enable_access_log": False, "log_level": "WARNING"}


@contextmanager
def serving(
    workspace: Workspace,
    models: Sequence[str],
    settings: Settings,
    host: str,
    port: int,
    dashboard: int | None = None,
) -> Iterator[str]:
    """Yield the server's address once it answers. `models` stay, whoever becomes champion."""
    tokens_for(host)
    check_port_is_free(host, port, "--host or --port")
    registry = Registry(workspace)
    fixed = {bundle.description.task: bundle.pin for bundle in map(registry.open, models)}
    trained = {*fixed, *_tasks_with_champion(registry, workspace)}
    if not trained:
        raise InputError(
            f"{workspace.root} has no model to serve. Run `polypflow train`, or give --workspace."
        )
    with patch.dict(os.environ, SERVE_VARIABLES), local_ray(workspace.root / "logs", dashboard):
        from ray import serve

        from polypflow.serving.application import build_application

        application = build_application(workspace, settings, host, fixed, trained, machine())
        logging.getLogger("ray.serve").disabled = True
        serve.start(http_options={"host": host, "port": port}, logging_config=LOGGING)
        serve.run(application, name="polypflow", logging_config=LOGGING)
        yield f"http://{f'[{host}]' if ':' in host else host}:{port}"


def _tasks_with_champion(registry: Registry, workspace: Workspace) -> Sequence[str]:
    """While the store is down, a server that has run before starts with what it last served."""
    with suppress(*[PolypflowError] if workspace.last_served.exists() else []):
        return [task for task in TASKS if registry.champion(task)]
    return TASKS
