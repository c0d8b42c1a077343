"""A Ray cluster that is not the command's own."""

import json
import os
from typing import Any

from polypflow.errors import InputError, PolypflowError

ADDRESS_VARIABLE = "POLYPFLOW_RAY_JOBS"
JOB_VARIABLE = "POLYPFLOW_RAY_JOB"
NODES_VARIABLE = "POLYPFLOW_RAY_NODES"
"""The workers that an autoscaler may start, as JSON: [[count, CPUs, GPUs], ...]."""


def on_cluster() -> bool:
    """Whether this process is part of a job there."""
    return JOB_VARIABLE in os.environ


def jobs_client() -> Any:
    from ray.job_submission import JobSubmissionClient

    if not (address := os.environ.get(ADDRESS_VARIABLE)):
        raise InputError(f"Set {ADDRESS_VARIABLE} to Ray's Jobs API, as in http://HEAD:8265.")
    os.environ["RAY_API_SERVER_ADDRESS"] = address  # Ray's variables would win over the argument.
    try:
        return JobSubmissionClient(address)
    except Exception as error:  # Ray raises another kind for each of network, token and version.
        raise PolypflowError(
            f"Cannot use Ray at {address} ({type(error).__name__}). Check {ADDRESS_VARIABLE}, "
            "and that RAY_AUTH_MODE=token and RAY_AUTH_TOKEN are set."
        ) from error


def nodes_of_cluster() -> list[tuple[int, int]] | None:
    """The CPUs and GPUs of each node that it can have. None where only Ray itself can tell."""
    if not (groups := json.loads(os.environ.get(NODES_VARIABLE) or "[]")):
        return None
    return [(cpus, gpus) for count, cpus, gpus in groups for _ in range(count)]


def join_cluster() -> list[tuple[int, int]]:
    """Returns its nodes."""
    import ray

    ray.init("auto", ignore_reinit_error=True)
    living = (node["Resources"] for node in ray.nodes() if node["Alive"])
    return nodes_of_cluster() or [
        (int(one.get("CPU", 0)), int(one.get("GPU", 0))) for one in living
    ]
