"""The one pipeline, for a laptop and for a cluster."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from kfp import dsl, kubernetes
from kfp.compiler import Compiler

from polypflow.components import data, decisions, model

SETTINGS = (
    *("POLYPFLOW_ARTIFACTS", "MLFLOW_TRACKING_URI", "AWS_ENDPOINT_URL", "AWS_DEFAULT_REGION"),
    *("POLYPFLOW_RAY_JOBS", "POLYPFLOW_RAY_DASHBOARD_URL", "POLYPFLOW_RAY_NODES", "RAY_AUTH_MODE"),
)
"""What each step reads from the release's ConfigMap."""
SECRETS = {
    "s3": {name: name for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")},
    "ray": {"auth_token": "RAY_AUTH_TOKEN"},
    "extra": {
        name: name
        for name in ("POLYPFLOW_WEBHOOK", "MLFLOW_TRACKING_USERNAME", "MLFLOW_TRACKING_PASSWORD")
    },
}
"""By what follows the release's name in the Secret's: each key, and its variable."""


def training_pipeline(equip: Callable[[Any], object] = lambda task: None) -> Any:
    """`equip` gives each step what it needs on a cluster."""

    def add(component: Any, **inputs: object) -> Any:
        # KFP's cache keys on paths, so it would miss an edited label. Steps reuse by content.
        task = component(**inputs).set_caching_options(False)
        equip(task)
        return task

    @dsl.pipeline(name="polypflow-training")
    def pipeline(request: str = "", local_run: str = "") -> None:
        """From the data that a request names to a model, which the gate may promote."""
        job_id = dsl.PIPELINE_JOB_ID_PLACEHOLDER
        run = add(decisions.begin, local_run=local_run, request=request, job_id=job_id).output

        def step(component: Any, **inputs: object) -> Any:
            return add(component, run=run, **inputs).output

        splits = step(data.split, snapshot=step(data.validate))
        with dsl.If(step(decisions.look_for_changes, splits=splits) == "changed", name="changed"):
            selected = step(data.sample_negatives, splits=splits)
            prepared = step(data.augment, selected=selected)
            trained = step(model.train, prepared=prepared)
            exported = step(model.export, selected=selected, prepared=prepared, trained=trained)
            evaluated = step(model.evaluate, selected=selected, exported=exported)
            compared = step(model.compare, prepared=prepared)
            registered = step(model.register, evaluated=evaluated, compared=compared)
            add(decisions.gate, run=run, splits=splits, registered=registered)

    return pipeline


def compile_for_cluster(release: str, path: Path) -> None:
    """Its steps find their settings and secrets under the name of the Helm release."""

    def equip(task: Any) -> None:
        # Little, since the heavy steps only wait for Ray.
        task.set_cpu_request("250m").set_memory_request("1Gi").set_memory_limit("4Gi")
        task.set_retry(2, backoff_duration="30s")
        kubernetes.use_config_map_as_env(task, release, {name: name for name in SETTINGS}, True)
        for suffix, variables in SECRETS.items():
            kubernetes.use_secret_as_env(task, f"{release}-{suffix}", variables, optional=True)

    Compiler().compile(training_pipeline(equip), str(path))
