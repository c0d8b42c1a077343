"""The Ray Serve application: the API, a deployment for each model, and one for procedures."""

from collections.abc import Collection, Mapping
from typing import Any

from ray import serve

from polypflow.compute.resources import plan_replicas
from polypflow.serving.guard import tokens_for
from polypflow.serving.replicas import ModelReplica, ProcedureReplica, use_scratch
from polypflow.serving.settings import Placement, Settings
from polypflow.store.bundles import Pin
from polypflow.tasks import TASKS
from polypflow.workspace import Workspace

_API_SLOTS = 2048
"""Far more than the API's own limits admit. An open stream holds one, and must not block HTTP."""
_NEVER_S = 10**9
_WATCHED: dict[str, Any] = {"health_check_period_s": 2, "health_check_timeout_s": 60}


def build_application(
    workspace: Workspace,
    settings: Settings,
    host: str,
    fixed: Mapping[str, Pin],
    trained: Collection[str],
    machine: tuple[float, float],
) -> Any:
    """A task that is not `trained` has no replica yet. `machine`: CPUs, GPUs."""
    placements = {name: getattr(settings, name) for name in (*TASKS, "procedures")}
    wishes = {name: (one.most_replicas, one.cpus, one.gpus) for name, one in placements.items()}
    gpus = plan_replicas(wishes, *machine)

    def deployment(name: str, *inputs: object, is_needed: bool = True) -> Any:
        resources = {"num_cpus": placements[name].cpus, "num_gpus": gpus[name]}
        scaling = _scaling(placements[name], is_needed)
        kind = ProcedureReplica if name == "procedures" else ModelReplica
        options = {"name": name, "ray_actor_options": resources, **_WATCHED, **scaling}
        return serve.deployment(kind, **options).bind(workspace, *inputs)

    models = {
        task: deployment(
            task, placements[task].batch if gpus[task] else None, is_needed=task in trained
        )
        for task in TASKS
    }
    procedures = deployment("procedures", settings, bool(gpus["procedures"]))
    api = serve.deployment(
        serve.ingress()(_Api),
        name="api",
        max_ongoing_requests=_API_SLOTS,
        ray_actor_options={"num_cpus": 0},
        **_WATCHED,
    )
    return api.bind(workspace, settings, host, fixed, models, procedures)


def _scaling(placement: Placement, is_needed: bool) -> dict[str, Any]:
    slots = {"max_ongoing_requests": 2 * placement.batch}
    if is_needed and placement.replicas == placement.most_replicas:
        return slots | {"num_replicas": placement.replicas}
    autoscaling = {
        "min_replicas": placement.replicas if is_needed else 0,
        "max_replicas": placement.most_replicas,
        "target_ongoing_requests": max(1, placement.batch // 2),
        "upscale_delay_s": 5,
        "downscale_to_zero_delay_s": _NEVER_S,
    }
    return slots | {"autoscaling_config": autoscaling}


class _Api:
    def __init__(
        self,
        workspace: Workspace,
        settings: Settings,
        host: str,
        fixed: Mapping[str, Pin],
        models: Mapping[str, Any],
        procedures: Any,
    ) -> None:
        """It never calls `procedures`, which is here to be part of the application."""
        from polypflow.serving.api import build_api
        from polypflow.serving.service import Service

        use_scratch(workspace)
        self._api = build_api(Service(workspace, settings, fixed, models), tokens_for(host))

    def __serve_build_asgi_app__(self) -> Any:
        return self._api
