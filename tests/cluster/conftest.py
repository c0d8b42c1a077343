"""What the chart would start, on loopback: from an installed wheel, each part in its own folder."""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest

from support.commands import NOT_ROOT, free_port, wait_until
from support.demo import AS_A_USER, beyond_loopback, traced
from support.installing import install
from support.programs import answers, program, rendered, running
from support.s3 import BUCKET

RAY_TOKEN, API_TOKEN = "a-token-for-ray-in-tests", "a-token-for-the-api-in-tests"
# `ray start` adds a node only to a cluster that listens beyond loopback.
WORKER = """
import signal, sys
from ray._private import node, parameter

settings = parameter.RayParams(
    gcs_address=sys.argv[1], node_ip_address="127.0.0.1", num_cpus=1, num_gpus=0,
    object_store_memory=10**8, dashboard_agent_listen_port=0,
)
it = node.Node(settings, head=False)
signal.pause()
"""


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The `bin` of an environment with the wheel in it. Its dependencies are this one's."""
    return install(tmp_path_factory.mktemp("wheel"), "wheel")


@pytest.fixture(scope="session")
def mlflow_server(tmp_path_factory):
    """The chart's own commands, with loopback's addresses in place of the cluster's."""
    database_port, port, logs = free_port(), free_port(), tmp_path_factory.mktemp("mlflow")
    pod = rendered()["Deployment", "polypflow-mlflow"]["spec"]["template"]["spec"]
    (migration,), (container,) = pod["initContainers"], pod["containers"]
    variables = os.environ | {one["name"]: one.get("value", "secret") for one in container["env"]}

    def command_of(one):
        text = " ".join(one["command"]).replace(
            "polypflow-postgres:5432", f"127.0.0.1:{database_port}"
        )
        text = text.replace("0.0.0.0", "127.0.0.1").replace("--port=5000", f"--port={port}")
        return [sys.executable, "-m", *text.split()]

    with postgres(database_port, logs / "postgres.log"):
        subprocess.run(command_of(migration), env=variables, check=True)
        address = f"http://127.0.0.1:{port}"
        is_ready = answers(address + container["readinessProbe"]["httpGet"]["path"])
        with running(command_of(container), logs / "mlflow.log", is_ready, env=variables, cwd=logs):
            yield address


@contextmanager
def postgres(port, log):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text("secret")
        options = ["-D", f"{folder}/data", "-U", "mlflow", "-A", "scram-sha-256", "--no-sync"]
        initdb = [*NOT_ROOT, program("initdb"), *options, f"--pwfile={folder}/password"]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL)
        where = ["-h", "127.0.0.1", "-p", str(port)]
        server = [*NOT_ROOT, program("postgres"), "-D", f"{folder}/data", "-k", folder, *where]

        def is_created():
            command = [program("createdb"), *where, "-U", "mlflow", "mlflow"]
            return not subprocess.run(command, env={"PGPASSWORD": "secret"}, check=False).returncode

        with running(server, log, is_created):
            yield


@dataclass
class Cluster:
    variables: dict
    """What the release's ConfigMap and Secrets would hold."""
    dashboard: httpx.Client
    metrics_port: int
    add_node: object

    def jobs(self):
        return [one for one in self.dashboard.get("/api/jobs/").json() if one["submission_id"]]


@pytest.fixture(scope="module")
def cluster(installed, s3_server, mlflow_server):
    """A head with no CPUs, as in the chart. Tests add the workers."""
    port, dashboard_port, metrics_port = (free_port() for _ in range(3))
    objects = rendered()
    own = {
        name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "PYTHON"))
    }
    variables = own | objects["ConfigMap", "polypflow"]["data"] | s3_server.environment
    variables |= {
        "PATH": f"{installed}:{os.environ['PATH']}",
        "POLYPFLOW_ARTIFACTS": f"s3://{BUCKET}/cluster/artifacts",
        "POLYPFLOW_RAY_JOBS": f"http://127.0.0.1:{dashboard_port}",
        "POLYPFLOW_RAY_NODES": "[[2, 1, 0]]",
        "POLYPFLOW_JOB_PATIENCE_S": "30",
        "POLYPFLOW_API_TOKEN": API_TOKEN,
        "MLFLOW_TRACKING_URI": mlflow_server,
        "RAY_AUTH_TOKEN": RAY_TOKEN,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "GLOO_SOCKET_IFNAME": "lo",
        "RES_OPTIONS": "attempts:0",  # PyTorch would ask a name server who its peers are.
    }
    headers = {"Authorization": f"Bearer {RAY_TOKEN}"}
    dashboard = httpx.Client(base_url=variables["POLYPFLOW_RAY_JOBS"], headers=headers, timeout=60)

    def living_nodes():
        nodes = dashboard.get("/api/v0/nodes").json()["data"]["result"]["result"]
        return {node["node_id"] for node in nodes if node["state"] == "ALIVE"}

    with ExitStack() as stack:
        folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True))
        )

        def start(arguments, is_ready):
            home = Path(tempfile.mkdtemp(dir=folder))
            no_cloud = objects["ConfigMap", "polypflow-no-cloud"]["data"]["config"]
            (home / "ray_bootstrap_config.yaml").write_text(no_cloud)
            command = [*traced(home / "calls.txt")[len(AS_A_USER) :], installed / "python"]
            its = variables | {"HOME": str(home), "POLYPFLOW_WORKSPACE": str(home / "workspace")}
            its["RAY_ADDRESS"] = f"127.0.0.1:{port}"  # As KubeRay sets it.
            node = running([*command, *arguments], home / "ray.log", is_ready, env=its, cwd=home)
            return stack.enter_context(node)

        def add_node():
            before = living_nodes()
            return start(["-c", WORKER, f"127.0.0.1:{port}"], lambda: living_nodes() - before)

        head = (
            "-m ray.scripts.scripts start --block --head --num-cpus=0 --num-gpus=0 "
            f"--port={port} --dashboard-port={dashboard_port} --metrics-export-port={metrics_port} "
            f"--dashboard-agent-listen-port={free_port()} --temp-dir={folder}/ray "
            "--object-store-memory=100000000 --disable-usage-stats"
        )
        start(head.split(), answers(f"{dashboard.base_url}/api/v0/nodes", headers=headers))
        wait_until(living_nodes, "the head")
        yield Cluster(variables, dashboard, metrics_port, add_node)
        calls = [line for trace in folder.glob("*/calls.txt") for line in beyond_loopback(trace)]
        # A cluster's nodes listen on every interface, but must reach for nothing.
        assert [call for call in calls if " bind(" not in call] == []
