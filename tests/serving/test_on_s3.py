"""A server as a hospital would leave it: with a token, limits, and its state in S3."""

from contextlib import closing

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect
from websockets import InvalidStatus
from websockets.sync.client import connect

from polypflow.store.registry import Registry
from polypflow.workspace import Workspace
from support.browser import browser_page
from support.commands import Shell, free_port, wait_until
from support.relay import Relay
from support.server import ended, started, submit, under_way
from support.videos import write_video

pytestmark = [pytest.mark.slow, pytest.mark.lengthy]

TOKEN = "a-token-for-these-tests"
LIMITS = ["video_mib=20", "video_minutes=3", "video_megapixels=0.1", "procedures=2"]


def test_tokens_limits_outages_and_a_restart(
    for_video, image, long_video, withdrawal, s3_server, s3_bucket, tmp_path, monkeypatch
):
    local = Registry(Workspace.at(for_video.workspace))
    detector, risk_model = local.open("detection"), local.open("risk")
    monkeypatch.setenv("POLYPFLOW_ARTIFACTS", f"s3://{s3_bucket}/served")
    registry = Registry(Workspace.at(tmp_path))
    registry.promote("detection", registry.register(detector.folder).version, None, "")
    options = [f"--set=limits.{o}" for o in LIMITS]

    with closing(Relay(int(s3_server.endpoint.rpartition(":")[2]))) as relay:
        variables = {"token": TOKEN, "AWS_ENDPOINT_URL_S3": relay.address}
        variables["MLFLOW_TRACKING_URI"] = f"http://127.0.0.1:{free_port()}"  # It is down.
        with started(Shell(tmp_path), *options, **variables) as server:
            client = server.client
            check_tokens(server, image)
            check_limits(client, tmp_path)

            assert client.post("/v1/risk", content=image).status_code == 404
            registry.promote("risk", registry.register(risk_model.folder).version, None, "")
            wait_until(lambda: "risk:1" in client.get("/readyz").text, "a task's first model")
            assert client.post("/v1/risk", content=image).json()["model"] == "risk:1"

            jobs = submit(client, long_video), submit(client, withdrawal, video="plain")
            assert client.post("/v1/procedures", content=image).status_code == 429
            under_way(client, jobs[0])
            relay.cut()
            assert client.post("/v1/procedures", content=image).status_code == 503
            assert client.post("/v1/detect", content=image).json()["model"] == "detection:1"

        with started(Shell(tmp_path), *options, **variables) as server:
            client = server.client
            assert "Cannot reach" in client.get("/v1/models").json()["problems"]["detection"]
            assert client.post("/v1/detect", content=image).json()["model"] == "detection:1"
            relay.mend()
            assert [ended(client, job)["lesion_count"] for job in jobs] == [40, 2]
            check_the_page_with_a_token(client, jobs[1])


def check_tokens(server, image):
    with httpx.Client(base_url=server.client.base_url) as stranger:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": TOKEN}):
            assert stranger.post("/v1/detect", content=image, headers=headers).status_code == 401
        for path in ("/metrics", "/v1/models", "/v1/procedures", "/web/..%2f..%2fv1%2fmodels"):
            assert stranger.get(path).status_code == 401
        assert stranger.get("/healthz").status_code == stranger.get("/").status_code == 200
    with pytest.raises(InvalidStatus), connect(server.stream_address):
        pass
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with connect(server.stream_address, additional_headers=headers) as stream:
        stream.send(image)
        assert "alerts" in stream.recv(60)


def check_limits(client, folder):
    def refusal(content):
        answer = client.post("/v1/procedures", content=content).json()
        assert answer["status"] == 413
        return answer["detail"]

    small, large = np.zeros((64, 64, 3), np.uint8), np.zeros((400, 400, 3), np.uint8)
    long = write_video(folder / "long.mkv", [small] * 3, ticks=[0, 1, 25 * 200])
    assert "3 minutes" in refusal(long.read_bytes())
    assert "megapixels" in refusal(write_video(folder / "large.mp4", [large] * 3).read_bytes())
    assert "20 MiB" in refusal(iter([bytes(2**20)] * 21))


def check_the_page_with_a_token(client, job):
    files = client.get(job).json()["files"]
    address = client.base_url.join(files["video.mp4"])
    assert httpx.get(address).status_code == 200
    assert httpx.get(str(address).replace("video.mp4", "report.html")).status_code == 401
    with browser_page(client.base_url) as page:
        page.get_by_label("This server needs its token").fill(TOKEN)
        page.keyboard.press("Enter")
        page.get_by_role("link", name="2 lesions").click()
        expect(page.locator("#boxes div")).to_have_text("1", timeout=60_000)
