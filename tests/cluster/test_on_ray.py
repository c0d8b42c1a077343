"""These run in order, on one cluster: the later ones serve what the first has trained."""

import json
import os
import re
import signal
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml

from polypflow.data.phantom.sets import write_stills
from polypflow.data.request import DataRequest
from polypflow.data.sources.pushing import push
from polypflow.pipelines.catalog import find_recipe
from polypflow.pipelines.training import compile_for_cluster
from polypflow.steps.run import RunRequest, shared_record
from polypflow.steps.start import store_request
from polypflow.store.artifacts import open_store
from polypflow.workspace import Workspace
from support.commands import free_port, wait_until
from support.demo import QUICK
from support.pods import Pods
from support.programs import CHART, ROOT, answers, kill_family, program, rendered, running
from support.s3 import BUCKET

pytestmark = [pytest.mark.slow, pytest.mark.lengthy]

STEPS = "begin", "validate", "split", "look-for-changes", "sample-negatives", "augment"
LATER_STEPS = "export", "evaluate", "compare", "register", "gate"


@pytest.fixture(scope="module")
def nodes(cluster):
    return [cluster.add_node(), cluster.add_node()]


@pytest.fixture
def pods_for(cluster, nodes, monkeypatch, tmp_path):
    for name, value in cluster.variables.items():
        if name.startswith(("AWS_", "POLYPFLOW_ARTIFACTS")):
            monkeypatch.setenv(name, value)
    compile_for_cluster("polypflow", tmp_path / "pipeline.yaml")

    def make(job_id, data="stills"):
        root = f"s3://{BUCKET}/cluster/{data}"
        settings = [
            *QUICK,
            "training.workers=2",
            "training.checkpoint_seconds=3",
            "training.epochs=16",
        ]
        request = RunRequest(
            task="detection",
            data=DataRequest(
                data=(f"{root}/polyps",),
                negatives=(f"{root}/polyp-free",),
                patient_pattern=r"(patient\d+)",
            ),
            recipe=find_recipe("detection", "demo", settings).model_dump(mode="json"),
            if_changed=True,
        )
        name = store_request(request, Workspace.at(tmp_path))
        return Pods(tmp_path / "pipeline.yaml", cluster.variables, tmp_path, name, job_id)

    return make


def test_every_step_runs_and_a_lost_node_costs_only_the_work_since_a_checkpoint(
    cluster, nodes, pods_for, tmp_path
):
    write_stills(tmp_path / "phantom")
    push(tmp_path / "phantom", f"s3://{BUCKET}/cluster/stills", delete=False)
    pods, store = pods_for("night-1"), open_store(cluster.variables["POLYPFLOW_ARTIFACTS"])
    assert set(pods.tasks) == {*STEPS, "train", *LATER_STEPS}
    pods.run(*STEPS)

    training = pods.start("train")
    log = training.home / "log"
    wait_until(
        lambda: training.poll() is not None or "Training: 40%" in log.read_text(), "40%", 600
    )
    kill_family(nodes.pop())
    nodes.append(cluster.add_node())
    pods.finish(training)
    assert (
        int(re.search(r"Resuming training from its checkpoint at (\d+)%", log.read_text())[1]) >= 25
    )
    assert "/#/jobs/detection-train-night-1" in log.read_text()

    shown = pods.run(*LATER_STEPS)
    assert shown["metrics"]["artifacts"][0]["metadata"]["map50"] > 0.4
    page = Path(shown["report"]["artifacts"][0]["uri"]).read_text()
    assert page.startswith("# detection:1: promoted")
    for_kfp = (
        page + json.dumps(pods.outputs) + "".join(pods.logs.values()) + json.dumps(cluster.jobs())
    )
    assert "patient0" not in for_kfp
    report = shared_record(Workspace.at(tmp_path), "night-1", "summary")["report"]
    assert b"Detection report" in store.read(report.removeprefix(f"{store.address}/"))
    assert not [key for key in store.list("work") if "/checkpoints/" in key or "/jobs/" in key]
    alias = {"name": "polypflow-detection", "alias": "champion"}
    address = f"{cluster.variables['MLFLOW_TRACKING_URI']}/api/2.0/mlflow/registered-models/alias"
    assert httpx.get(address, params=alias).json()["model_version"]["version"] == "1"

    assert pods_for("night-2").run(*STEPS[:4]) == {"Output": "unchanged"}


def test_a_cancelled_killed_or_retried_step_leaves_no_job(cluster, nodes, pods_for):
    pods = pods_for("night-3", data="absent")
    pods.run("begin")

    def unfinished():
        return {
            one["submission_id"]
            for one in cluster.jobs()
            if one["status"] in ("PENDING", "RUNNING")
        }

    def started(besides=frozenset()):
        pod = pods.start("validate")
        wait_until(lambda: unfinished() - besides, "its job")
        return pod

    # A job that holds both CPUs keeps the steps' jobs from ending by themselves.
    blockers = {f"blocker-{number}" for number in range(2)}
    for name in blockers:
        cluster.dashboard.post(
            "/api/jobs/",
            json={"submission_id": name, "entrypoint": "sleep 600", "entrypoint_num_cpus": 1},
        )
    wait_until(lambda: sum(one["status"] == "RUNNING" for one in cluster.jobs()) == 2, "both CPUs")

    os.killpg(started(blockers).pid, signal.SIGTERM)
    wait_until(lambda: unfinished() == blockers, "the cancelled step's job to end", 60)
    kill_family(started(blockers))
    wait_until(lambda: unfinished() == blockers, "the killed step's job to end", 120)
    kill_family(started(blockers))
    orphans = unfinished()
    retry = started(orphans)
    wait_until(lambda: unfinished() & orphans == blockers, "the first attempt's job to end", 60)
    statuses = [one["status"] for one in cluster.jobs() if "night-3" in one["submission_id"]]
    assert (statuses.count("STOPPED"), statuses.count("FAILED")) == (2, 1)
    for name in blockers:
        cluster.dashboard.post(f"/api/jobs/{name}/stop")

    pods.finish(retry, expect=1)
    assert "polypflow pipeline status night-3" in pods.logs["validate"]
    assert (
        "There is nothing at"
        in shared_record(Workspace.at(pods.folder), "night-3", "error")["message"]
    )
    assert not unfinished()


def test_the_charts_serve_config_starts_and_prometheus_finds_every_metric(cluster, nodes, tmp_path):
    write_stills(tmp_path / "phantom")
    objects, port, prometheus_port = rendered(), free_port(), free_port()
    config = yaml.safe_load(objects["RayService", "polypflow-api"]["spec"]["serveConfigV2"])
    config |= {"proxy_location": "HeadOnly", "http_options": {"host": "127.0.0.1", "port": port}}
    cluster.dashboard.put("/api/serve/applications/", json=config, timeout=200).raise_for_status()
    wait_until(answers(f"http://127.0.0.1:{port}/readyz", timeout=60), "the API", 400)
    token = cluster.variables["POLYPFLOW_API_TOKEN"]
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client:
        assert client.get("/v1/models").status_code == 401
        client.headers["Authorization"] = f"Bearer {token}"
        for image in sorted((tmp_path / "phantom/polyps/images").iterdir())[:100]:
            assert (
                client.post("/v1/detect", content=image.read_bytes()).json()["model"]
                == "detection:1"
            )

    text = (ROOT / "infra/monitoring/prometheus.yaml").read_text().replace("15s", "2s")
    text = text.replace(":8000", f":{port}").replace(":8080", f":{cluster.metrics_port}")
    (tmp_path / "prometheus.yaml").write_text(text.replace("../..", str(ROOT)))
    (tmp_path / "api-token").write_text(token)
    (tmp_path / "ray-token").write_text(cluster.variables["RAY_AUTH_TOKEN"])
    address = f"127.0.0.1:{prometheus_port}"
    command = [
        program("prometheus"),
        "--config.file=prometheus.yaml",
        f"--web.listen-address={address}",
    ]

    def ask(route, **parameters):
        return (
            httpx.get(f"http://{address}/api/v1/{route}", params=parameters)
            .raise_for_status()
            .json()["data"]
        )

    with running(
        command, tmp_path / "prometheus.log", answers(f"http://{address}/-/ready"), cwd=tmp_path
    ):
        panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
        queries = [target["expr"] for panel in panels for target in panel["targets"]]
        queries += [rule["query"] for rule in ask("rules")["groups"][0]["rules"]]
        named = set(re.findall(r"\b(?:polypflow|ray)_\w+", " ".join(queries)))
        assert len(named) > 12
        wait_until(lambda: named <= set(ask("label/__name__/values")), f"all of {named}", 120)
        for query in queries:
            ask("query", query=query)
        assert ask("query", query="polypflow_retraining_failed")["result"][0]["value"][1] == "1"

    doctor = subprocess.run(
        ["polypflow", "doctor", "--json"],
        env=cluster.variables,
        cwd=tmp_path,
        capture_output=True,
        check=True,
    )
    states = {one["check"]: one["state"] for one in json.loads(doctor.stdout)["checks"]}
    assert [states[name] for name in ("storage", "models", "MLflow", "Ray")] == ["ok"] * 4
