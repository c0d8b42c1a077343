"""One traced demo run, which the tests of every later command share."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from polypflow.data.phantom.sets import write_withdrawal
from polypflow.store.registry import Registry
from polypflow.workspace import Workspace
from support.commands import Shell, environment_in
from support.needs import need
from support.sealed import another_version

QUICK = ["training.minutes=null", "training.epochs=20", "training.validations=2", "image_size=96"]
QUICK_OPTIONS = [word for override in QUICK for word in ("--set", override)]
# As on a user's machine: the product must switch off by itself whatever calls home.
_SWITCHES = ("YOLO_", "RAY_", "OPENVINO_", "MLFLOW_", "GX_", "NO_", "DO_NOT_", "HF_HUB_OFFLINE")
AS_A_USER = ["env", *(f"-u{name}" for name in os.environ if name.startswith(_SWITCHES)), "-uCI"]


@dataclass
class Demo:
    shell: Shell
    summary: dict
    trace: Path
    home: Path

    @property
    def images(self):
        return self.shell.workspace / "phantom/detection/polyps/images"

    def copy_to(self, folder):
        return Shell(shutil.copytree(self.shell.workspace, folder / "copy"), self.shell.python)


def traced(trace):
    need(shutil.which("strace"), "strace")
    # strace stops a thread at every call until it meets a listed one. Each begins with the last.
    calls = "trace=connect,sendto,sendmsg,sendmmsg,bind,set_robust_list"
    return [*AS_A_USER, "strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-e", calls, "-o", trace]


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """Its data, workspace, home and Python lie in a folder whose name trips Ray and KFP."""
    folder = tmp_path_factory.mktemp("demo") / "my python3 études"
    shell = Shell(folder / "work space", environment_in(folder / "an environment"))
    trace, home = folder / "calls.txt", folder / "a home"
    home.mkdir()
    summary = shell.json("demo", *QUICK_OPTIONS, prefix=traced(trace), HOME=str(home))
    return Demo(shell, summary, trace, home)


@pytest.fixture(scope="session")
def all_tasks(demo, tmp_path_factory):
    """A copy of the demo's workspace with the other tasks' models too, and their summaries."""
    shell = demo.copy_to(tmp_path_factory.mktemp("all"))
    folds = ["--set", "cross_validation.folds=2", "--set", "training.epochs=3"]
    arms = [
        "--set",
        "cross_validation.compare={Blind: {model.network: none, model.autoencoder: null}}",
    ]
    risk = shell.json("demo", "--task", "risk", *folds, *arms)
    return shell, {"risk": risk, "localization": shell.json("demo", "--task", "localization")}


@pytest.fixture(scope="session")
def for_video(all_tasks, tmp_path_factory):
    """All tasks, with `detection:2` as champion: the same network, with a low threshold.

    How often so brief a training passes its own threshold differs from one CPU to the next.
    """
    folder = tmp_path_factory.mktemp("video")
    shell = Shell(shutil.copytree(all_tasks[0].workspace, folder / "copy"), all_tasks[0].python)
    registry = Registry(Workspace.at(shell.workspace))
    registry.promote("detection", another_version(registry, folder, 0.3).version, 1, "")
    return shell


@pytest.fixture(scope="session")
def withdrawal(tmp_path_factory):
    """A phantom video with polyps from 1 to 2 s and from 5 to 6 s."""
    return write_withdrawal(tmp_path_factory.mktemp("withdrawal") / "Nordmann Kari.mp4")


def beyond_loopback(trace):
    """Calls to another address or to a name server. Fails on a trace that saw no network."""
    calls = [line for line in trace.read_text().splitlines() if "sa_family=AF_INET" in line]
    assert calls
    is_local = ('"127.0.0.1"', '"::1"', '"::ffff:127.0.0.1"')
    return [c for c in calls if "htons(53)" in c or not any(address in c for address in is_local)]
