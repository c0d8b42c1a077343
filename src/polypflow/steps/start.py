"""How a run begins on a cluster, where its steps share nothing but the artifact store."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from polypflow.errors import InputError
from polypflow.files import hash_values
from polypflow.recipes import flatten
from polypflow.steps.run import SHARED, RunRequest
from polypflow.store.artifacts import open_store
from polypflow.workspace import Workspace


def store_request(request: RunRequest, workspace: Workspace) -> str:
    """Returns its name, which is all that KFP is told of it."""
    if not workspace.artifacts.startswith("s3://"):
        raise InputError("Set POLYPFLOW_ARTIFACTS to the s3:// address that the cluster uses.")
    for place in _places(request):
        if "://" not in place:
            bucket = "/".join(workspace.artifacts.split("/")[:3])
            target = f"{bucket}/data/{place.rstrip('/').rpartition('/')[2]}"
            raise InputError(
                f"The cluster cannot read {place}. Upload it, and give that address in its place:\n"
                f"{shlex.join(['polypflow', 'data', 'push', place, target])}"
            )
    shared = request.model_copy(update={"is_shared": True})
    name = hash_values(shared.model_dump(mode="json", exclude={"created"}))[:20]
    open_store(workspace.artifacts).write(
        _key(name), shared.model_dump_json(exclude={"created"}).encode()
    )
    return name


def begin(run: str, request: str, job_id: str) -> str:
    """The run's id. A local run has one; on a cluster, each of KFP's runs becomes one of ours."""
    if run:
        return run
    store = open_store(Workspace.of_process().artifacts)
    try:
        asked = RunRequest.model_validate_json(store.read(_key(request)))
    except FileNotFoundError:
        raise InputError(
            f"{store.address} has no request {request!r}. Start runs with `polypflow pipeline`, "
            "with POLYPFLOW_ARTIFACTS set to that address."
        ) from None
    store.write(f"{SHARED}/runs/{job_id}/request.json", asked.model_dump_json().encode())
    return job_id


def _key(name: str) -> str:
    return f"{SHARED}/requests/{name}.json"


def _places(request: RunRequest) -> Iterator[str]:
    data = request.data
    yield from (*data.data, *data.negatives, *data.splits, *data.suites)
    yield from filter(None, (data.pathology, data.label_map))
    values: dict[str, Any] = flatten(request.recipe)
    for key, value in values.items():
        if key.endswith((".weights", "_with")) and value and Path(value).expanduser().exists():
            yield value
