import socket

import pytest

from support.server import ended, submit, under_way

pytestmark = pytest.mark.slow


def test_a_job_equals_analyze_and_its_upload_is_deleted(server, client, withdrawal):
    form = {"file": (withdrawal.name, withdrawal.read_bytes())}
    accepted = client.post("/v1/procedures", files=form, data={"patient": "Nordmann"})
    job = ended(client, accepted.headers["location"])
    analysed = server.shell.json("analyze", withdrawal, "--no-video")
    assert (job["status"], job["lesion_count"]) == ("finished", 2)
    assert job["summary"] == {key: analysed[key] for key in job["summary"]}
    part = client.get(job["files"]["video.mp4"], headers={"Range": "bytes=4-7"})
    assert (part.status_code, part.content) == (206, b"ftyp")
    assert not list(server.shell.workspace.rglob("upload"))

    assert client.delete(accepted.headers["location"]).status_code == 204
    assert client.get(job["files"]["video.mp4"]).status_code == 404
    assert not list(server.shell.workspace.rglob(job["id"]))


def test_a_cancelled_job_stops_and_leaves_nothing(server, client, long_video, withdrawal):
    path, following = submit(client, long_video), submit(client, withdrawal, video="none")
    under_way(client, path)
    assert client.get(following).json()["status"] == "waiting"
    assert client.post(f"{path}/cancel").json()["status"] == "cancelled"
    assert ended(client, following)["status"] == "finished"
    assert client.post(f"{following}/cancel").json()["status"] == "finished"
    kept = server.shell.workspace / "artifacts/procedures/jobs" / path.rpartition("/")[2]
    assert {file.suffix for file in kept.rglob("*") if file.is_file()} == {".json"}


def test_a_video_that_breaks_halfway_fails_with_the_cause(client, withdrawal, tmp_path):
    content = bytearray(withdrawal.read_bytes())
    middle = len(content) // 2
    content[middle : middle + 20_000] = b"\xff" * 20_000
    (tmp_path / "broken.mp4").write_bytes(content)
    job = ended(client, submit(client, tmp_path / "broken.mp4"))
    assert (job["status"], job["error"][:22]) == ("failed", "The upload is cut off,")


def test_an_upload_cannot_make_the_decoder_open_a_file_or_an_address(client, withdrawal):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/a.ts"
        for target in (address, withdrawal):
            playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{target}\n#EXT-X-ENDLIST\n"
            for text in (playlist, f"ffconcat version 1.0\nfile '{target}'\n"):
                for route in ("/v1/procedures", "/v1/localize"):
                    assert client.post(route, content=text).status_code == 415
        with pytest.raises(BlockingIOError):
            listener.accept()
