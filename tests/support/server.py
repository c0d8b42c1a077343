"""A real `polypflow serve`, and what tests ask of it."""

import signal
from contextlib import contextmanager
from dataclasses import dataclass

import httpx
import psutil
from prometheus_client.parser import text_string_to_metric_families

from polypflow.data.media.video import iter_frames
from polypflow.data.media.writing import video_writer
from polypflow.store.registry import Registry
from polypflow.workspace import Workspace
from support.commands import Shell, free_port, wait_until


@dataclass
class Server:
    shell: Shell
    client: httpx.Client
    process: psutil.Process

    @property
    def registry(self):
        return Registry(Workspace.at(self.shell.workspace))

    @property
    def stream_address(self):
        return f"ws://127.0.0.1:{self.client.base_url.port}/v1/stream"

    def replica(self, deployment):
        title = f"ServeReplica:polypflow:{deployment}"
        living = (one for one in self.process.children(recursive=True) if one.status() != "zombie")
        (found,) = [one for one in living if title in " ".join(one.cmdline())]
        return found


@contextmanager
def started(shell, *options, token=None, prefix=(), **variables):
    port = free_port()
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    variables["POLYPFLOW_API_TOKEN"] = token or ""
    with shell.start("serve", "--port", port, *options, prefix=prefix, **variables) as command:
        process = psutil.Process(command.pid)
        try:
            assert f"127.0.0.1:{port}" in command.stdout.readline(), command.stderr.read()
            address = f"http://127.0.0.1:{port}"
            with httpx.Client(base_url=address, headers=headers, timeout=120) as client:
                yield Server(shell, client, process)
        finally:
            processes = process.children(recursive=True)
            for server in process.children() if prefix else [process]:
                server.send_signal(signal.SIGTERM)
        wait_until(lambda: not psutil.wait_procs(processes, timeout=0)[1], "the server's end", 60)
    assert command.returncode == 0


def submit(client, file, **options):
    response = client.post("/v1/procedures", content=file.read_bytes(), params=options)
    assert response.status_code == 202, response.text
    return response.headers["location"]


def ended(client, path):
    wait_until(lambda: client.get(path).json()["status"] not in ("waiting", "running"), path)
    return client.get(path).json()


def under_way(client, path):
    wait_until(lambda: client.get(path).json()["progress"] > 0, "progress")
    assert client.get(path).json()["status"] == "running"


def looped(video, path, times):
    frames = [frame.picture.rgb for frame in iter_frames(video)]
    with video_writer(path) as add_frame:
        for index, rgb in enumerate(frames * times):
            add_frame(rgb, index / 25)
    return path


def metrics_of(client):
    """By name, then the labels' values."""
    order = {"task": 0, "route": 0}
    return {
        (
            one.name,
            *(one.labels[k] for k in sorted(one.labels, key=lambda k: order.get(k, 1))),
        ): one.value
        for family in text_string_to_metric_families(client.get("/metrics").text)
        for one in family.samples
    }
