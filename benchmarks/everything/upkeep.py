"""The commands that look after models, runs and a cluster. Most do little but start."""

import os
import shutil
import sys
from collections.abc import Callable
from functools import cache
from unittest.mock import patch

import peers
from common import DATA, POLYPFLOW, Finished, run_polypflow, run_program, seconds_of
from everything.inputs import Inputs
from everything.table import SCALES, row

from polypflow.store.artifacts import open_store
from polypflow.store.registry import Registry
from polypflow.workspace import Workspace
from support.kfp_server import NAMESPACE, TOKEN, FakeKfp, http_server
from support.s3 import BUCKET, seaweedfs
from support.sealed import another_version


@cache
def importing(module: str) -> tuple[str, Callable[[object], float]]:
    seconds = run_program(sys.executable, "-c", f"import {module}", watch_memory=False).seconds
    return f"importing `{module}`", lambda _: seconds


def once(name: str, run: Finished, module: str) -> None:
    """For a command whose input does not grow."""
    floor, seconds = importing(module)
    ratio = run.seconds / seconds(None)
    print(f"| `{name}` | | {run.seconds:.3g} s | | {run.peak_gb:.2f} GB | {floor} | {ratio:.1f} |")


def registry(inputs: Inputs) -> None:
    own = Inputs(inputs.output("registry"))
    for scale in SCALES:
        workspace = shutil.copytree(inputs.workspace(scale), own.workspace(scale))
        first, models = min(workspace.glob("runs/*")), Registry(Workspace.at(workspace))
        for number in range(1, 5 * scale):
            shutil.copytree(first, f"{first}-{number}", ignore=shutil.ignore_patterns("ray"))
            another_version(models, workspace, threshold=number / 100)

    def timed(name: str, *words: object, floor: str) -> None:
        def run(scale: int) -> Finished:
            given = [word(scale) if callable(word) else word for word in words]
            return own.run(*name.split(), *given, scale=scale)

        row(name, "5 versions and runs", run, *importing(floor))

    once("--help", run_program(POLYPFLOW, "--help"), "typer")
    timed("models list", floor="typer")
    timed("models show", "detection", floor="typer")
    timed("models promote", "detection:2", floor="mlflow")
    timed("models rollback", "detection", floor="mlflow")
    timed("runs list", floor="typer")
    timed("runs show", lambda scale: min(own.workspace(scale).glob("runs/*")).name, floor="typer")
    timed("data forget", "nobody", floor="pandas")
    timed("runs prune", "--older-than=0", floor="typer")
    checkpoint = peers.write_checkpoint(peers.yolov8n(inputs.folder), inputs.folder)
    once("models import", own.run("models", "import", checkpoint), "torch")
    exported = own.run("models", "export", "detection", "--output", own.output("export"))
    once("models export", exported, "torch")
    once("doctor", own.run("doctor"), "torch")


def cluster(inputs: Inputs) -> None:
    """SeaweedFS, and the tests' stand-in for Kubeflow's server."""
    (folder := inputs.output("s3")).mkdir(parents=True)
    kfp = FakeKfp(DATA.parent / "schemas/kfp-v2beta1.swagger.json")
    with seaweedfs(folder) as s3, http_server(kfp.answer) as address:
        settings = {"KFP_HOST": address, "KFP_NAMESPACE": NAMESPACE, "KFP_TOKEN": TOKEN}
        settings["ARTIFACTS"] = f"s3://{BUCKET}/artifacts"
        with patch.dict(
            os.environ, s3.environment | {f"POLYPFLOW_{k}": v for k, v in settings.items()}
        ):
            store = open_store(f"s3://{BUCKET}")
            row(
                "data push",
                "120 files",
                lambda scale: run_polypflow(
                    "data", "push", inputs.stills(60 * scale), f"s3://{BUCKET}/{scale}"
                ),
                "uploading",
                lambda _: seconds_of(lambda: store.upload(inputs.stills(600), "floor")),
            )
            request = ["detection", "--data", f"s3://{BUCKET}/1"]
            for name, words in {
                "pipeline compile": ["--output", folder / "pipeline.yaml"],
                "pipeline submit": request,
                "pipeline status": [],
                "pipeline schedule create": ["nightly", *request, "--cron", "0 1 * * *"],
                "pipeline schedule list": [],
            }.items():
                once(name, run_polypflow(*name.split(), *words), "kfp")
