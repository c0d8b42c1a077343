import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

from support.commands import wait_until
from support.sealed import another_version
from support.server import ended, metrics_of, submit, under_way

pytestmark = pytest.mark.slow


@contextmanager
def load(client, image, callers=2):
    """Yields the answers so far."""
    answers, finished = [], threading.Event()

    def call():
        while not finished.wait(0.01):
            answers.append(client.post("/v1/detect", content=image))

    with ThreadPoolExecutor(callers) as pool:
        running = [pool.submit(call) for _ in range(callers)]
        try:
            wait_until(lambda: answers, "a first answer")
            yield answers
        finally:
            finished.set()
    for one in running:
        one.result()


def test_a_promotion_and_a_rollback_fail_no_request(server, client, image, withdrawal, tmp_path):
    registry = server.registry
    new = another_version(registry, tmp_path, 0.9999)
    with load(client, image) as answers, connect(server.stream_address) as stream:
        job = submit(client, withdrawal, video="none")
        registry.promote("detection", new.version, 2, "")
        wait_until(lambda: answers[-1].json()["model"] == new.name, "the new model")
        stream.send(image)
        assert json.loads(stream.recv(60))["model"] == "detection:2"
        registry.rollback("detection")
        wait_until(lambda: answers[-1].json()["model"] == "detection:2", "the old model")
    assert {answer.status_code for answer in answers} == {200}
    counts = {(one.json()["model"], bool(one.json()["detections"])) for one in answers}
    assert counts == {("detection:2", True), (new.name, False)}
    assert ended(client, job)["summary"]["models"]["detection"] == "detection:2"


@pytest.mark.parametrize("is_sealed_so", [False, True])
def test_a_damaged_champion_is_refused(server, client, image, tmp_path, is_sealed_so):
    def spoil(folder):
        (folder / "graph.xml").write_text("not a graph")

    registry = server.registry
    new = another_version(registry, tmp_path, 0.5 + is_sealed_so / 4, *[spoil] * is_sealed_so)
    spoil(new.folder)
    with load(client, image) as answers:
        registry._promotions("detection").record("promote", new.version, 2, "")
        wait_until(lambda: client.get("/v1/models").json()["problems"], "the refusal")
        assert metrics_of(client)["polypflow_champion_unavailable", "detection"] == 1
        registry.rollback("detection")
        wait_until(lambda: not client.get("/v1/models").json()["problems"], "the all-clear")
    assert {(one.status_code, one.json()["model"]) for one in answers} == {(200, "detection:2")}


def test_killed_replicas_recover_and_lose_no_request_or_job(server, client, image, long_video):
    job = submit(client, long_video, video="none")
    under_way(client, job)
    with load(client, image) as answers:
        for deployment in ("procedures", "detection"):
            server.replica(deployment).kill()
        count = len(answers)
        wait_until(lambda: len(answers) > count + 20, "answers from a new replica")
    assert {answer.status_code for answer in answers} == {200}
    assert ended(client, job)["lesion_count"] == 40
    attempts = server.shell.workspace.glob(f"artifacts/procedures/jobs/{job[15:]}/attempts/*")
    assert len(list(attempts)) == 2


def test_past_its_queue_it_refuses_and_then_goes_on(client, image):
    release = threading.Event()

    def slowly():
        yield image[:100]
        release.wait(60)
        yield image[100:]

    with ThreadPoolExecutor(8) as pool:
        held = [pool.submit(client.post, "/v1/detect", content=slowly()) for _ in range(8)]
        wait_until(lambda: metrics_of(client)["polypflow_queue_length", "detection"] == 8, "eight")
        refusals = [client.post("/v1/detect", content=image) for _ in range(80)]
        release.set()
    assert {(one.status_code, one.headers["retry-after"]) for one in refusals} == {(429, "1")}
    assert {one.result().status_code for one in held} == {200}
    assert client.post("/v1/detect", content=image).status_code == 200
