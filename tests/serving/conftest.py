import shutil
from pathlib import Path

import pytest

from support.commands import Shell
from support.demo import beyond_loopback, traced
from support.server import looped, started


@pytest.fixture(scope="package")
def server(for_video, tmp_path_factory):
    """One for all these tests, traced to its end. Whoever changes its champion restores it."""
    folder = tmp_path_factory.mktemp("serve")
    shell = Shell(shutil.copytree(for_video.workspace, folder / "served"), for_video.python)
    settings = ["--set=poll_s=0.2", "--set=limits.requests=8", "--set=limits.streams=6"]
    with started(shell, *settings, prefix=traced(folder / "calls.txt")) as running:
        yield running
    assert beyond_loopback(folder / "calls.txt") == []
    logs = b"".join(f.read_bytes() for f in (shell.workspace / "logs").rglob("*") if f.is_file())
    assert logs
    for private in (b"Nordmann", b"JFIF", b"ftypisom"):
        assert private not in logs


@pytest.fixture(scope="package")
def client(server):
    return server.client


@pytest.fixture(scope="session")
def long_video(withdrawal, tmp_path_factory):
    """It has 40 lesions, and takes some seconds."""
    return looped(withdrawal, tmp_path_factory.mktemp("long") / "long.mp4", times=20)


@pytest.fixture(scope="session")
def image(demo):
    """The JPEG in which the detector is surest of a polyp."""
    results = demo.shell.json("predict", "detection", demo.images)["results"]
    surest = max(results, key=lambda one: max((d["score"] for d in one["detections"]), default=0))
    return Path(surest["file"]).read_bytes()
