"""Real servers from `.tools`, each on loopback and each ended with its test."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil
import yaml

from support.commands import wait_until
from support.needs import need

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/polypflow"


def program(name):
    found = shutil.which(name, path=ROOT / ".tools/bin") or shutil.which(name)
    need(found, f"{name}: micromamba create -y -p .tools -f infra/test-servers.yaml")
    return found


def kill_family(process):
    """It, and all that it has started."""
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        family = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGKILL)
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.kill()


@contextmanager
def running(command, log, is_ready, **options):
    with (
        log.open("ab") as output,
        subprocess.Popen(
            [*map(str, command)], stdout=output, stderr=output, start_new_session=True, **options
        ) as process,
    ):
        try:
            wait_until(lambda: process.poll() is not None or is_ready(), log.stem)
            assert process.poll() is None, log.read_text()[-3000:]
            yield process
        finally:
            kill_family(process)


def answers(address, **options):
    def ask():
        with suppress(httpx.TransportError):
            return httpx.get(address, **options).is_success

    return ask


def rendered(*options):
    """The chart's objects, by kind and name."""
    command = [program("helm"), "template", "polypflow", CHART, *options]
    documents = filter(None, yaml.safe_load_all(subprocess.check_output(command)))
    return {(one["kind"], one["metadata"]["name"]): one for one in documents}
