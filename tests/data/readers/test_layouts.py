"""How folders, several sources and polyp-free data are put together."""

from pathlib import Path

import pytest
from PIL import Image

from polypflow.data.readers import read_sources
from polypflow.errors import InputError

BOX = "polyp 100 100 500 400"


def column(reading, name):
    return [getattr(entry, name) for entry in reading.entries]


def codes(reading):
    return [finding.code for finding in reading.findings]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/a.jpg", "masks/a.png"),
        ("Original/1.tif", "Ground Truth/1.tif"),
        ("ETIS-LaribPolypDB/1.tif", "Ground Truth/p1.tif"),
        ("data_C1/images_C1/a b.jpg", "data_C1/masks_C1/a b_mask.jpg"),
        ("a.png", "a_mask.png"),
        ("with_masks/images/a.jpg", "with_masks/annotations/a.png"),
        ("images/seq1/1.jpg", "masks/seq1/1.jpg.png"),
    ],
)
def test_an_image_finds_its_mask(tree, image, mask):
    root = tree(image, mask)
    reading = read_sources([root])
    assert (column(reading, "file"), column(reading, "mask")) == ([root / image], [root / mask])
    assert (column(reading, "presence"), reading.findings) == (["unknown"], [])


def test_the_whole_polypgen_release(tree):
    sequences = "sequenceData/positiveOnly/seq2"
    root = tree(
        "data_C1/images_C1/a.jpg",
        "data_C1/masks_C1/a_mask.jpg",
        "data_C1/bbox_image_C1/a_mask_bbox.jpg",
        "imagesAll_positive/a.jpg",
        "sequenceData/negativeOnly/seq1_neg/f1.jpg",
        f"{sequences}/images_seq2/f1.jpg",
        f"{sequences}/masks_seq2/f1_mask.jpg",
        labels={"data_C1/bbox_C1/a_mask.txt": BOX, "license.txt": b"\xa9 2023"},
    )
    reading = read_sources([root])
    assert [
        (one.presence, one.centre, one.sequence, bool(one.mask)) for one in reading.entries
    ] == [
        ("polyp", "C1", None, True),
        ("none", None, "seq1_neg", False),
        ("unknown", None, "seq2", True),
    ]
    assert reading.findings == []


@pytest.mark.parametrize(
    ("image", "label", "sequence"),
    [
        ("Images/{}/0001.jpg", "Annotations/{}/0001.txt", "{}"),
        ("001-00{}_frames/f_1.jpg", "001-00{}_annotations/f_1.txt", "001-00{}"),
        ("val2019/Image/{}/1.jpg", "val2019/Annotation/{}/1.txt", "{}"),
        ("sundatabase_positive_part1/case{}/1.jpg", "annotation_txt/case{}.txt", "case{}"),
    ],
)
def test_frames_of_one_name_stay_with_their_own_video(tree, image, label, sequence):
    line = "1.jpg {},2,30,40,0" if "case" in label else "1\n{} 2 30 40"
    labels = {label.format(number): line.format(number) for number in (1, 2)}
    reading = read_sources([tree(image.format(1), image.format(2), labels=labels)])
    assert [(one.sequence, one.lesions[0].box_xyxy[0]) for one in reading.entries] == [
        (sequence.format(number), number) for number in (1, 2)
    ]


@pytest.mark.parametrize(
    "labels",
    [{"Annotations/7/0001.txt": "0"}, {"Images/7/t.csv": "file,polyp\n0001.jpg,no"}],
)
def test_a_label_never_strays_to_another_videos_frame(tree, labels):
    reading = read_sources([tree("Images/3/0001.jpg", "Images/7/0002.jpg", labels=labels)])
    assert column(reading, "presence") == ["unknown", "unknown"]
    assert codes(reading) == ["orphan-label", "missing-label", "missing-label"]


def test_a_name_that_fits_two_images_is_an_error(tree):
    root = tree("x/a.jpg", "y/a.jpg", labels={"t.csv": "file,polyp\na.jpg,yes"})
    finding = read_sources([root]).findings[0]
    assert (finding.code, finding.action) == ("ambiguous-label", "error")


@pytest.mark.parametrize(
    ("folder", "presence", "diagnosis"),
    [
        ("polyps", "polyp", None),
        ("train/Adenoma", "polyp", "Adenoma"),
        ("non-neoplastic", "polyp", "non-neoplastic"),
        ("No_Polyp", "none", None),
        ("normal-cecum", "none", None),
        ("polyp_free", "none", None),
        ("polyp_study", "unknown", None),
        ("polyp_vs_no_polyp", "unknown", None),
        ("esophagitis", "unknown", None),
    ],
)
def test_folders_named_by_class(tree, folder, presence, diagnosis):
    (entry,) = read_sources([tree(f"{folder}/a.jpg")]).entries
    assert (entry.presence, entry.diagnosis, entry.sequence) == (presence, diagnosis, None)


@pytest.mark.parametrize(
    ("files", "sequences"),
    [
        (["ward/a.jpg", "ward/b.jpg", "clean.mp4"], ["clean", "ward", "ward"]),
        (["frame_1.jpg", "frame_2.jpg"], ["my data"] * 2),
        (["1.jpg", "2.jpg"], [None] * 2),
        (["a/run/1.jpg", "b/run/1.jpg", "b/run.avi"], ["a/run", "b/run", "b/run"]),
    ],
)
def test_negatives_are_polyp_free_and_kept_in_sequences(tree, files, sequences):
    reading = read_sources([], [tree(*files)])
    assert column(reading, "sequence") == sequences
    assert (set(column(reading, "presence")), reading.findings) == ({"none"}, [])


def test_negatives_inside_the_data_are_read_once(tree):
    root = tree("a.jpg", "clean/b.jpg", labels={"a.txt": BOX})
    reading = read_sources([root], [root / "clean"])
    assert (column(reading, "presence"), reading.findings) == (["polyp", "none"], [])


def test_a_negative_with_a_polyp_label_is_an_error(tree):
    (finding,) = read_sources([], [tree("a.jpg", labels={"a.txt": BOX})]).findings
    assert (finding.code, finding.action) == ("negative-with-polyp", "error")


@pytest.mark.parametrize(
    ("second", "found"),
    [
        ("polyp 101 100 500 399", []),
        ("0 .3 .5 .4 .6", ["class-taken-as-polyp"]),
        ("polyp 104 100 500 400", ["boxes-differ"]),
        ("polyp 120 100 500 400", ["conflicting-labels"]),
        ("0 .5 .5 .4 .6", ["class-taken-as-polyp", "conflicting-labels"]),
        (f"{BOX}\npolyp 1 2 30 40", ["conflicting-labels"]),
        ("", ["conflicting-labels"]),
    ],
)
def test_two_sources_must_agree_but_for_rounding(tree, second, found):
    root = tree(labels={"a.txt": BOX})
    Image.new("L", (1000, 500)).save(root / "a.png")
    reading = read_sources([root, tree(labels={"a.txt": second}, name="more labels")])
    assert codes(reading) == found
    expected = [] if "conflicting-labels" in found else [(root, (100, 100, 500, 400))]
    assert [(entry.root, entry.lesions[0].box_xyxy) for entry in reading.entries] == expected


def test_a_sources_orphan_label_does_not_reach_another_sources_image(tree):
    first = tree("images/1.jpg", labels={"labels/2.txt": BOX})
    reading = read_sources([first, tree("images/2.jpg", name="other")])
    assert column(reading, "presence") == ["unknown", "unknown"]


def test_a_lone_train_folder_is_no_split(tree):
    root = tree("train/train/a.jpeg", "train_gt/train_gt/a.jpeg", "test/test/b.jpeg")
    reading = read_sources([root])
    assert column(reading, "split") == [None, None]
    assert reading.entries[1].mask_kind == "red-green"


def test_order_is_natural_and_clutter_is_skipped(tree):
    clutter = ["._a.jpg", ".git/a.jpg", "__MACOSX/a.jpg", "Thumbs.db", "~$t.xlsx"]
    workspace = [
        "used/pseudonym.key",
        "used/mlflow/a.jpg",
        "new/cache/a.jpg",
        "polypflow-workspace/a.jpg",
    ]
    root = tree("img10.jpg", "img2.jpg", "IMG3.PNG", *clutter, *workspace)
    (root / "loop").symlink_to(root)
    (root / "1.2.840.5").write_bytes(bytes(128) + b"DICM")
    reading = read_sources([], [root])
    assert [file.name for file in column(reading, "file")] == [
        "1.2.840.5",
        "img2.jpg",
        "IMG3.PNG",
        "img10.jpg",
    ]
    assert reading.findings == []


@pytest.mark.parametrize("pattern", [r"P\d+", r"(P\d+)/", r"(ward)/(?P<patient>P\d+)"])
def test_patients_come_from_a_pattern_over_the_path(tree, pattern):
    reading = read_sources(
        [], [tree("a.jpg", "ward/P007/a.jpg", name="P1")], patient_pattern=pattern
    )
    assert (column(reading, "patient"), codes(reading)) == ([None, "P007"], ["no-patient"])


def test_a_table_alone_brings_only_the_files_that_it_names(tree):
    root = tree("x/a.jpg", "x/b.jpg", "x/c.jpg", labels={"t.csv": "file,polyp\nx/b.jpg,1\nc.jpg,0"})
    reading = read_sources([root / "t.csv"], untrusted=[root / "t.csv"])
    assert column(reading, "file") == [root / "x/b.jpg", root / "x/c.jpg"]
    assert set(column(reading, "root")) == {root / "t.csv"}


@pytest.mark.parametrize("pointer", ["relative", "absolute", "link", "yaml"])
def test_untrusted_labels_cannot_reach_outside_their_root(tree, pointer):
    outside = tree("images/b.jpg", name="private") / "images"
    root = tree("a.jpg")
    if pointer == "link":
        (root / "linked").symlink_to(outside)
    elif pointer == "yaml":
        root = tree(labels={"data.yaml": f"names: [polyp]\ntrain: {outside}\nval: ."}) / "data.yaml"
    else:
        path = outside / "b.jpg" if pointer == "absolute" else "../private/images/b.jpg"
        (root / "t.csv").write_text(f"file,polyp\n{path},yes")

    def names(**options):
        return {file.name for file in column(read_sources([root], **options), "file")}

    assert names() == {"a.jpg", "b.jpg"}
    assert names(untrusted=[root]) == {"a.jpg"}


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({}, "holds no images, videos or labels"),
        ({"t.csv": "a,b\n1,2"}, "has no `file` column"),
        ({"labels/a.txt": BOX}, "holds labels, but none of their images"),
    ],
)
def test_a_folder_with_nothing_to_read_is_refused(tree, labels, expected):
    with pytest.raises(InputError, match=expected):
        read_sources([tree(labels=labels)])


def test_a_missing_path_and_a_broken_pattern_are_refused(tree):
    with pytest.raises(InputError, match="no such place does not exist"):
        read_sources([Path("no such place")])
    with pytest.raises(InputError, match="not a regular expression"):
        read_sources([tree("a.jpg")], patient_pattern="(")
