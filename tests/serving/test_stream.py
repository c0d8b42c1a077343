import json
from contextlib import ExitStack

import cv2
import pytest
from websockets import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from polypflow.data.media.video import iter_frames
from support.commands import wait_until
from support.server import metrics_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def jpegs(withdrawal):
    frames = iter_frames(withdrawal)
    return [cv2.imencode(".jpg", one.picture.rgb[..., ::-1])[1].tobytes() for one in frames]


def ask(stream, frame, time_s):
    stream.send(json.dumps({"time_s": time_s}))
    stream.send(frame)
    return json.loads(stream.recv(60))


def test_alerts_follow_the_clients_times(server, jpegs):
    with connect(server.stream_address) as stream:
        answers = [ask(stream, frame, index / 25) for index, frame in enumerate(jpegs)]
        assert ask(stream, b"no picture", 8)["error"]["status"] == 415
        assert ask(stream, jpegs[0], 1)["error"]["status"] == 422
        assert ask(stream, jpegs[0], 9)["model"] == "detection:2"
    first_s = {}
    for answer in answers:
        for alert in answer["alerts"]:
            first_s.setdefault(alert["lesion"], answer["time_s"])
    assert first_s == {1: pytest.approx(1.4, abs=0.29), 2: pytest.approx(5.4, abs=0.29)}


def test_a_burst_is_thinned_and_its_newest_frame_is_answered(server, jpegs):
    with connect(server.stream_address) as stream:
        for frame in jpegs * 2:
            stream.send(frame)
        numbers = [-1]
        while numbers[-1] < 2 * len(jpegs) - 1:
            numbers.append(json.loads(stream.recv(60))["frame"])
    assert numbers == sorted(set(numbers))
    assert len(numbers) < 2 * len(jpegs)


def test_open_streams_do_not_starve_http_and_one_too_many_is_told_so(server, client, jpegs, image):
    wait_until(lambda: not metrics_of(client)["polypflow_queue_length", "streams"], "others to end")
    with ExitStack() as stack:
        streams = [stack.enter_context(connect(server.stream_address)) for _ in range(6)]
        assert all("alerts" in ask(stream, jpegs[0], 0) for stream in streams)
        with connect(server.stream_address) as extra, pytest.raises(ConnectionClosedError) as end:
            extra.recv(60)
        assert end.value.rcvd.code == 1013
        for stream in streams * 10:
            stream.send(jpegs[0])
        assert client.post("/v1/detect", content=image).json()["detections"]


def test_another_site_cannot_open_one(server):
    with (
        pytest.raises(InvalidStatus),
        connect(server.stream_address, origin="https://news.example"),
    ):
        pass
