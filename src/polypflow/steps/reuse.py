"""A step is reused when its inputs, the recipe keys that it reads and the code are unchanged."""

import shutil
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

import polypflow
from polypflow import progress
from polypflow.files import atomic, hash_file, hash_values
from polypflow.recipes import flatten
from polypflow.steps.run import Run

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


def build_once(run: Run, folder: Path, build: Callable[[Path], None]) -> str:
    """Fill the folder, whole or not at all, unless that was done before. Returns its name."""
    step = folder.name.partition("-")[0]
    with FileLock(folder.with_name(f".{folder.name}.lock")):
        if folder.exists():
            progress.say(f"Reused the {step} step: nothing that it reads has changed.")
            run.write("reused", run.read("reused") | {step: folder.name})
        else:
            for killed_draft in folder.parent.glob(f".*.{folder.name}"):
                shutil.rmtree(killed_draft)
            with atomic(folder) as draft:
                draft.mkdir()
                build(draft)
    return folder.name
