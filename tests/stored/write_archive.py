"""Store what this version writes, for later versions to open. Run it once for each new format.

PYTHONPATH=tests python tests/stored/write_archive.py tests/stored/format-2.tar.xz

The data is phantom, and the weights repeat a short pattern so that they compress.
"""

import json
import shutil
import sys
import tarfile
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

from polypflow.data.phantom.sets import write_lesions, write_procedures, write_stills
from polypflow.pipelines import catalog
from polypflow.store.registry import Registry
from polypflow.workspace import Workspace
from support.commands import Shell
from support.reviews import review
from support.stored import answers_of


def train(shell, task, request):
    """Version 1 is promoted, replaced by its twin with patterned weights, and pruned."""
    options = ["--recipe=demo", "--set=training.minutes=null", "--set=training.steps=8"]
    options += [f"--data={one}" for one in request.data]
    options += [f"--negatives={one}" for one in request.negatives]
    options += [f"--join={key}={value}" for key, value in request.join]
    options += [f"--pathology={request.pathology}"] if request.pathology else []
    options += [f"--patient-pattern={request.patient_pattern}"] if request.patient_pattern else []
    shell.run("train", task, *options)
    shell.run("models", "promote", f"{task}:1")
    steps = shell.workspace / "steps"
    (file,) = steps.glob("train-*/weights.safetensors")
    weights = load_file(file)
    save_file({k: np.resize(one.ravel()[:61], one.shape) for k, one in weights.items()}, file)
    remove(*steps.glob("export-*"), *steps.glob("evaluate-*"))
    shell.run("train", task, *options)
    shell.run("models", "promote", f"{task}:2")
    Registry(Workspace.at(shell.workspace)).prune(task, 1)
    remove(*(one for one in steps.iterdir() if not one.name.startswith("splits-")))


def remove(*paths):
    for path in paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def main(archive, folder):
    kept, data = folder / "stored", folder / "data"
    shell = Shell(kept / "workspace")
    train(shell, "detection", write_stills(data / "stills", patients=16))
    train(shell, "risk", write_lesions(data / "lesions", patients=30))
    train(shell, "localization", write_procedures(data / "videos", patients=20, frames=6))
    review(Workspace.at(shell.workspace), 1, "confirmed")
    for pattern in ("cache", "runs/*/ray", "runs/*/*.log", "runs/*/*.html", "runs/*/*.jsonl"):
        remove(*shell.workspace.glob(pattern))
    for name in ("recipes", "studies"):
        shutil.copytree(Path(catalog.__file__).with_name(name), kept / name)
    shutil.copy(min((data / "stills/polyps/images").iterdir()), kept / "image.jpg")
    (kept / "answers.json").write_text(json.dumps(answers_of(kept)))
    with tarfile.open(archive, "w:xz") as file:
        file.add(kept, ".")


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as name, chdir(name):  # MLflow records the working folder.
        main(target, Path(name))
