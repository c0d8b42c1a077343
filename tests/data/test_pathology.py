import numpy as np
import pytest

from polypflow.data.diagnoses import read_label_map
from polypflow.data.media.images import write_image
from polypflow.data.pathology import with_histology
from polypflow.data.phantom.drawing import draw_frame
from polypflow.data.readers import read_sources
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import take_snapshot
from polypflow.errors import InputError

CAPTURES = """file,polyp,patient,procedure,lesion
a.jpg,yes,007,E1,1
b.jpg,yes,007,E1,2
c.jpg,yes,007,E2,1
d.jpg,yes,008,E3,
e.jpg,yes,009,E4,
f.jpg,yes,010,E5,1
g.jpg,yes,011,E6,1
"""
PATHOLOGY = """Pathology export

Hospital no;Visit;Jar;Result
007;E1;1;Tubular adenoma, LGD
007;E1;2.0;hyperplastic polyp
007;e2;1;SSL
008;E3;1;Adenocarcinoma
008;E3;2;Hyperplastic
009;E4;1;Hyperplastic
009;E4;2;HYPERPLASTIC
010;E5;1;not retrieved
7;E9;1;Adenoma
"""
JOIN = (
    ("patient", "Hospital no"),
    ("procedure", "Visit"),
    ("lesion", "Jar"),
    ("diagnosis", "Result"),
)


@pytest.fixture
def label(tmp_path, workspace):
    for name in "abcdefg":
        write_image(
            tmp_path / f"data/{name}.jpg", draw_frame([], np.random.default_rng(ord(name)))[0]
        )
    (tmp_path / "data/captures.csv").write_text(CAPTURES)

    def label(pathology=PATHOLOGY, join=JOIN, label_map=None):
        (table := tmp_path / "pathology.csv").write_text(pathology)
        request = DataRequest(
            data=[str(tmp_path / "data")], pathology=str(table), join=join, label_map=label_map
        )
        return with_histology(take_snapshot(request, workspace), request, workspace)

    return label


def test_specimens_join_by_patient_procedure_and_lesion(label):
    snapshot = label()
    found = {sample.name[0]: sample.diagnosis for sample in snapshot.samples}
    assert found == {"a": "premalignant", "b": "benign", "c": "premalignant", "e": "benign"}
    left_out = {f.code: f for f in snapshot.findings if f.action == "left out"}
    assert left_out["mixed-histology"].file.endswith("d.jpg")
    assert left_out["excluded-histology"].file.endswith("f.jpg")
    assert left_out["no-histology"].file.endswith("g.jpg")
    assert "Line 12" in left_out["unmatched-specimen"].message


@pytest.mark.parametrize(
    "text", ["No adenoma", "Hyperplastic polyp with focal adenoma", "Adenoma?", "=SSL"]
)
def test_an_unknown_diagnosis_stops_and_leaves_a_starter_map(label, workspace, text):
    pathology = PATHOLOGY.replace("SSL", text)
    with pytest.raises(InputError, match="--label-map"):
        label(pathology)
    starter = workspace.reports / "label-map.csv"
    with pytest.raises(InputError, match="line 2: write benign, premalignant or exclude"):
        label(pathology, label_map=str(starter))
    starter.write_text(starter.read_text().replace('""', "Exclude"))
    assert [sample.name[0] for sample in label(pathology, label_map=str(starter)).samples] == [
        *"abe"
    ]


def test_a_heading_that_is_not_there_is_named(label):
    with pytest.raises(InputError, match="no Pot column"):
        label(join=(*JOIN, ("lesion", "Pot")))


@pytest.mark.parametrize("text", ["Carcinoma", "Adenocarcinoma, pT1"])
def test_carcinoma_is_never_benign(tmp_path, text):
    (tmp_path / "map.csv").write_text(f'diagnosis,class\n"{text}",benign\n')
    with pytest.raises(InputError, match="never benign"):
        read_label_map(tmp_path / "map.csv")


@pytest.mark.parametrize(
    "layout",
    [
        "{kind}/{kind}_{n}_{light}.mp4",
        "{kind}_0{n}/videos/{light}.mp4",
        "{kind}/lesion{n}/{light}.mp4",
    ],
)
def test_both_light_modes_of_a_depeca_lesion_are_one_lesion(tmp_path, layout):
    for kind in ("adenoma", "serrated", "hyperplasic"):
        for n, light in ((1, "WL"), (1, "NBI"), (2, "WL"), (2, "NBI")):
            path = tmp_path / layout.format(kind=kind, n=n, light=light)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
    entries = read_sources([tmp_path]).entries
    assert len({entry.lesion_id for entry in entries}) == 6
    assert len({(entry.lesion_id, entry.light_mode) for entry in entries}) == 12
    assert {entry.diagnosis for entry in entries} == {"adenoma", "serrated", "hyperplasic"}
