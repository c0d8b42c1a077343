import traceback

import numpy as np
import pytest
from pydicom.encaps import encapsulate
from pydicom.uid import MPEG2MPML, MPEG4HP41, JPEGBaseline8Bit, JPEGLSLossless, RLELossless

from polypflow.data.media.images import read_image
from polypflow.data.media.kinds import is_dicom, is_video
from polypflow.data.media.video import iter_frames, probe_video
from polypflow.errors import InputError, LimitError
from support.scenes import jpeg, tissue
from support.videos import (
    PATIENT,
    frames_at_indices,
    frames_at_times,
    make_dicom,
    number_of,
    numbered,
    save_dicom,
    write_video,
)

RGB = tissue(0, (96, 64))
FRAMES = [numbered(number) for number in range(100)]


def wrapped(contents, syntax, fragments=1, **tags):
    dataset = make_dicom(RGB, PhotometricInterpretation="YBR_FULL_422", **tags)
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.PixelData = encapsulate(contents, fragments)
    dataset["PixelData"].is_undefined_length = True
    return dataset


def run_length_coded():
    dataset = make_dicom(RGB)
    dataset.compress(RLELossless)
    return dataset


@pytest.mark.parametrize(
    "dataset", [make_dicom(RGB), run_length_coded(), wrapped([jpeg(RGB)], JPEGBaseline8Bit)]
)
@pytest.mark.parametrize("name", ["a.DCM", "IM0001", "1.2.840.17"])
def test_colour_stills(dataset, name, tmp_path):
    path = save_dicom(dataset, tmp_path / name)
    assert (is_dicom(path), is_video(path)) == (True, False)
    assert np.abs(read_image(path).rgb.astype(int) - RGB).mean() < 4


@pytest.mark.parametrize(("photometric", "shown"), [("MONOCHROME2", 50), ("MONOCHROME1", 205)])
def test_grey_stills_use_the_stated_depth(photometric, shown, tmp_path):
    dataset = make_dicom(np.full((8, 8), 800, np.uint16), photometric, bits=12)
    assert (read_image(save_dicom(dataset, tmp_path / "a.dcm")).rgb == shown).all()


@pytest.mark.parametrize(
    ("tags", "times_s"),
    [
        ({"FrameTime": 40}, [0, 0.04, 0.08]),
        ({"CineRate": 10}, [0, 0.1, 0.2]),
        ({"FrameTimeVector": [0, 40, 100]}, [0, 0.04, 0.14]),
    ],
)
def test_multi_frame(tags, times_s, tmp_path):
    path = save_dicom(make_dicom(np.stack(FRAMES[:3]), **tags), tmp_path / "a.dcm")
    frames = list(iter_frames(path, min_side=32))
    assert is_video(path)
    assert [(number_of(f.picture), len(f.picture.rgb)) for f in frames] == [
        (n, 32) for n in range(3)
    ]
    assert [f.time_s for f in frames] == pytest.approx(times_s)
    assert [f.index for f in frames_at_times(path, times_s)] == [0, 1, 2]
    with pytest.raises(InputError, match="DICOM video"):
        read_image(path)


def test_no_frame_rate_is_invented(tmp_path):
    with pytest.raises(InputError, match="no frame rate"):
        probe_video(save_dicom(make_dicom(np.stack(FRAMES[:3])), tmp_path / "a.dcm"))


@pytest.mark.parametrize(
    ("inner", "codec", "syntax"),
    [
        ("v.mp4", "libx264", MPEG4HP41),
        ("v.ts", "libx264", MPEG4HP41),
        ("v.h264", "libx264", MPEG4HP41),
        ("v.m2v", "mpeg2video", MPEG2MPML),
    ],
)
@pytest.mark.parametrize("fragments", [1, 3])
def test_wrapped_mpeg(inner, codec, syntax, fragments, tmp_path):
    content = write_video(tmp_path / inner, FRAMES, codec=codec).read_bytes()
    path = save_dicom(wrapped([content], syntax, fragments), tmp_path / "a.dcm")
    assert is_video(path)
    assert probe_video(path).duration_s == pytest.approx(4)
    assert [number_of(f.picture) for f in iter_frames(path)] == list(range(100))
    assert [number_of(f.picture) for f in frames_at_indices(path, [90, 5])] == [90, 5]
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(InputError, match="cut off"):
        probe_video(path)


@pytest.mark.parametrize("keep", [140, 400, -100])
def test_cut_off_files(keep, tmp_path):
    path = save_dicom(make_dicom(RGB), tmp_path / "a.dcm")
    path.write_bytes(path.read_bytes()[:keep])
    with pytest.raises(InputError, match=r"a\.dcm"):
        read_image(path)


def test_errors_quote_no_tag(tmp_path, recwarn, caplog):
    path = save_dicom(
        make_dicom(np.stack(FRAMES[:3]), FrameTime="12345678.1234"), tmp_path / "a.dcm"
    )
    path.write_bytes(path.read_bytes().replace(b"12345678.1234", PATIENT.encode()))
    with pytest.raises(InputError) as caught:
        probe_video(path)
    said = [*traceback.format_exception(caught.value), caplog.text, *map(str, recwarn)]
    assert PATIENT not in "".join(said)


def test_a_missing_decoder_and_the_pixel_limit(tmp_path):
    with pytest.raises(InputError, match="JPEG-LS"):
        read_image(save_dicom(wrapped([b"00"], JPEGLSLossless), tmp_path / "a.dcm"))
    with pytest.raises(LimitError):
        read_image(save_dicom(make_dicom(RGB, Rows=60000, Columns=60000), tmp_path / "a.dcm"))
