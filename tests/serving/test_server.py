import json
import signal

import httpx
import psutil
import pytest

from support.commands import Shell, free_port, wait_until
from support.demo import beyond_loopback, traced

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    return tmp_path_factory.mktemp("serve") / "calls.txt"


@pytest.fixture(scope="module")
def client(all_tasks, trace):
    port = free_port()
    with all_tasks[0].start("serve", "--port", port, prefix=traced(trace)) as tracer:
        try:
            assert f"http://127.0.0.1:{port}" in tracer.stdout.readline(), tracer.stderr.read()
            with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client:
                yield client
        finally:
            processes = psutil.Process(tracer.pid).children(recursive=True)
            for server in psutil.Process(tracer.pid).children():
                server.send_signal(signal.SIGTERM)
        wait_until(lambda: not psutil.wait_procs(processes, timeout=0)[1], "the server's end", 60)
    assert tracer.returncode == 0


def test_the_served_answer_equals_predicts(demo, client):
    images = sorted(demo.images.iterdir())[:6]
    predicted = demo.shell.json("predict", "detection", *images)
    assert any(result["detections"] for result in predicted["results"])
    for image, result in zip(images, predicted["results"], strict=True):
        expected = {"model": "detection:1", "notes": predicted["notes"]} | result
        del expected["file"]
        assert client.post("/v1/detect", files={"file": image.read_bytes()}).json() == expected
        assert client.post("/v1/detect", content=image.read_bytes()).json() == expected


def test_the_served_risk_equals_predicts(all_tasks, client):
    shell = all_tasks[0]
    images = sorted(shell.workspace.glob("phantom/risk/captures/*.jpg"))[:4]
    predicted = shell.json("predict", "risk", *images, *(f"--lesion={name}" for name in "aabb"))
    files = [("file", image.read_bytes()) for image in images]
    form = {"lesions": '["a", "a", "b", "b"]', "heat_map": "true"}
    served = client.post("/v1/risk", files=files, data=form).json()
    for key in ("model", "detector", "verdict", "rule", "lesions"):
        assert served[key] == predicted[key]
    assert served["detector"] == "detection:1"
    for ours, theirs in zip(served["captures"], predicted["captures"], strict=True):
        assert (ours["box"], ours["probability"]) == (theirs["box"], theirs["probability"])
        assert ours["heat_map"].startswith("data:image/jpeg;base64,")


@pytest.mark.parametrize(
    "form",
    [{"boxes": "[[9, 9, 900, 99]]"}, {"boxes": "[null, null]"}, {"boxes": "[[1"}, {"box": "1"}],
)
def test_a_bad_risk_form_is_refused(demo, client, form):
    files = {"file": next(demo.images.iterdir()).read_bytes()}
    assert client.post("/v1/risk", files=files, data=form).status_code == 422


def test_the_served_localization_equals_predicts(all_tasks, client):
    shell = all_tasks[0]
    video = min(shell.workspace.glob("phantom/localization/videos/polyp/*.mp4"))
    (predicted,) = shell.json("predict", "localization", video)["results"]
    served = client.post("/v1/localize?overlay=true", content=video.read_bytes()).json()
    assert (served["probability"], served["frames"]) == (
        predicted["probability"],
        predicted["frames"],
    )
    assert served["overlay"].startswith("data:video/mp4;base64,")
    refusal = client.post("/v1/localize", content=b"not a video")
    assert (refusal.status_code, refusal.json()["detail"][:10]) == (422, "The upload")


def test_health_readiness_and_models(client):
    assert client.get("/healthz").status_code == 200
    assert "detection:1" in client.get("/readyz").json()["ready"]
    assert client.get("/v1/models").json()["models"][0]["thresholds"]["confidence"] > 0
    assert "/v1/detect" in json.dumps(client.get("/openapi.json").json())


@pytest.mark.parametrize(
    ("path", "request_parts", "status"),
    [
        ("/v1/detect", {"content": b"not a picture"}, 422),
        ("/v1/detect", {}, 422),
        ("/v1/detect", {"content": b"x", "headers": {"content-type": "multipart/form-data"}}, 400),
        ("/v1/detect", {"content": iter([bytes(2**20)] * 65)}, 413),
        ("/v1/nothing", {}, 404),
    ],
)
def test_errors_are_problem_documents(client, path, request_parts, status):
    response = client.post(path, **request_parts)
    assert (response.status_code, response.json()["status"]) == (status, status)
    assert response.headers["content-type"] == "application/problem+json"


def test_it_reaches_and_listens_on_nothing_beyond_loopback(client, trace):
    assert beyond_loopback(trace) == []


def test_a_port_in_use_is_refused_at_once(demo, client):
    assert "--port" in demo.shell.run("serve", "--port", client.base_url.port, expect=2).stderr


def test_a_workspace_without_a_model_is_refused(tmp_path):
    assert "no model to serve" in Shell(tmp_path).run("serve", expect=2).stderr
