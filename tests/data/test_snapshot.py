import os
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from polypflow import progress
from polypflow.data.checks import expectations, inspection
from polypflow.data.manifest import data_version
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import take_snapshot
from polypflow.errors import InputError
from support.labelled import (
    BOX,
    HEIGHT,
    WIDTH,
    mask_of,
    outcomes,
    save,
    snapshot_of,
    tissue,
    write_boxes,
)
from support.videos import write_video


@pytest.fixture
def data(tmp_path):
    return tmp_path / "my data"


@pytest.fixture
def decoded(monkeypatch):
    """The names of the stills that were decoded."""
    names, decode = [], inspection.decode_image

    def spy(content, name, min_side):
        names.append(Path(name).name)
        return decode(content, name, min_side)

    monkeypatch.setattr(inspection, "decode_image", spy)
    return names


def boxes(snapshot):
    return {Path(one.name).stem: [own.box_xyxy for own in one.lesions] for one in snapshot.samples}


def test_faulty_boxes_are_errors_repaired_or_dropped(data, workspace):
    labels = {
        "good": [BOX],
        "rounded": [(-1, 30, WIDTH + 2, 100)],
        "outside": [BOX, (40, 30, WIDTH + 3, 100)],
        "inverted": [(120, 30, 40, 100)],
        "sliver": [(10, 10, 139, 11), BOX],
        "only-sliver": [(10, 10, 10, 90)],
    }
    snapshot = snapshot_of(workspace, write_boxes(data, labels))
    assert boxes(snapshot) == {"good": [BOX], "rounded": [(0, 30, WIDTH, 100)], "sliver": [BOX]}
    assert outcomes(snapshot.findings) == {
        ("rounded.jpg", "box-clipped", "repaired"),
        ("outside.jpg", "box-outside", "error"),
        ("inverted.jpg", "box-inverted", "error"),
        ("sliver.jpg", "box-sliver", "left out"),
        ("only-sliver.jpg", "box-sliver", "left out"),
        ("only-sliver.jpg", "no-box-left", "left out"),
    }
    with pytest.raises(InputError, match=r"inverted\.jpg: .*xmin.*boxes\.json.\n.* 1 more"):
        snapshot.raise_errors()


def test_broken_and_unlabelled_files_are_never_samples(data, workspace):
    write_boxes(data, dict.fromkeys(["good", "cut", "text", "resized", "masked"], (BOX,)))
    cut = data / "images/cut.jpg"
    cut.write_bytes(cut.read_bytes()[:2000])
    (data / "images/text.jpg").write_text("not a picture")
    save(data / "images/resized.jpg", tissue(20)[:150])
    save(data / "images/unlabelled.jpg", tissue(21))
    save(data / "masks/masked.png", mask_of(BOX, size_wh=(300, 300)))
    snapshot = snapshot_of(workspace, data)
    assert list(boxes(snapshot)) == ["good"]
    assert outcomes(snapshot.findings) == {
        ("cut.jpg", "unreadable", "error"),
        ("text.jpg", "unreadable", "error"),
        ("resized.jpg", "size-mismatch", "error"),
        ("masked.jpg", "bad-mask", "error"),
        ("unlabelled.jpg", "missing-label", "left out"),
    }


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_an_error(data, workspace):
    save(data / os.fsdecode(b"caf\xe9.jpg"), tissue(0))
    snapshot = snapshot_of(workspace, negatives=[data])
    assert outcomes(snapshot.findings) == {("caf?.jpg", "bad-name", "error")}


def test_data_without_any_label_is_an_error(data, workspace):
    save(data / "a.jpg", tissue(0))
    with pytest.raises(InputError, match="no usable labelled image"):
        snapshot_of(workspace, data).raise_errors()


def test_boxes_win_over_a_mask_which_gives_outlines(data, workspace):
    write_boxes(data, {"both": [BOX], "blank": [BOX]})
    save(data / "masks/both.png", mask_of((41, 31, 119, 99), (150, 120, 190, 150)))
    save(data / "masks/blank.png", mask_of())
    snapshot = snapshot_of(workspace, data)
    assert boxes(snapshot) == {"both": [BOX], "blank": [BOX]}
    assert [one.name for one in snapshot.samples if one.lesions[0].outline_xy] == [
        "images/both.jpg"
    ]
    assert outcomes(snapshot.findings) == {("blank.jpg", "empty-mask", "noted")}


def test_an_empty_mask_means_polyp_free_and_is_listed(data, workspace):
    for seed, (name, mask) in enumerate({"a": mask_of(BOX), "b": mask_of()}.items()):
        save(data / f"images/{name}.jpg", tissue(seed))
        save(data / f"masks/{name}.png", mask)
    snapshot = snapshot_of(workspace, data)
    assert [one.presence for one in snapshot.samples] == ["polyp", "none"]
    assert outcomes(snapshot.findings) == {("b.jpg", "empty-mask", "noted")}


@pytest.mark.parametrize("label", ["stored box", "upright box", "stored mask", "upright mask"])
def test_labels_follow_an_exif_turn(data, workspace, label):
    exif = Image.Exif()
    exif[0x0112] = 6  # a quarter turn clockwise
    save(data / "images/a.jpg", tissue(0), exif=exif)
    upright = (HEIGHT - 100, 40, HEIGHT - 30, 120)
    box, size = (BOX, (WIDTH, HEIGHT)) if "stored" in label else (upright, (HEIGHT, WIDTH))
    if "box" in label:
        write_boxes(data, {"a": [box]}, size)
    else:
        save(data / "masks/a.png", mask_of(box, size_wh=size))
    assert boxes(snapshot_of(workspace, data)) == {"a": [upright]}


def test_fractions_become_pixels(data, workspace):
    save(data / "images/a.jpg", tissue(0))
    (data / "labels").mkdir()
    (data / "labels/a.txt").write_text("0 0.833334 0.5 0.333334 0.5")
    snapshot = snapshot_of(workspace, data)
    assert boxes(snapshot) == {"a": [(133.33, 40, WIDTH, 120)]}
    assert "box-clipped" not in {one.code for one in snapshot.findings}


def test_a_repeat_reads_only_what_changed(data, workspace, decoded, monkeypatch):
    for seed, name in enumerate("abc"):
        save(data / f"images/{name}.jpg", tissue(seed))
        save(data / f"masks/{name}.bmp", mask_of(BOX))
    first = snapshot_of(workspace, data)
    decoded.clear()
    with monkeypatch.context() as patch:
        patch.delattr(expectations, "_validate")
        assert snapshot_of(workspace, data) == first
    assert not decoded

    save(data / "masks/b.bmp", mask_of((10, 10, 60, 60)))  # the same number of bytes
    assert boxes(snapshot_of(workspace, data))["b"] == [(10, 10, 60, 60)]
    assert decoded == ["b.jpg"]


def test_a_label_edited_in_place_shows(data, workspace):
    snapshot_of(workspace, write_boxes(data, {"a": [BOX]}))
    edited = snapshot_of(workspace, write_boxes(data, {"a": [(40, 30, 920, 100)]}))
    assert ("a.jpg", "box-outside", "error") in outcomes(edited.findings)


def test_a_long_job_is_announced_and_resumes(data, workspace, decoded, monkeypatch):
    request = DataRequest(data=(str(write_boxes(data, {f"n{n}": [BOX] for n in range(60)})),))
    monkeypatch.setattr(inspection, "LONG_JOB_S", 0)

    def interrupt(seconds):
        raise KeyboardInterrupt

    events = []
    with progress.listening(events.append), pytest.raises(KeyboardInterrupt):
        take_snapshot(request, workspace, before_long_job=interrupt)
    assert "will take about" in events[-1].label
    assert 0 < len(decoded) < 60
    assert len(take_snapshot(request, workspace).samples) == len(decoded) == 60


def test_the_version_is_the_same_elsewhere_and_in_an_archive(data, workspace, tmp_path):
    write_boxes(data, {"a": [BOX], "b": [BOX]})
    places = (
        data,
        shutil.copytree(data, tmp_path / "copy"),
        shutil.make_archive(tmp_path / "z", "zip", data),
    )
    assert len({data_version(snapshot_of(workspace, place).samples) for place in places}) == 1


def test_a_resized_copy_in_another_set_shares_its_group(data, workspace, tmp_path):
    copy = save(tmp_path / "other/images/x.jpg", cv2.resize(tissue(0), (300, 300)), quality=60)
    write_boxes(tmp_path / "other", {"x": [BOX]}, (300, 300))
    snapshot = snapshot_of(
        workspace, write_boxes(data, {"a": [BOX], "b": [BOX]}), tmp_path / "other"
    )
    assert snapshot.duplicates == [[str(data / "images/a.jpg"), str(copy)]]
    a, b, x = snapshot.samples
    assert a.group == x.group != b.group


def test_one_picture_cannot_be_both_positive_and_negative(data, workspace, tmp_path):
    save(tmp_path / "clean/twin.jpg", tissue(0))
    snapshot = snapshot_of(
        workspace, write_boxes(data, {"a": [BOX]}), negatives=[tmp_path / "clean"]
    )
    assert outcomes(snapshot.findings) == {("twin.jpg", "conflicting-labels", "error")}


def test_black_frames_link_no_sequences_and_times_need_a_rate(data, workspace):
    for seed, sequence in enumerate(["seq1", "seq2"]):
        save(data / sequence / "img2.jpg", np.zeros_like(tissue(0)))
        save(data / sequence / "img12.jpg", tissue(seed))
    untimed = snapshot_of(workspace, negatives=[data])
    assert (untimed.counts["groups"], untimed.duplicates) == (2, [])
    assert {one.time_s for one in untimed.samples} == {None}
    timed = snapshot_of(workspace, negatives=[data], frame_rate=25)
    assert {(Path(one.name).stem, one.time_s) for one in timed.samples} == {
        ("img2", 0),
        ("img12", 0.4),
    }


def test_a_video_is_one_row_and_is_grouped_with_its_recoded_copy(data, workspace):
    data.mkdir()
    for name, first, quality in [("a.mp4", 0, "20"), ("b.mkv", 0, "30"), ("c.mp4", 9, "20")]:
        frames = [tissue(first + number // 25) for number in range(50)]
        write_video(data / name, frames, options={"crf": quality, "preset": "ultrafast"})
    (data / "d.mp4").write_bytes((data / "a.mp4").read_bytes()[:3000])
    snapshot = snapshot_of(workspace, negatives=[data])
    a, b, c = snapshot.samples
    assert a.is_whole_video and (a.width, a.height, a.duration_s) == (WIDTH, HEIGHT, 2)
    assert a.group == b.group != c.group
    assert snapshot.duplicates == [[a.file, b.file]]
    assert outcomes(snapshot.findings) == {("d.mp4", "unreadable", "error")}


@pytest.mark.parametrize("only_negatives_have_insets", [True, False])
def test_the_shortcut_check_sees_overlays_but_not_tissue(
    data, workspace, only_negatives_have_insets
):
    for seed in range(80):
        rgb, is_polyp = tissue(seed), seed < 40
        if is_polyp:
            cv2.circle(rgb, (100, 80), 35, (255, 190, 170), -1)
        if (not is_polyp) if only_negatives_have_insets else seed % 2:
            rgb[-45:, :45] = (20, 170, 140)
        save(data / ("polyp" if is_polyp else "normal") / f"seq{seed // 4}" / f"{seed}.jpg", rgb)
    messages = [
        one.message for one in snapshot_of(workspace, data).findings if one.code == "shortcut"
    ]
    assert ["ROC-AUC 1.00" in one for one in messages] == [True] * only_negatives_have_insets
