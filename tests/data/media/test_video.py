import socket
from fractions import Fraction

import av
import numpy as np
import pytest

from polypflow.data.media import codecs
from polypflow.data.media.containers import ContainerClip
from polypflow.data.media.video import (
    hash_video,
    iter_frames,
    probe_video,
    sample_frames,
)
from polypflow.errors import InputError, LimitError
from support.videos import frames_at_indices, frames_at_times, number_of, numbered, write_video

COUNT = 250
FRAMES = [numbered(number) for number in range(COUNT)]
KINDS = {
    "h264.mp4": {},
    "index-first.mp4": {"muxer": {"movflags": "faststart"}},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "open-gop.mp4": {"options": {"x264-params": "open-gop=1:b-adapt=0:scenecut=0"}},
    "h264.mov": {},
    "h264.mkv": {},
    "live.mkv": {"muxer": {"live": "1"}},
    "h264.ts": {},
    "h264.m2ts": {},
    "interlaced.ts": {"options": {"flags": "+ildct"}},
    "mpeg2.ts": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "mpeg2.mpg": {"codec": "mpeg2video", "options": {"bf": "2"}},
    "h264.avi": {},
    "mpeg4.avi": {"codec": "mpeg4", "options": {"bf": "2"}},
    "mjpeg.avi": {"codec": "mjpeg"},
}


@pytest.fixture(scope="module", params=KINDS)
def video(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("a video") / request.param
    return write_video(path, FRAMES, **KINDS[request.param])


def test_every_frame_comes_in_order_with_its_time(video):
    frames = list(iter_frames(video))
    assert [(f.index, number_of(f.picture)) for f in frames] == [(n, n) for n in range(COUNT)]
    assert [f.time_s for f in frames] == pytest.approx(np.arange(COUNT) / 25, abs=1e-3)
    info = probe_video(video)
    assert (info.width, info.height) == (96, 64)
    assert info.frame_count in (COUNT, None)
    assert info.duration_s == pytest.approx(10, abs=0.09)


def test_seeking_finds_the_frame_that_streaming_does(video):
    numbers = [3, 4, 4, 119, 120, 246, 0, 59, 199, 18, 241]
    assert [number_of(f.picture) for f in frames_at_indices(video, numbers)] == numbers
    times_s = [number / 25 + 0.02 for number in numbers]
    assert [number_of(f.picture) for f in frames_at_times(video, times_s)] == numbers
    assert [number_of(f.picture) for f in frames_at_indices(video, [249])] == [249]


def test_samples_spread_over_the_video(video):
    frames = sample_frames(video, 3, min_side=32)
    assert [int(f.time_s / 10 * 3) for f in frames] == [0, 1, 2]
    assert [number_of(f.picture) for f in frames] == [round(f.time_s * 25) for f in frames]
    assert {(f.picture.rgb.shape, f.picture.width) for f in frames} == {((32, 48, 3), 96)}


def test_a_frame_past_the_end_is_an_error(video):
    with pytest.raises(InputError, match="no frame 250"):
        list(frames_at_indices(video, [250]))
    with pytest.raises(InputError, match="no frame at 11"):
        list(frames_at_times(video, [11]))


@pytest.mark.parametrize("name", [n for n in KINDS if n not in ("live.mkv", "mpeg2.mpg")])
def test_a_cut_off_file_is_an_error(name, tmp_path, capfd):
    path = write_video(tmp_path / name, FRAMES[:60], **KINDS[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10 | 1])
    with pytest.raises(InputError, match=f"{name} is cut off"):
        probe_video(path)
    assert capfd.readouterr().err == ""


def test_sampling_decodes_little(tmp_path, monkeypatch):
    path = write_video(tmp_path / "long.mp4", FRAMES * 6)
    decoded = []
    tick = ContainerClip._tick
    monkeypatch.setattr(ContainerClip, "_tick", lambda *both: decoded.append(1) or tick(*both))
    assert len(sample_frames(path, 8)) == 8
    assert len(decoded) < 30


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".ts"])
def test_variable_rate_and_a_late_start(suffix, tmp_path):
    ticks = (100 + np.cumsum([0, *[1, 1, 7] * 30])).tolist()
    path = write_video(tmp_path / f"v{suffix}", FRAMES[: len(ticks)], ticks=ticks)
    times_s = [(tick - 100) / 25 for tick in ticks]
    assert [f.time_s for f in iter_frames(path)] == pytest.approx(times_s)
    (frame,) = frames_at_indices(path, [80])
    assert (number_of(frame.picture), frame.time_s) == (80, pytest.approx(times_s[80]))
    (frame,) = frames_at_times(path, [times_s[80] + 0.2])
    assert number_of(frame.picture) == 80


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_rotated_video_comes_upright(quarters, tmp_path):
    path = write_video(
        tmp_path / "v.mp4", [numbered(7)], prepare=lambda s: s.set_display_rotation(90 * quarters)
    )
    (frame,) = iter_frames(path)
    expected = np.rot90(numbered(7), quarters)
    assert np.abs(frame.picture.rgb.astype(int) - expected).mean() < 3
    assert (probe_video(path).height, probe_video(path).width) == expected.shape[:2]


def test_non_square_pixels_keep_their_grid(tmp_path):
    def widen(stream):
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)

    info = probe_video(write_video(tmp_path / "v.mp4", FRAMES[:2], prepare=widen))
    assert (info.width, info.height, info.pixel_aspect) == (96, 64, pytest.approx(4 / 3))


def test_a_title_in_an_old_encoding_does_no_harm(tmp_path):
    def name(stream):
        stream.container.metadata["title"] = stream.metadata["title"] = "Koloskopi_"

    path = write_video(tmp_path / "v.avi", FRAMES[:2], codec="mpeg4", prepare=name)
    assert b"Koloskopi_" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Koloskopi_", "Koloskopiø".encode("latin-1")))
    assert len(list(iter_frames(path))) == 2


def test_interlaced_frames_have_no_combs(tmp_path):
    combed = numbered(0)
    combed[1::2] = 255
    path = write_video(tmp_path / "v.ts", [combed] * 30, options={"flags": "+ildct"})
    assert max(frame.picture.rgb.std() for frame in iter_frames(path)) < 5


def test_high_definition_colours_are_converted_as_tagged(tmp_path):
    pink = np.full((64, 96, 3), (220, 90, 70), np.uint8)
    with av.open(str(tmp_path / "v.mp4"), "w") as container:
        stream = container.add_stream("libx264", 25, {"colorspace": "bt709"}, width=96, height=64)
        frame = av.VideoFrame.from_ndarray(pink).reformat(format="yuv420p", dst_colorspace="ITU709")
        container.mux([*stream.encode(frame), *stream.encode()])
    (frame,) = iter_frames(tmp_path / "v.mp4")
    assert frame.picture.rgb[9, 9] == pytest.approx(pink[0, 0], abs=4)


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile other.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{folder}/other.ts\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\nhttp://127.0.0.1:{port}/a.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_nothing(name, text, tmp_path):
    write_video(tmp_path / "other.ts", FRAMES[:10])
    with socket.create_server(("127.0.0.1", 0)) as server:
        (tmp_path / name).write_text(text.format(folder=tmp_path, port=server.getsockname()[1]))
        with pytest.raises(InputError, match=name):
            probe_video(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_missing_empty_and_oversized_files(tmp_path, monkeypatch):
    path = tmp_path / "v.mp4"
    with pytest.raises(InputError, match="cannot be opened"):
        probe_video(path)
    path.touch()
    with pytest.raises(InputError, match=r"v\.mp4 is cut off"):
        probe_video(path)
    monkeypatch.setattr(codecs, "MAX_PIXELS", 1000)
    with pytest.raises(LimitError):
        probe_video(write_video(path, FRAMES[:1]))


def test_the_quick_hash_sees_the_start_the_end_and_the_size(tmp_path):
    hashes = set()
    body = bytes(5_000_000)
    for content in (body, b"x" + body[1:], body[1:] + b"x", body + b"\0"):
        (tmp_path / "v").write_bytes(content)
        hashes.add(hash_video(tmp_path / "v"))
    assert len(hashes) == 4


def test_the_real_clip(real_data):
    (path,) = (real_data / "LDPolypVideo-sample").glob("*.mp4")
    frames = list(iter_frames(path))
    assert len(frames) == probe_video(path).frame_count == 53
    assert np.array_equal(next(frames_at_indices(path, [52])).picture.rgb, frames[52].picture.rgb)
