"""One run is broken off at each step in turn, and resumed each time."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil
import pytest

from polypflow.files import hash_file
from polypflow.store.artifacts import files_under
from support.commands import Shell, free_port, has_ended, side_by_side, wait_until
from support.demo import QUICK_OPTIONS
from support.server import looped

pytestmark = [pytest.mark.slow, pytest.mark.lengthy]

FAULTS = Path(__file__).parents[1] / "support/faults"
SPOTS = [
    r"validate .*validation\.html",
    r"split .*splits\.parquet",
    r"look_for_changes .*seconds\.json",
    r"sample_negatives .*manifest\.parquet",
    r"augment .*\.augment-\w+/",
    r"other .*history\.json",  # A worker's last checkpoint.
    r"train .*weights\.safetensors",
    r"export .*history\.json",
    r"evaluate .*card\.md",
    r"compare .*seconds\.json",
    r"register .*bundles/.*graph\.bin",
    r"gate .*promotions/",
]
ANY_MODEL_WILL_DO = "gate.margins={map50_95: 1, recall_small: 1, frame_false_positive_rate: 1}"
CHANGES = ["negatives.ratio=0.1", "training.epochs=3", "training.checkpoint_seconds=1"]
# As a terminal starts it: in a group of its own, whatever this process ignores.
IN_A_TERMINAL = ["env", "--default-signal=INT", "setsid"]


@contextmanager
def small_disk(folder):
    """Yields how to run a command that sees it at `folder`, and where this process sees it."""
    script = 'mount -t tmpfs -o size=800m tmpfs "$0" && echo mounted && exec cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        prefix = ["nsenter", f"--target={holder.pid}", "-U", "-m", "--preserve-credentials"]
        yield prefix, Path(f"/proc/{holder.pid}/root{folder}")


def test_a_fault_at_each_step_harms_nothing_and_the_run_resumes(demo, tmp_path):
    side_by_side(partial(break_each_step, demo), ["kill", "full disk"], tmp_path)


def break_each_step(demo, fault, folder):
    with small_disk(folder) as (prefix, disk):
        workspace = shutil.copytree(demo.shell.workspace, disk / "copy")
        shell = Shell(folder / "copy")
        ask = partial(shell.json, prefix=prefix)
        earlier = [*files_under(workspace / "runs"), *files_under(workspace / "artifacts")]
        before = list(map(hash_file, earlier))
        command = [
            "demo",
            *QUICK_OPTIONS,
            *(f"--set={one}" for one in (*CHANGES, ANY_MODEL_WILL_DO)),
        ]
        faulty = {"PYTHONPATH": str(FAULTS), "FAULT": fault, "FAULT_FILE": str(folder / "filler")}

        for spot in [*SPOTS, r"gate .*decisions/"]:
            code = -signal.SIGKILL if fault == "kill" else 1
            ended = shell.run(*command, prefix=prefix, expect=code, FAULT_AT=spot, **faulty)
            assert fault == "kill" or "is full" in ended.stderr, (spot, ended.stderr)
            assert ask("models", "show", "detection")["version"] == (1 if spot in SPOTS else 2)
            assert ask("runs", "list")["runs"][-1]["status"] in ("interrupted", "failed")
            (disk / "filler").unlink()
            command = ["runs", "resume"]
            if spot.startswith("train"):  # As if Ray had been rewriting it.
                next(workspace.glob("steps/checkpoints/*/checkpoint_manager*")).write_text("")

        summary = ask(*command)
        assert (summary["champion"], summary["promoted"]) == ("detection:2", True)
        assert [model["version"] for model in ask("models", "list")["models"]] == [1, 2]
        assert ask("predict", "detection", min(demo.images.iterdir()))["model"] == "detection:2"
        assert list(map(hash_file, earlier)) == before


def interrupt(command):
    family = psutil.Process(command.pid).children(recursive=True)
    os.killpg(command.pid, signal.SIGINT)
    errors = command.communicate(timeout=60)[1]
    wait_until(lambda: has_ended(family), "every process to end", 10)
    assert "Traceback" not in errors
    return family, errors


def test_ctrl_c_in_training_leaves_no_process(demo, tmp_path):
    shell = demo.copy_to(tmp_path)
    shutil.rmtree(shell.workspace / "runs")
    with shell.start("demo", "--minutes", 10, prefix=IN_A_TERMINAL) as command:
        logs = partial(shell.workspace.glob, "runs/*/events.jsonl")
        wait_until(lambda: any('"Training"' in log.read_text() for log in logs()), "training")
        family, errors = interrupt(command)
    assert len(family) > 4
    assert "polypflow runs resume" in errors


def test_ctrl_c_in_an_analysis_leaves_no_half_result(demo, withdrawal, tmp_path):
    options = [looped(withdrawal, tmp_path / "long.mp4", times=20), "--output", tmp_path / "out"]
    with demo.shell.start("analyze", *options, prefix=IN_A_TERMINAL) as command:
        wait_until(lambda: any(tmp_path.glob(".*out/*")), "the analysis to begin")
        interrupt(command)
    assert [path.name for path in tmp_path.iterdir()] == ["long.mp4"]


def test_ctrl_c_in_the_server_leaves_no_process(demo, tmp_path):
    with demo.copy_to(tmp_path).start(
        "serve", "--port", free_port(), prefix=IN_A_TERMINAL
    ) as command:
        assert "Serving on" in command.stdout.readline()
        assert len(interrupt(command)[0]) > 4
