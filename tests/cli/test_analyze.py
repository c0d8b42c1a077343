import csv
import json
from pathlib import Path

import av
import numpy as np
import pytest
from sklearn.datasets import load_sample_image

from polypflow.data.media.video import iter_frames
from polypflow.store.registry import Registry
from polypflow.workspace import Workspace
from support.commands import Shell
from support.videos import write_video

pytestmark = pytest.mark.slow


def test_each_lesion_is_told_once_in_every_file(for_video, withdrawal):
    result = for_video.json("analyze", withdrawal)
    times = [(lesion["first_s"], lesion["last_s"]) for lesion in result["lesions"]]
    assert np.allclose(times, [(1, 2), (5, 6)], atol=0.35)
    assert all(lesion["verdict"] and lesion["rule"] for lesion in result["lesions"])
    truth = json.loads(withdrawal.with_suffix(".json").read_text())["frames"]
    for lesion in result["lesions"]:
        best = lesion["best_frames"][0]
        assert np.allclose(best["box"], truth[best["frame"]][0]["bbox"], atol=14)
    with Path(result["table"]).open(encoding="utf-8-sig") as table:
        assert [row["verdict"] for row in csv.DictReader(table)] == [
            lesion["verdict"] for lesion in result["lesions"]
        ]
    with av.open(result["video"]) as video:
        (stream,) = video.streams
        assert (stream.codec.name, stream.cctx.pix_fmt, stream.frames) == ("h264", "yuv420p", 175)
        assert stream.cctx.width < 235, "The side panel is cut off."
    assert "unvalidated" in Path(result["report"]).read_text()
    assert not any(b"Nordmann" in file.read_bytes() for file in Path(result["folder"]).iterdir())


def test_a_detector_alone_on_true_times_with_the_room_blanked(for_video, withdrawal, tmp_path):
    frames = [frame.picture.rgb for frame in iter_frames(withdrawal)][:60]
    room = np.zeros_like(frames[0])
    room[:, 56:280] = load_sample_image("china.jpg")[100:324, 200:424]
    ticks = [*range(5), *range(250, 310)]
    video = write_video(tmp_path / "paused.mkv", [room] * 5 + frames, ticks=ticks)
    detector = Registry(Workspace.at(for_video.workspace)).open("detection").folder
    options = ["analyze", video, "--model", detector, "--output", tmp_path / "out"]

    result = Shell(tmp_path / "empty").json(*options)
    (lesion,) = result["lesions"]
    assert lesion["first_s"] == pytest.approx(11, abs=0.3)
    assert lesion["verdict"] is lesion["outline"] is result["verdict"] is None
    assert sum("There is no" in note for note in result["notes"]) == 2
    brightness = [frame.picture.rgb.max() for frame in iter_frames(Path(result["video"]))]
    assert max(brightness[:5]) < 5 < min(brightness[5:])
    assert "not an empty folder" in Shell(tmp_path / "empty").run(*options, expect=2).stderr


def test_a_file_that_is_no_video_leaves_nothing(for_video, tmp_path):
    (tmp_path / "notes.mp4").write_text("not a video")
    options = ["analyze", tmp_path / "notes.mp4", "--output", tmp_path / "out"]
    assert "notes.mp4" in for_video.run(*options, expect=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.mp4"]


def test_evaluate_on_annotated_video_and_against_another_model(for_video, withdrawal):
    options = ["--data", withdrawal.parent, "--against", "detection:1"]
    result = for_video.json("evaluate", "detection", *options)
    figures = {name: one["value"] for name, one in result["metrics"].items()}
    assert (result["counts"]["lesions on video"], figures["lesion_sensitivity"]) == (2, 1)
    assert figures["first_detection_s"] >= figures["first_detection_s_untracked"] + 0.1
    assert figures["false_alerts_per_minute"] <= figures["false_alerts_per_minute_untracked"]
    found = [point["frame_sensitivity"] for point in result["curves"]["froc_untracked"]]
    assert found == sorted(found, reverse=True)
    assert found[0] > found[-1]
    assert {one["verdict"] for one in result["differences"]} == {"too little evidence to tell"}
    assert (
        result["degraded"]["darkness"]["map50_95"] != result["degraded"]["as they are"]["map50_95"]
    )
    assert "FROC" in Path(result["report"]).read_text()
