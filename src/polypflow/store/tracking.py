"""MLflow: SQLite in the workspace, or the server in MLFLOW_TRACKING_URI.

This uses MLflow's client, since its `start_run` adds the user's name and the script's path.
"""

import logging
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import quote

from filelock import FileLock

from polypflow.errors import PolypflowError
from polypflow.files import atomic
from polypflow.workspace import Workspace

if TYPE_CHECKING:
    from mlflow import MlflowClient

CHAMPION_ALIAS = "champion"
DIGEST_TAG = "polypflow.digest"

_DATABASE = "mlflow.db"


class ModelVersion(NamedTuple):
    digest: str
    source: str
    run_id: str | None


def tracking_uri(workspace: Workspace) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or _sqlite_uri(workspace.root / _DATABASE)


def log_run(
    workspace: Workspace,
    *,
    task: str,
    name: str,
    parameters: Mapping[str, object],
    history: list[dict[str, float]],
    metrics: Mapping[str, float],
    tags: Mapping[str, str],
    status: str = "FINISHED",
) -> str:
    """Record a finished run, and return its id.

    `history` has an entry an epoch. Nested parameters get dotted names, and a value that is a
    path or an address is replaced by its pseudonym.
    """
    with session(workspace) as client:
        from mlflow.entities import Metric, Param

        now_ms = int(time.time() * 1000)
        steps = [*enumerate(history, start=1), (len(history), metrics)]
        run = client.create_run(
            _experiment_id(client, task), run_name=name, tags=dict(_flatten(workspace, tags))
        )
        client.log_batch(
            run.info.run_id,
            params=[Param(key, value) for key, value in _flatten(workspace, parameters)],
            metrics=[
                # Of two values at one step, MLflow shows the later: the final one.
                Metric(key, float(value), now_ms + order, step)
                for order, (step, values) in enumerate(steps)
                for key, value in values.items()
            ],
            synchronous=True,
        )
        client.set_terminated(run.info.run_id, status)
        return run.info.run_id


def mirror_models(
    client: MlflowClient, task: str, versions: Mapping[int, ModelVersion], champion: int | None
) -> None:
    """Add the versions that MLflow lacks, and move its alias. Repeating it changes nothing."""
    name = _name(task)
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name)
    mirrored = _mirrored_versions(client, name)
    for number, (digest, source, run_id) in versions.items():
        if digest not in mirrored:
            tags = {DIGEST_TAG: digest, "polypflow.version": str(number)}
            mirrored[digest] = client.create_model_version(name, source, run_id, tags).version
    if champion is not None and champion in versions:
        client.set_registered_model_alias(name, CHAMPION_ALIAS, mirrored[versions[champion].digest])


@contextmanager
def session(workspace: Workspace) -> Iterator[MlflowClient]:
    """A quiet client, one at a time in a workspace: MLflow makes its tables without a lock."""
    # By default it tries a server that is down for four minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    from mlflow import MlflowClient, MlflowException
    from sqlalchemy.exc import SQLAlchemyError

    logging.getLogger("mlflow").setLevel(logging.ERROR)
    uri, database = tracking_uri(workspace), workspace.root / _DATABASE
    try:
        with FileLock(workspace.root / ".mlflow.lock"):
            if uri == _sqlite_uri(database) and not database.exists():
                with atomic(database) as draft:  # MLflow cannot open one that is half made.
                    MlflowClient(_sqlite_uri(draft)).search_experiments()
            yield MlflowClient(uri, registry_uri=uri)
    except (MlflowException, SQLAlchemyError) as error:
        cause = str(error).strip().splitlines()[0]
        if "Max retries exceeded" in cause:
            cause = "it does not answer. Check the network and MLFLOW_TRACKING_URI"
        message = re.sub(r"(?<=://)[^/\s]*@", "", f"Cannot use MLflow at {uri}: {cause}")
        raise PolypflowError(f"{message.rstrip('.')}.") from error


def _sqlite_uri(database: PurePath) -> str:
    return f"sqlite:///{quote(str(database))}"


def _name(task: str) -> str:
    return f"polypflow-{task}"


def _experiment_id(client: MlflowClient, task: str) -> str:
    experiment = client.get_experiment_by_name(_name(task))
    if experiment is None:
        return client.create_experiment(_name(task))
    if experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    return experiment.experiment_id


def _mirrored_versions(client: MlflowClient, name: str) -> dict[str, str]:
    """MLflow's number for each digest. It differs from ours if someone else added versions."""
    found = client.search_model_versions(f"name = '{name}'")
    return {each.tags[DIGEST_TAG]: each.version for each in found if DIGEST_TAG in each.tags}


def _flatten(
    workspace: Workspace, values: Mapping[str, object], prefix: str = ""
) -> Iterator[tuple[str, str]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from _flatten(workspace, value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", _without_paths(workspace, value)


def _without_paths(workspace: Workspace, value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(_without_paths(workspace, item) for item in value)}]"
    text = str(value)
    # Not Path.is_file, which raises on a long text.
    is_file = os.path.isfile(text)  # noqa: PTH113
    if isinstance(value, PurePath) or is_file or re.match(r"[.~]*/|\w+://", text):
        return f"file-{workspace.pseudonym(text)}"
    return text
