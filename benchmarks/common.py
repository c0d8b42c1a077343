"""What the benchmarks share: the public data, running `polypflow`, and the peer's set-up."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

import polypflow  # noqa: F401  (switches off the libraries' telemetry, the peer's too)
from polypflow.compute.resources import cpu_count

DATA = (Path(os.environ.get("POLYPFLOW_SHARED", "../shared")) / "data").resolve()
KVASIR = ["--data", DATA / "Kvasir-SEG", "--splits", DATA / "splits/kvasir-seg.csv"]
NEGATIVE_FRAMES = DATA / "PolypGen/sequenceData/negativeOnly"
NEGATIVES = ["--negatives", NEGATIVE_FRAMES, "--splits", DATA / "splits/polypgen-negatives.csv"]


@dataclass(frozen=True)
class Finished:
    document: dict[str, Any]
    seconds: float
    peak_gb: float
    """Of all its processes together, with shared pages counted once."""


def run_polypflow(*arguments: object, watch_memory: bool = True) -> Finished:
    """Watching memory takes a few percent of a core."""
    command = [Path(sys.executable).with_name("polypflow"), *map(str, arguments), "--json"]
    started, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output, psutil.Popen(command, stdout=output) as process:
        while process.poll() is None:
            peak = max(peak, memory_of(process) if watch_memory else 0)
            with suppress(psutil.TimeoutExpired):
                process.wait(3 if watch_memory else None)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return Finished(json.load(output), time.perf_counter() - started, peak / 1e9)


def train_champion(
    task: str, *options: object, workspace: Path, watch_memory: bool = True
) -> Finished:
    """With all of the validation split for validation, and so promoted by hand."""
    where = ["--workspace", workspace]
    run = run_polypflow(
        "train", task, *options, "--set=gate.share=0", *where, watch_memory=watch_memory
    )
    run_polypflow("models", "promote", run.document["model"], *where, watch_memory=False)
    return run


def memory_of(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            with suppress(psutil.Error):
                total += member.memory_full_info().pss
    return total


def print_metrics(title: str, document: dict[str, Any]) -> None:
    print(title, document["counts"])
    for name, figure in document["metrics"].items():
        print(f"  {name:<28}{figure['value']:.3f} ({figure['low']:.3f} to {figure['high']:.3f})")


def prepare_peer(folder: Path) -> None:
    """Call before importing Ultralytics, which would fetch fonts and take one thread."""
    (folder / "Ultralytics").mkdir(parents=True, exist_ok=True)
    for font in ("Arial.ttf", "Arial.Unicode.ttf"):
        (folder / "Ultralytics" / font).touch()
    os.environ.update(
        YOLO_CONFIG_DIR=str(folder), YOLO_VERBOSE="false", OMP_NUM_THREADS=str(cpu_count())
    )


def use_all_cores(*_: object) -> None:
    """Ultralytics leaves one core idle whenever it selects the CPU."""
    import torch

    torch.set_num_threads(cpu_count())
