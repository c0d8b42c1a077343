"""Run `polypflow` as a user does."""

import json
import os
import random
import site
import socket
import subprocess
import sys
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import psutil

MAIN = "from polypflow.cli.main import main; main()"
# In a user namespace, root is someone else: it has no privileges, and can still read its Python.
NOT_ROOT = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []


def environment_in(folder):
    """A Python environment at `folder` that has this one's packages."""
    venv.create(folder, symlinks=True)
    (packages,) = folder.glob("lib/*/site-packages")
    lines = [f"import site; site.addsitedir({path!r})" for path in site.getsitepackages()]
    (packages / "shared.pth").write_text("\n".join(lines))
    return folder / "bin" / "python"


@dataclass
class Shell:
    workspace: Path
    python: Path | str = sys.executable

    def start(self, *arguments, prefix=(), **variables):
        command = [*prefix, self.python, "-c", MAIN, *arguments, "--workspace", self.workspace]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(list(map(str, command)), env=os.environ | variables, **pipes)

    def run(self, *arguments, expect=0, **options):
        with self.start(*arguments, **options) as process:
            try:
                output, errors = process.communicate(timeout=900)
            finally:
                process.kill()
        assert process.returncode == expect, errors
        assert "Traceback" not in errors, errors
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def json(self, *arguments, **options):
        return json.loads(self.run(*arguments, "--json", **options).stdout)


def side_by_side(check, cases, folder):
    """Each case in a folder and on a core of its own, for commands that would leave one idle."""

    def run(case, core):
        os.sched_setaffinity(0, {core})  # For this thread and what it starts.
        (folder / case).mkdir()
        check(case, folder / case)

    with ThreadPoolExecutor(len(cases)) as pool:
        list(pool.map(run, cases, cycle(os.sched_getaffinity(0))))


def free_port():
    """Above Ray's own, and below those that Linux hands out. SeaweedFS also takes it + 10000."""
    lane = os.environ.get("PYTEST_XDIST_WORKER") == "gw1"
    candidates = random.Random().sample(range(20000 + lane, 22700, 2), 200)
    return next(port for port in candidates if _is_free(port) and _is_free(port + 10000))


def _is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def wait_until(condition, what, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"Waited {seconds} s for {what}."
        time.sleep(0.1)


def has_ended(processes):
    def lives(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(lives, processes))
