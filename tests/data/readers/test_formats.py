"""Each label format: as its makers write it, as people save it, and broken."""

import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from polypflow.data.manifest import Lesion
from polypflow.data.readers import read_sources

WIDTH, HEIGHT = 2000, 1000
CORNERS = ("xmin", "ymin", "xmax", "ymax")


def joined(box, separator=" "):
    return separator.join(map(str, box))


def kvasir(boxes):
    bbox = [{"label": "polyp", **dict(zip(CORNERS, box, strict=True))} for box in boxes]
    return json.dumps({"a": {"width": WIDTH, "height": HEIGHT, "bbox": bbox}}, indent=1)


def coco(boxes, **changes):
    annotations = [
        {"image_id": 7, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for x1, y1, x2, y2 in boxes
    ]
    document = {
        "images": [{"id": 7, "file_name": "a.jpg", "width": WIDTH, "height": HEIGHT}],
        "categories": [{"id": 1, "name": "polyp"}],
        "annotations": annotations,
    }
    return json.dumps(document | changes, indent=1)


def voc(boxes):
    objects = "".join(
        "<object><name>lesion</name><unique_id>L1</unique_id><bndbox>\n"
        + "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(CORNERS, box, strict=True))
        + "</bndbox></object>"
        for box in boxes
    )
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation><filename>stale.jpg</filename>{size}{objects}</annotation>"


def yolo(boxes):
    return "".join(
        f"0 {(x1 + x2) / 2 / WIDTH} {(y1 + y2) / 2 / HEIGHT} "
        f"{(x2 - x1) / WIDTH} {(y2 - y1) / HEIGHT}\n"
        for x1, y1, x2, y2 in boxes
    )


def lines(first, prefix, boxes, separator=" "):
    return first + "".join(f"{prefix}{joined(box, separator)}\n" for box in boxes)


WRITERS = {
    "Kvasir-SEG": ("boxes.json", kvasir),
    "COCO": ("annotations/instances.json", coco),
    "Pascal VOC": ("Annotations/a.xml", voc),
    "YOLO": ("labels/a.txt", yolo),
    "PolypGen boxes": ("bbox/a_mask.txt", lambda boxes: lines("", "polyp ", boxes)),
    "LDPolypVideo": ("Annotations/a.txt", lambda boxes: lines(f"{len(boxes)}\n", "", boxes)),
    "SUN": ("case1.txt", lambda boxes: "".join(f"a.jpg {joined(b, ',')},0\n" for b in boxes)),
    "box CSV": (
        "bbox/a.csv",
        lambda b: lines("class_name,xmin,ymin,xmax,ymax\n", "polyp,", b, ","),
    ),
    "table": ("all.csv", lambda boxes: lines("image,x1,y1,x2,y2\n", "a.jpg,", boxes, ",")),
}
BOXES = [(10, 20, 300, 400), (500, 600, 700, 800)]
HABITS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "blank lines": lambda text: "\n" + text.replace("\n", " \n\n"),
}


def pixel_boxes(entry):
    scale = (WIDTH, HEIGHT) * 2 if entry.coordinates == "fractions" else (1,) * 4
    return [
        tuple(round(value * factor) for value, factor in zip(one.box_xyxy, scale, strict=True))
        for one in entry.lesions
    ]


def errors(reading):
    return [finding for finding in reading.findings if finding.action == "error"]


@pytest.mark.parametrize("layout", WRITERS)
@given(
    boxes=st.lists(st.tuples(*[st.integers(-50, 1050)] * 4), min_size=1, max_size=4, unique=True)
)
def test_boxes_come_back_as_written_even_if_inverted_or_outside(layout, boxes):
    name, write = WRITERS[layout]
    with tempfile.TemporaryDirectory() as folder:
        for relative, text in {"images/a.jpg": "", name: write(boxes)}.items():
            Path(folder, relative).parent.mkdir(exist_ok=True)
            Path(folder, relative).write_text(text)
        reading = read_sources([Path(folder)])
    assert [pixel_boxes(entry) for entry in reading.entries] == [boxes]
    assert (reading.layouts, errors(reading)) == ([layout], [])


@pytest.mark.parametrize("habit", HABITS)
@pytest.mark.parametrize("layout", WRITERS)
def test_the_way_a_file_is_saved_changes_nothing(tree, layout, habit):
    name, write = WRITERS[layout]
    reading = read_sources([tree("images/A.JPG", labels={name: HABITS[habit](write(BOXES))})])
    assert [pixel_boxes(entry) for entry in reading.entries] == [BOXES]


@pytest.mark.parametrize("layout", sorted(WRITERS.keys() - {"COCO", "SUN", "table"}))
def test_a_label_without_boxes_is_polyp_free_but_no_label_is_unknown(tree, layout):
    name, write = WRITERS[layout]
    reading = read_sources([tree("images/a.jpg", "images/b.jpg", labels={name: write([])})])
    assert [entry.presence for entry in reading.entries] == ["none", "unknown"]
    assert [(one.code, Path(one.file).name) for one in reading.findings] == [
        ("missing-label", "b.jpg")
    ]


XML_BOMB = '<!DOCTYPE a [<!ENTITY x "xx"><!ENTITY y "&x;&x;">]><annotation>&y;</annotation>'
YAML_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "0 .5 .5 .1 .1\n0 0,5 .5 .1 .1", "line 2: '0,5' is not a number"),
        ("a.txt", "0 .5 .5 nan .1", "'nan' is not a number"),
        ("a.txt", "0 .5 .5 .1", "class x y width height"),
        ("a.txt", "0 38 5 430 338", "430 looks like pixels"),
        ("a.txt", "polyp .5 .5 .1 .1", "a named class goes with pixels"),
        ("a.txt", "2\n1 2 3 4", "counts 2 boxes, but 1 follow"),
        ("a.txt", "0 .5 .5 .1 .1".encode("utf-16"), "not UTF-8"),
        ("case1.txt", "a.jpg 1,2,3,4,0\na.jpg 1,2,3", "line 2: write `image xmin"),
        ("a.xml", voc(BOXES)[:-9], "not valid XML"),
        ("a.xml", voc(BOXES).replace("<ymax>400</ymax>", ""), "has no <ymax>"),
        ("a.xml", XML_BOMB, "entities are not read"),
        ("data.yaml", YAML_BOMB, "aliases"),
        ("data.yaml", "names:\n\t0: polyp", "line 2: not valid YAML"),
        ("x.json", '{\n"a": 1,\n}', "line 2: not valid JSON"),
        ("x.json", "[" * 100_000, "too deeply nested"),
        ("x.json", '{"a": 1, "a": 2}', "'a' has two different values"),
        ("x.json", kvasir([(1, 2, None, 4)]), "a.bbox.0.xmax"),
        ("x.json", coco(BOXES, images=[]), "no image has the id 7"),
        ("x.json", coco(BOXES, images=[{"id": 7, "file_name": "a.jpg"}] * 2), "two images"),
        ("x.csv", "file,x,y,width,height\na.jpg,1,2,3,4", "xmin, ymin, xmax and ymax"),
        ("x.csv", "file,label\na.jpg,polip", "line 2: label is 'polip'"),
        ("x.csv", "file,polyp,histology\na.jpg,no,adenoma", "line 2: it says both"),
        ("x.csv", "file,polyp,x1,y1,x2,y2\na.jpg,no,1,2,3,4", "has a box but"),
        ("x.csv", "file,lesion\na.jpg,yes", "Name that column `polyp`"),
        ("x.csv", "file,split\na.jpg,holdout", "train, val or test"),
        ("x.csv", "video,x1,y1,x2,y2\nv.mp4,1,2,3,4", "Give each box's frame"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_bad_label_file_is_one_error_and_spoils_no_other(tree, name, content, expected):
    root = tree("a.jpg", "b.jpg", "v.mp4", labels={name: content, "b.txt": "polyp 1 2 3 4"})
    reading = read_sources([root])
    (error,) = errors(reading)
    assert error.file == str(root / name)
    assert expected in error.message
    assert [entry.presence for entry in reading.entries] == ["unknown", "polyp", "unknown"]


def test_an_empty_file_among_counted_labels_is_not_polyp_free(tree):
    reading = read_sources([tree("1.jpg", "2.jpg", labels={"1.txt": "0", "2.txt": ""})])
    assert [entry.presence for entry in reading.entries] == ["none", "unknown"]


def test_coco_polygons_give_outlines_and_missing_boxes(tree):
    annotation = {"image_id": "7", "category_id": 1.0, "segmentation": [[1, 2, 9, 2, 9, 8]]}
    root = tree("a.jpg", labels={"x.json": coco([], annotations=[annotation])})
    assert read_sources([root]).entries[0].lesions == (
        Lesion((1, 2, 9, 8), (1, 2, 9, 2, 9, 8), "polyp"),
    )


def test_coco_files_find_their_own_splits_images(tree):
    labels = {
        "annotations/instances_train2017.json": coco(BOXES),
        "annotations/instances_val2017.json": coco(BOXES[:1]),
    }
    reading = read_sources([tree("train2017/a.jpg", "val2017/a.jpg", labels=labels)])
    assert [(one.split, len(one.lesions)) for one in reading.entries] == [("train", 2), ("val", 1)]


def test_coco_with_its_labels_withheld_is_not_polyp_free(tree):
    assert (
        read_sources([tree("a.jpg", labels={"x.json": coco([])})]).entries[0].presence == "unknown"
    )


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        ({"x.json": coco(BOXES)}, False),
        ({"x.json": coco(BOXES, info={"model_labelled": True})}, True),
        ({"a.txt": yolo(BOXES), "data.yaml": "names: [polyp]"}, False),
        ({"a.txt": yolo(BOXES), "data.yaml": "names: [polyp]\nmodel_labelled: true"}, True),
        ({"a.txt": "", "data.yaml": "names: [polyp]\nmodel_labelled: true"}, True),
        ({"a.txt": "0 .5 .5 .1 .1 0.93"}, True),
    ],
)
def test_labels_made_by_a_model_say_so(tree, labels, expected):
    assert read_sources([tree("a.jpg", labels=labels)]).entries[0].model_labelled is expected


@pytest.mark.parametrize(
    ("names", "kept", "found"),
    [
        ("[adenoma, hyperplastic]", ["adenoma", "hyperplastic"], []),
        ("[polyp, instrument]", ["polyp"], [("other-class", "left out")]),
        ("{0: non-polyp, 1: tumor}", ["tumor"], [("other-class", "left out")]),
        ("[polyp, polyp_ignore]", ["polyp"], [("other-class", "left out")]),
        ("[Polyp, widget]", None, [("unclear-class", "error")]),
        ("[polyp, polyp snare]", None, [("unclear-class", "error")]),
        ("[snare, forceps]", None, [("no-polyp-class", "error")] * 2),
        ("[polyp]", None, [("bad-label", "error")]),
        (None, None, [("unclear-class", "error")] * 2),
    ],
)
def test_only_polyp_classes_become_polyps(tree, names, kept, found):
    labels = {"a.txt": "0 .5 .5 .1 .1\n1 .2 .2 .1 .1"} | (
        {"data.yaml": f"names: {names}"} if names else {}
    )
    reading = read_sources([tree("a.jpg", labels=labels)])
    assert [(finding.code, finding.action) for finding in reading.findings] == found
    if kept:
        assert [lesion.category for lesion in reading.entries[0].lesions] == kept


def test_an_image_with_only_an_instrument_is_polyp_free(tree):
    root = tree("a.jpg", labels={"a.txt": "1 .5 .5 .1 .1", "classes.txt": "polyp\ninstrument\n"})
    (entry,) = read_sources([root]).entries
    assert (entry.presence, entry.lesions) == ("none", ())


@pytest.mark.parametrize("alone", [False, True])
@pytest.mark.parametrize(
    ("keys", "splits"),
    [
        ("train: images/one\nval: images/two", ["train", "val"]),
        ("train: ../images/one\ntest: [../images/two]", ["train", "test"]),
        ("path: /gone\ntrain: /gone/images/one\nval: C:\\gone\\images\\two", ["train", "val"]),
        ("train: images/one\nval: list.txt", ["train", "val"]),
        ("train: images\nval: images", [None, None]),
    ],
)
def test_data_yaml_gives_the_splits(tree, keys, splits, alone):
    labels = {"labels/one/1.txt": yolo(BOXES), "labels/two/1.txt": yolo(BOXES[:1])}
    labels |= {"data.yaml": f"names: [polyp]\n{keys}", "list.txt": "./images/two/1.jpg"}
    root = tree("images/one/1.jpg", "images/two/1.jpg", labels=labels)
    reading = read_sources([root / "data.yaml" if alone else root])
    assert [entry.split for entry in reading.entries] == splits
    assert [pixel_boxes(entry) for entry in reading.entries] == [BOXES, BOXES[:1]]
    assert reading.findings == []


def test_a_table_gives_labels_and_ids(tree):
    table = (
        "File;Label;Patient ID;Lesion;Center;Light mode\n"
        "C:\\export\\x\\1.jpg;Adenoma;007a;L1;Oslo;NBI\n"
        "y/1.jpg;no;007A;;OSLO;WL\n"
        "2;1;8;;;\n"
        "x/3.jpg;;9;;;\n"
    )
    root = tree("x/1.jpg", "x/2.jpg", "x/3.jpg", "y/1.jpg", labels={"labels.csv": table})
    assert [
        (one.presence, one.diagnosis, one.patient, one.lesion_id, one.centre, one.light_mode)
        for one in read_sources([root]).entries
    ] == [
        ("polyp", "Adenoma", "007a", "L1", "Oslo", "NBI"),
        ("polyp", None, "8", None, None, None),
        ("unknown", None, "9", None, None, None),
        ("none", None, "007a", None, "Oslo", "WL"),
    ]


def test_a_videos_frames_take_its_ids_but_not_its_polyp(tree):
    frames = {"width": 9, "height": 9, "frames": [[{"bbox": [1, 2, 3, 4]}], None, []]}
    root = tree("v.mp4", labels={"v_gt.json": frames, "t.csv": "video,polyp,patient\nv,yes,P1"})
    assert [
        (one.frame, one.presence, one.patient, one.sequence) for one in read_sources([root]).entries
    ] == [
        (0, "polyp", "P1", "v"),
        (2, "none", "P1", "v"),
    ]


def test_voc_keeps_the_lesions_id_and_the_stated_size(tree):
    (entry,) = read_sources([tree("a.jpg", labels={"a.xml": voc(BOXES[:1])})]).entries
    assert entry.lesions == (Lesion(BOXES[0], category="lesion", lesion_id="L1"),)
    assert entry.stated_size_wh == (WIDTH, HEIGHT)


@pytest.mark.parametrize(
    ("video", "table"),
    [
        ("v.mp4", "frame,x1,y1,x2,y2\n4,1,2,3,4"),
        ("v.dcm", "file,frame,x1,y1,x2,y2\nv.dcm,4,1,2,3,4"),
    ],
)
def test_a_table_gives_boxes_on_a_videos_frames(tree, video, table):
    (entry,) = read_sources([tree(video, labels={"v.csv": table})]).entries
    assert (entry.frame, entry.sequence, pixel_boxes(entry)) == (4, "v", [(1, 2, 3, 4)])
