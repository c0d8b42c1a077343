import os
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from polypflow import progress
from polypflow.data.manifest import Sample
from polypflow.data.media import frames
from polypflow.data.media.frames import load_pictures
from polypflow.data.media.video import hash_video
from polypflow.errors import InputError
from polypflow.files import hash_file
from support.videos import number_of, numbered, write_video


def snapshot(path, media):
    return Sample(
        source="data",
        name=path.name,
        file=str(path),
        media=media,
        content_hash=hash_video(path) if media == "video" else hash_file(path),
        size_bytes=path.stat().st_size,
        modified_ns=path.stat().st_mtime_ns,
        width=96,
        height=64,
        view_xyxy=(0, 0, 96, 64),
        presence="none",
    )


def still(folder, number):
    Image.fromarray(numbered(number)).save(folder / f"{number}.png")
    return snapshot(folder / f"{number}.png", "image")


def video(folder, first):
    path = write_video(folder / f"{first}.mp4", [numbered(first + n) for n in range(100)])
    return snapshot(path, "video")


def numbers(*arguments):
    return [number_of(picture) for picture in load_pictures(*arguments)]


def cached_bytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*.npz"))


@pytest.fixture
def opened(monkeypatch):
    paths = []
    open_video = frames.open_video
    monkeypatch.setattr(
        frames, "open_video", lambda p, side: paths.append(p) or open_video(p, side)
    )
    return paths


@pytest.fixture
def said():
    events = []
    with progress.listening(lambda event: event.total or events.append(event.label)):
        yield events


@pytest.mark.parametrize("cached", [False, True])
def test_stills_and_frames_keep_their_order(cached, tmp_path):
    a, b = video(tmp_path, 100), video(tmp_path, 200)
    samples = [
        *(still(tmp_path, number) for number in range(30)),
        *(replace(a, frame=90), replace(b, time_s=1.0), replace(a, frame=0, time_s=3.0)),
        *(still(tmp_path, 77), b, replace(a, frame=90)),
    ]
    found = numbers(samples, 32, tmp_path / "cache" if cached else None)
    assert found == [*range(30), 190, 225, 100, 77, 250, 190]


def test_stills_are_read_only_a_little_ahead(tmp_path, monkeypatch):
    read = []
    monkeypatch.setattr(frames, "read_image", lambda path, _: read.append(path))
    pictures = load_pictures([still(tmp_path, 1)] * 500, None)
    next(pictures)
    pictures.close()
    assert len(read) < 20


def test_shuffled_videos_are_opened_once_and_then_never(tmp_path, opened):
    videos = video(tmp_path, 100), video(tmp_path, 200)
    samples = [replace(one, frame=n) for n in (70, 3, 40) for one in videos]
    first, second = (list(load_pictures(samples, 32, tmp_path / "cache")) for _ in range(2))
    assert len(opened) == 2
    direct = list(load_pictures(samples, 32))
    assert np.array_equal([p.rgb for p in first + second], [p.rgb for p in direct * 2])
    assert (second[0].width, second[0].height) == (96, 64)


def test_an_interrupted_extraction_resumes(tmp_path):
    clip = video(tmp_path, 0)
    samples = [replace(clip, frame=n) for n in range(20)]

    def interrupt(event):
        if event.done == 12:
            raise KeyboardInterrupt

    with progress.listening(interrupt), pytest.raises(KeyboardInterrupt):
        numbers(samples, None, tmp_path / "cache")
    next((tmp_path / "cache").rglob("3-*.npz")).write_bytes(b"PK\x03\x04 power cut")
    events = []
    with progress.listening(events.append):
        assert numbers(samples, None, tmp_path / "cache") == list(range(20))
    assert {event.total for event in events} == {8}


def test_the_cache_is_bounded(tmp_path, monkeypatch, said):
    monkeypatch.setenv("POLYPFLOW_FRAME_CACHE_GB", "0.0002")
    for first in (100, 200):
        clip = video(tmp_path, first)
        samples = [replace(clip, frame=n) for n in range(30)]
        assert numbers(samples, None, tmp_path / "cache") == list(range(first, first + 30))
        assert 150_000 < cached_bytes(tmp_path / "cache") <= 200_000
    assert cached_bytes(tmp_path / "cache/video-frames" / clip.content_hash) > 150_000
    assert "20 video frames do not fit" in said[0]


def test_a_long_extraction_is_announced(tmp_path, monkeypatch, said):
    clip = video(tmp_path, 0)
    samples = [replace(clip, frame=n) for n in range(40)]
    numbers(samples, None, tmp_path / "quick")
    assert said == []
    monkeypatch.setattr(frames, "_LONG_S", 0)
    numbers(samples, None, tmp_path / "slow")
    assert said[0].startswith("Extracting 40 video frames will take about 1 min and 0.0 GB")


@pytest.mark.parametrize("make", [still, video])
def test_a_changed_file_is_an_error_but_a_touched_one_is_not(make, tmp_path):
    sample, other = make(tmp_path, 1), make(tmp_path, 2)
    os.utime(sample.file, (1, 1))
    assert len(numbers([sample], None, tmp_path / "cache")) == 1
    (tmp_path / other.name).replace(sample.file)
    with pytest.raises(InputError, match=f"{sample.name} has changed"):
        numbers([sample], None, tmp_path / "cache")
    with pytest.raises(InputError, match="no longer be opened"):
        numbers([other], None)
