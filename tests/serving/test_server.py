import json
import re
import shlex
import subprocess
import sys
from pathlib import Path

import cv2
import pytest

from support.commands import Shell
from support.manual import commands_of
from support.programs import ROOT
from support.server import ended, metrics_of

pytestmark = pytest.mark.slow


def test_the_served_answer_equals_predicts(demo, for_video, client):
    images = sorted(demo.images.iterdir())[:6]
    predicted = for_video.json("predict", "detection", *images)
    assert any(result["detections"] for result in predicted["results"])
    for image, result in zip(images, predicted["results"], strict=True):
        expected = {"model": "detection:2", "notes": predicted["notes"]} | result
        del expected["file"]
        assert client.post("/v1/detect", files={"file": image.read_bytes()}).json() == expected
        assert client.post("/v1/detect", content=image.read_bytes()).json() == expected


def test_the_served_risk_equals_predicts(for_video, client):
    shell = for_video
    images = sorted(shell.workspace.glob("phantom/risk/captures/*.jpg"))[:4]
    predicted = shell.json("predict", "risk", *images, *(f"--lesion={name}" for name in "aabb"))
    files = [("file", image.read_bytes()) for image in images]
    form = {"lesions": '["a", "a", "b", "b"]', "heat_map": "true"}
    served = client.post("/v1/risk", files=files, data=form).json()
    for key in ("model", "detector", "verdict", "rule", "lesions"):
        assert served[key] == predicted[key]
    assert served["detector"] == "detection:2"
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


def test_the_served_localization_equals_predicts(for_video, client):
    shell = for_video
    video = min(shell.workspace.glob("phantom/localization/videos/polyp/*.mp4"))
    (predicted,) = shell.json("predict", "localization", video)["results"]
    served = client.post("/v1/localize?overlay=true", content=video.read_bytes()).json()
    assert (served["probability"], served["frames"]) == (
        predicted["probability"],
        predicted["frames"],
    )
    assert served["overlay"].startswith("data:video/mp4;base64,")
    refusal = client.post("/v1/localize", content=b"not a video")
    assert (refusal.status_code, refusal.json()["detail"][:10]) == (415, "The upload")


def test_health_readiness_and_models(client):
    assert client.get("/healthz").status_code == 200
    assert "detection:2" in client.get("/readyz").json()["ready"]
    assert client.get("/v1/models").json()["models"][0]["thresholds"]["confidence"] > 0
    assert "/v1/detect" in json.dumps(client.get("/openapi.json").json())


@pytest.mark.parametrize(
    ("path", "request_parts", "status"),
    [
        ("/v1/detect", {"content": b"not a picture"}, 415),
        ("/v1/detect", {"content": b"\xff\xd8\xff cut off"}, 422),
        ("/v1/procedures", {"content": b"not a video"}, 415),
        ("/v1/procedures", {}, 422),
        ("/v1/procedures?video=3d", {"content": b"x"}, 422),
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


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://news.example"},
        {"Origin": "http://127.0.0.1:9"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "rebound.example", "Origin": "http://rebound.example"},
    ],
)
def test_another_site_cannot_call_it_through_a_browser(client, headers):
    assert client.get("/v1/models").status_code == 200
    assert client.get("/v1/models", headers=headers).status_code == 403
    assert client.post("/v1/procedures", content=b"x", headers=headers).status_code == 403


@pytest.mark.parametrize(("token", "cause"), [("", "needs a token"), ("short", "16 or more")])
def test_listening_beyond_loopback_needs_a_real_token(tmp_path, token, cause):
    options = {"expect": 2, "POLYPFLOW_API_TOKEN": token}
    assert cause in Shell(tmp_path).run("serve", "--host", "0.0.0.0", **options).stderr


def test_metrics_show_latency_alerts_and_drift(demo, client):
    def send(change):
        for file in sorted(demo.images.iterdir())[::2]:
            image = cv2.imencode(".jpg", change(cv2.imread(str(file))))[1]
            assert client.post("/v1/detect", content=image.tobytes()).is_success
        return metrics_of(client)

    usual, dark = send(lambda image: image), send(lambda image: image // 2)
    brightness = "polypflow_drift", "detection", "brightness"
    assert usual[brightness] < 0.25 < dark[brightness]
    assert ("polypflow_drift", "detection", "score") in usual
    assert usual["polypflow_frames_total", "/v1/detect", "alert"] > 100
    assert dark["polypflow_request_seconds_count", "/v1/detect", "200"] >= 360
    assert dark["polypflow_queue_length", "detection"] == 0


def test_schemathesis_finds_no_server_error(client, tmp_path):
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{client.base_url}/openapi.json",
    ]
    command += ["--checks", "not_a_server_error", "--max-examples", "10", "--seed", "1"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
    assert int(re.search(r"Tested: (\d+)", result.stdout)[1]) >= 15


def test_a_port_in_use_is_refused_at_once(demo, client):
    assert "--port" in demo.shell.run("serve", "--port", client.base_url.port, expect=2).stderr


def test_a_workspace_without_a_model_is_refused(tmp_path):
    assert "no model to serve" in Shell(tmp_path).run("serve", expect=2).stderr


def test_the_manuals_examples(client, image, withdrawal, tmp_path):
    for name in ("frame.jpg", "a.jpg", "b.jpg"):
        (tmp_path / name).write_bytes(image)
    (tmp_path / "procedure.mp4").symlink_to(withdrawal)
    lines = [one for one in commands_of(ROOT / "docs/serving.md") if one.startswith("curl")]
    lines = [shlex.split(one.replace(":8000", f":{client.base_url.port}")) for one in lines]
    found, judged, job = (json.loads(subprocess.check_output(one, cwd=tmp_path)) for one in lines)
    assert found["detections"]
    assert {capture["image"] for capture in judged["captures"]} == {0, 1}
    assert ended(client, f"/v1/procedures/{job['id']}")["status"] == "finished"
