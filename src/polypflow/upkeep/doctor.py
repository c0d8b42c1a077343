"""`polypflow doctor`: what this machine and its settings can and cannot do."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

from packaging.requirements import Requirement

from polypflow.compute.cluster import ADDRESS_VARIABLE, jobs_client
from polypflow.compute.local_ray import local_ray, machine
from polypflow.errors import PolypflowError
from polypflow.store import tracking
from polypflow.store.artifacts import open_store
from polypflow.store.registry import Registry
from polypflow.tasks import TASKS
from polypflow.workspace import Workspace

State = Literal["ok", "note", "failed"]
Answer = tuple[State, str]

_ROOMY_GB = 5


class Finding(NamedTuple):
    check: str
    state: State
    detail: str
    """What was found or, where it failed, how to mend it."""


def examine(workspace: Workspace, more: Mapping[str, Callable[[], Answer]]) -> Iterator[Finding]:
    checks: dict[str, Callable[[], Answer]] = {
        "versions": _versions,
        "workspace": lambda: _workspace(workspace),
        "storage": lambda: _storage(workspace),
        "models": lambda: _models(workspace),
        "MLflow": lambda: _mlflow(workspace),
        "Ray": lambda: _ray(workspace),
        "GPUs": _gpus,
        **more,
    }
    for name, check in checks.items():
        try:
            yield Finding(name, *check())
        except (PolypflowError, OSError) as error:
            yield Finding(name, "failed", str(error))


def _versions() -> Answer:
    faults = []
    for wanted in map(Requirement, metadata.requires("polypflow") or ()):
        if not wanted.marker:
            found = _version_of(wanted.name)
            if not (found and wanted.specifier.contains(found, prereleases=True)):
                faults.append(f"{wanted.name} is {found or 'missing'}, not {wanted.specifier}")
    if _version_of("opencv-python"):
        faults.append("opencv-python lies over opencv-python-headless")
    if faults:
        return "failed", f"{'; '.join(faults)}. Install again in a new environment."
    found = ", ".join(
        f"{name} {_version_of(name)}" for name in ("polypflow", "torch", "ray", "kfp")
    )
    if not _version_of("sam2"):
        return "note", f"{found}. Localization's masks need the extra polypflow[sam]."
    return "ok", found


def _version_of(name: str) -> str | None:
    with suppress(metadata.PackageNotFoundError):
        return metadata.version(name)
    return None


def _workspace(workspace: Workspace) -> Answer:
    nearest = next(place for place in (workspace.root, *workspace.root.parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return "failed", f"Cannot write in {nearest}. Give another --workspace."
    free_gb = shutil.disk_usage(nearest).free / 1e9
    if free_gb < _ROOMY_GB:
        return "note", f"Only {free_gb:.1f} GB are free. See: polypflow runs prune"
    return "ok", f"{workspace.root}, with {free_gb:.0f} GB free"


def _storage(workspace: Workspace) -> Answer:
    store, key = open_store(workspace.artifacts), f"doctor-{secrets.token_hex(8)}"
    store.create(key, b"first")
    try:
        with suppress(FileExistsError):
            store.create(key, b"second")
        is_conditional = store.read(key) == b"first"
    finally:
        store.delete(key)
    if not is_conditional:
        return "failed", f"{store.address} ignores If-None-Match. Use an S3 server that honours it."
    return "ok", f"{store.address} reads, writes, and refuses to write a key twice"


def _models(workspace: Workspace) -> Answer:
    champions = [bundle.name for bundle in Registry(workspace).choose([]).values()]
    if not champions:
        return "note", f"There is no champion. Run `polypflow train` for {' or '.join(TASKS)}."
    return "ok", f"{', '.join(champions)}: the checksums hold"


def _mlflow(workspace: Workspace) -> Answer:
    with tracking.session(workspace) as client:
        client.search_experiments(max_results=1)
    is_server = os.environ.get("MLFLOW_TRACKING_URI")
    return "ok", "Its server answers" if is_server else "SQLite in the workspace"


def _ray(workspace: Workspace) -> Answer:
    if address := os.environ.get(ADDRESS_VARIABLE):
        client = jobs_client()
        theirs = client._do_request("GET", "/api/version").json()["ray_version"]
        if theirs != (ours := metadata.version("ray")):
            return "failed", f"The cluster has Ray {theirs}, not {ours}. Give it polypflow's image."
        return "ok", f"The cluster at {address} takes jobs"
    with local_ray(workspace.root / "logs"):
        cpus, gpus = machine()
    return "ok", f"A local one starts, with {cpus} CPUs and {gpus} GPUs"


def _gpus() -> Answer:
    import torch

    from polypflow.runtime.devices import best_device, gains_by_bfloat16

    precision = "bfloat16" if gains_by_bfloat16(best_device()) else "float32"
    if torch.cuda.is_available():
        names = [torch.cuda.get_device_name(one) for one in range(torch.cuda.device_count())]
        return "ok", f"{', '.join(names)}, in {precision}"
    if shutil.which("nvidia-smi") and Path("/dev/nvidia0").exists():
        needs = f"a driver for CUDA {torch.version.cuda}" if torch.version.cuda else "a CUDA build"
        return (
            "failed",
            f"PyTorch cannot use the GPU. It needs {needs}; check CUDA_VISIBLE_DEVICES.",
        )
    return "note", f"None. All runs on the CPU, in {precision}."


def weights_check(repositories: Mapping[str, str]) -> Answer:
    """It downloads nothing. `repositories` gives the task that starts from each."""
    from huggingface_hub import try_to_load_from_cache

    absent = [
        f"{name} ({task})"
        for name, task in repositories.items()
        if not isinstance(try_to_load_from_cache(name, "model.safetensors"), str)
    ]
    if not absent:
        return "ok", "Those of every default recipe are on this machine"
    return "note", (
        f"Training will download {', '.join(absent)} from Hugging Face. With no internet, bring "
        "them in as docs/offline.md says."
    )
