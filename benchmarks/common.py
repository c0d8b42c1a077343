"""What the benchmarks share: the public data, running `polypflow`, and the peer's set-up."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

import polypflow  # noqa: F401  (switches off the libraries' telemetry, the peer's too)
from polypflow.compute.resources import cpu_count

POLYPFLOW = Path(sys.executable).with_name("polypflow")
PORT = 8765
ADDRESS = f"http://127.0.0.1:{PORT}"
DATA = (Path(os.environ.get("POLYPFLOW_SHARED", "../shared")) / "data").resolve()
KVASIR = ["--data", DATA / "Kvasir-SEG", "--splits", DATA / "splits/kvasir-seg.csv"]
YOLOV8N = Path(__file__).with_name("yolov8n.yaml")
NEGATIVE_FRAMES = DATA / "PolypGen/sequenceData/negativeOnly"
NEGATIVES = ["--negatives", NEGATIVE_FRAMES, "--splits", DATA / "splits/polypgen-negatives.csv"]


@dataclass(frozen=True)
class Finished:
    document: dict[str, Any]
    seconds: float
    peak_gb: float
    """Of all its processes together, with shared pages counted once."""


def run_program(*command: object, watch_memory: bool = True) -> Finished:
    """Watching memory takes a few percent of a core. It looks less often as time goes on."""
    words, started, peak = list(map(str, command)), time.perf_counter(), 0
    with (
        tempfile.TemporaryFile() as output,
        psutil.Popen(words, stdout=output) as process,
        futures.ThreadPoolExecutor() as waiter,
    ):
        ending = waiter.submit(process.wait)
        while not futures.wait([ending], min(3, (time.perf_counter() - started) / 4)).done:
            peak = max(peak, memory_of(process) if watch_memory else 0)
        seconds = time.perf_counter() - started
        if ending.result():
            raise subprocess.CalledProcessError(process.returncode, words)
        output.seek(0)
        return Finished(json.load(output) if "--json" in words else {}, seconds, peak / 1e9)


def run_polypflow(*arguments: object, watch_memory: bool = True) -> Finished:
    return run_program(POLYPFLOW, *arguments, "--json", watch_memory=watch_memory)


def seconds_of(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@contextmanager
def listening(*command: object) -> Iterator[psutil.Popen]:
    """A server at ADDRESS, once it answers."""
    socket.create_server(("127.0.0.1", PORT)).close()  # The load must reach no one else's server.
    with psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with suppress(httpx.TransportError):
                    if httpx.get(f"{ADDRESS}/docs").is_success:
                        break
                time.sleep(0.2)
            yield server
        finally:
            server.terminate()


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
