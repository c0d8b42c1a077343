"""A step is reused when its inputs, the recipe keys that it reads and the code are unchanged."""

import secrets
import shutil
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

import polypflow
from polypflow import progress
from polypflow.errors import PolypflowError
from polypflow.files import atomic, hash_file, hash_values
from polypflow.recipes import flatten
from polypflow.steps.run import SHARED, Run

_LIBRARIES = ("albumentations", "opencv-python-headless", "openvino", "timm", "torch")


@cache
def code_version() -> str:
    sources = sorted(Path(polypflow.__file__).parent.rglob("*.py"))
    libraries = [version(name) for name in (*_LIBRARIES, "ultralytics-opencv-headless")]
    return hash_values([hash_file(source) for source in sources], libraries)[:16]


def result_folder(run: Run, step: str, *inputs: object) -> Path:
    """Where the step's result for these inputs belongs."""
    prefixes = run.recipe.KEYS_READ_BY[step]
    keys = {k: value for k, value in flatten(run.request.recipe).items() if k.startswith(prefixes)}
    if "model.weights" in keys and (weights := run.starting_weights()):
        keys["model.weights"] = hash_file(weights)
    digest = hash_values(run.request.task, inputs, keys, code_version())
    return run.workspace.steps / f"{step}-{digest[:20]}"


def result(run: Run, name: str) -> Path:
    """An earlier step's folder, which on a cluster another machine may have made."""
    folder = run.workspace.steps / name
    with _locked(folder):
        if not (folder.exists() or _fetched(run, folder)):
            raise PolypflowError(f"The result {name} is gone. Run the pipeline again.")
    return folder


def build_once(run: Run, folder: Path, build: Callable[[Path], None]) -> str:
    """Fill the folder, whole or not at all, unless that was done before. Returns its name."""
    step = folder.name.partition("-")[0]
    run.note_use(folder.name)
    with _locked(folder):
        if _is_published(run, folder) if run.is_shared else folder.exists():
            progress.say(f"Reused the {step} step: nothing that it reads has changed.")
            run.write("reused", run.read("reused") | {step: folder.name})
        else:
            for stale in [*folder.parent.glob(f".*.{folder.name}"), folder]:
                shutil.rmtree(stale, ignore_errors=True)
            with atomic(folder) as draft:
                draft.mkdir()
                build(draft)
            publish(run, folder)
    return folder.name


def publish(run: Run, folder: Path) -> None:
    """Of two runs that make one result at once, the first stands whole, and both go on with it."""
    if not run.is_shared:
        return
    own = f"{_key(folder)}/{secrets.token_hex(4)}"
    run.store.upload(folder, own)
    try:
        run.store.create(f"{_key(folder)}.done", own.encode())
    except FileExistsError:
        run.store.delete(own)
        shutil.rmtree(folder)


def _fetched(run: Run, folder: Path) -> bool:
    if not (run.is_shared and _is_published(run, folder)):
        return False
    with atomic(folder) as draft:
        draft.mkdir()
        run.store.download(run.store.read(f"{_key(folder)}.done").decode(), draft)
    return True


def _is_published(run: Run, folder: Path) -> bool:
    try:
        return bool(run.store.read(f"{_key(folder)}.done"))
    except FileNotFoundError:
        return False


def _key(folder: Path) -> str:
    return f"{SHARED}/steps/{folder.name}"


def _locked(folder: Path) -> FileLock:
    return FileLock(folder.with_name(f".{folder.name}.lock"))
