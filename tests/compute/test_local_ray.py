import ipaddress
import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from polypflow.compute.local_ray import connect, local_ray, scratch_folder
from polypflow.errors import PolypflowError
from support.commands import free_port
from support.demo import beyond_loopback, traced
from support.needs import need

pytestmark = pytest.mark.slow

COMMAND = """
import json, os, sys, time
from pathlib import Path
from polypflow.compute.local_ray import connect, local_ray, scratch_folder, shell_safe_python

with local_ray(Path(sys.argv[1])):
    facts = {"pid": os.getpid(), "folder": str(scratch_folder()), "imported": "ray" in sys.modules}
    if sys.argv[2] == "running":
        connect()
        import ray

        def work():
            print("from a worker", flush=True)
            return os.environ["HOME"]

        facts["home"] = ray.get(ray.remote(work).remote())
        facts["shell"] = os.system(f"{shell_safe_python()} -c 'import polypflow'")
        busy = ray.remote(lambda: time.sleep(600)).remote()
    print(json.dumps(facts), flush=True)
    time.sleep(600)
"""


def kill_and_expect_no_remains(facts):
    command = psutil.Process(facts["pid"])
    family = command.children(recursive=True)
    command.kill()
    deadline = time.monotonic() + 20
    while any(map(is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert family
    assert not list(filter(is_alive, family))
    assert not Path(facts["folder"]).exists()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def is_loopback(text):
    address = ipaddress.ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def listening_addresses(pid):
    family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
    sockets = [
        each for process in family if is_alive(process) for each in process.net_connections()
    ]
    return [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]


def test_a_private_ray_in_awkward_folders_dies_with_its_command(tmp_path):
    need(shutil.which("strace"), "strace")
    home, temporary = tmp_path / "my home", tmp_path / ("long temporary folder " * 5)
    home.mkdir()
    temporary.mkdir()
    (tmp_path / "my env").symlink_to(sys.prefix)
    trace, logs = tmp_path / "trace", tmp_path / "my logs"
    tracing = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmmsg", "-o", trace]
    with socket.create_server(("127.0.0.1", 0)) as other_cluster:
        other_port = other_cluster.getsockname()[1]
        variables = {"HOME": home, "TMPDIR": temporary, "RAY_ADDRESS": f"127.0.0.1:{other_port}"}
        with subprocess.Popen(
            [*tracing, tmp_path / "my env/bin/python", "-c", COMMAND, logs, "running"],
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as command:
            facts = json.loads(command.stdout.readline())
            try:
                listeners = listening_addresses(facts["pid"])
            finally:
                kill_and_expect_no_remains(facts)
            assert command.stdout.read() == ""

    assert (facts["home"], facts["shell"], facts["imported"]) == (str(home), 0, False)
    assert listeners
    assert all(is_loopback(each.ip) for each in listeners)
    reached = re.findall(r'_port=htons\((\d+)\)[^"]*"([^"]+)"', trace.read_text())
    assert reached
    assert all(is_loopback(ip) and int(port) not in (53, other_port) for port, ip in reached)
    assert [*home.iterdir(), *temporary.iterdir()] == []
    assert any("from a worker" in log.read_text() for log in logs.glob("worker-*.out"))


def test_ray_dies_with_a_command_killed_while_it_starts(tmp_path):
    arguments = [sys.executable, "-c", COMMAND, tmp_path, "starting"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE) as command:
        facts = json.loads(command.stdout.readline())
        deadline = time.monotonic() + 30
        while not (tmp_path / "gcs_server.out").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        kill_and_expect_no_remains(facts)


def test_a_ray_that_died_is_reported_and_cleaned_up(tmp_path):
    before = set(psutil.Process().children())
    with local_ray(tmp_path) as variables:
        folder = scratch_folder()
        (head,) = set(psutil.Process().children()) - before
        head.kill()
        with pytest.raises(PolypflowError, match=r"head\.log"):
            connect()
    assert not folder.exists()
    assert "RAY_AUTH_TOKEN" in variables.keys() - os.environ.keys()


@pytest.mark.alone
def test_serve_stays_on_loopback_and_the_token_is_required(tmp_path):
    from ray import serve

    script = "import sys, ray; ray._raylet.GcsClient(sys.argv[1]).internal_kv_get(b'key')"
    with local_ray(tmp_path):
        connect()
        serve.start(proxy_location="Disabled")
        echo = serve.run(serve.deployment(lambda text: text, name="echo").bind(), route_prefix=None)
        assert echo.remote("hello").result() == "hello"
        listeners = listening_addresses(os.getpid())
        stranger = subprocess.run(
            [sys.executable, "-c", script, (scratch_folder() / "address").read_text()],
            env=os.environ | {"RAY_AUTH_TOKEN": "wrong"},
            capture_output=True,
            text=True,
            timeout=60,
        )
        serve.shutdown()
    assert listeners
    assert [each for each in listeners if not is_loopback(each.ip)] == []
    assert "AuthenticationError" in stranger.stderr


DASHBOARD = """
import os, sys, time
from pathlib import Path
import httpx
from polypflow.compute.local_ray import connect, local_ray

with local_ray(Path(sys.argv[1]), int(sys.argv[2])):
    connect()
    import ray

    named = ray.remote(type("Trial", (), {"go": lambda self: 1})).options(name="arm a").remote()
    ray.get(named.go.remote())
    address = f"http://127.0.0.1:{sys.argv[2]}/api/v0/actors"
    assert httpx.get(address).status_code == 401
    token = {"Authorization": f"Bearer {os.environ['RAY_AUTH_TOKEN']}"}
    assert "arm a" in httpx.get(address, headers=token, timeout=60).text
    time.sleep(5)  # The dashboard asks after the cloud once it is up.
"""


def test_the_dashboard_needs_the_token_and_calls_nobody(tmp_path):
    command = [sys.executable, "-c", DASHBOARD, tmp_path / "logs", str(free_port())]
    subprocess.run([*traced(tmp_path / "calls.txt"), *command], check=True, timeout=300)
    assert beyond_loopback(tmp_path / "calls.txt") == []
