"""The API as a Ray Serve application on this machine."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from polypflow.compute.local_ray import connect, local_ray
from polypflow.compute.resources import cpu_count
from polypflow.errors import InputError
from polypflow.store.bundles import Bundle
from polypflow.store.registry import Registry
from polypflow.tasks import TASKS, part_of
from polypflow.workspace import Workspace

HOST = "127.0.0.1"


def bundles_to_serve(workspace: Workspace, models: Sequence[str]) -> list[Bundle]:
    """The named models, and the champion of each other task that has one."""
    registry = Registry(workspace)
    named = {bundle.description.task: bundle for bundle in map(registry.open, models)}
    champions = [registry.open(t) for t in TASKS if t not in named and registry.champion(t)]
    if not (named or champions):
        raise InputError(
            f"{workspace.root} has no model to serve. Run `polypflow train`, or give --workspace."
        )
    return [*named.values(), *champions]


@contextmanager
def serving(bundles: Sequence[Bundle], port: int, log_folder: Path) -> Iterator[str]:
    """Yield the server's address once it answers."""
    _check_port_is_free(port)
    with local_ray(log_folder):
        from ray import serve

        connect()
        # An access log would cost time on every request, and say nothing that a user needs.
        logging = {"enable_access_log": False, "log_level": "WARNING"}
        serve.start(http_options={"host": HOST, "port": port}, logging_config=logging)
        serve.run(_application(bundles), name="polypflow", logging_config=logging)
        yield f"http://{HOST}:{port}"


def _application(bundles: Sequence[Bundle]) -> Any:
    import ray
    from ray import serve

    def build_app() -> Any:
        from polypflow.serving.api import build_api

        return build_api(
            {
                b.description.task: part_of(b.description.task, "predictor").Predictor(b)
                for b in bundles
            }
        )

    @serve.deployment(
        max_ongoing_requests=2 * cpu_count(),
        ray_actor_options={
            "num_cpus": cpu_count(),
            "num_gpus": min(1, ray.cluster_resources().get("GPU", 0)),
        },
    )
    @serve.ingress(build_app)
    class Api:
        pass

    return Api.bind()  # type: ignore[attr-defined]


def _check_port_is_free(port: int) -> None:
    """Ray Serve would retry for minutes, or share the port with another server of its kind."""
    try:
        socket.create_server((HOST, port)).close()
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Use --port.") from error
