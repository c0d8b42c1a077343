from collections import Counter

import pytest

from polypflow.data.readers import read_sources


@pytest.mark.parametrize(
    ("folder", "entries", "boxes", "masks", "sequences"),
    [
        ("Kvasir-SEG", 1000, 1071, 1000, 0),
        ("PolypGen", 1941, 0, 1241, 18),
        ("bkai-igh-neopolyp", 802, 0, 802, 0),
        ("CVC-ClinicDB", 612, 0, 612, 29),
        ("LDPolypVideo-sample", 53, 61, 0, 1),
        ("format-samples/roboflow-yolo-seg", 58, 65, 0, 0),
        ("format-samples/clinicdb-tiff", 3, 0, 3, 0),
    ],
)
def test_each_set_reads_without_options(real_data, folder, entries, boxes, masks, sequences):
    reading = read_sources([real_data / folder])
    assert len(reading.entries) == entries
    assert sum(len(entry.lesions) for entry in reading.entries) == boxes
    assert sum(entry.mask is not None for entry in reading.entries) == masks
    assert len({entry.sequence for entry in reading.entries} - {None}) == sequences
    assert {finding.action for finding in reading.findings} <= {"noted"}


def test_kvasirs_json_csv_and_yolo_labels_agree_but_for_one_box(real_data):
    samples = real_data / "format-samples"
    alone = read_sources([real_data / "Kvasir-SEG"])
    together = read_sources(
        [real_data / "Kvasir-SEG", samples / "kvasir-bbox-csv", samples / "yolo-det-kvasir"]
    )
    assert [one.lesions for one in together.entries] == [one.lesions for one in alone.entries]
    assert [one.code for one in together.findings] == ["class-taken-as-polyp", "boxes-differ"]
    assert Counter(one.split for one in together.entries) == {"train": 600, "val": 200, "test": 200}


def test_polypgens_negative_sequences_have_the_names_of_the_split_table(real_data):
    reading = read_sources([], [real_data / "PolypGen/sequenceData/negativeOnly"])
    rows = (real_data / "splits/polypgen-negatives.csv").read_text().splitlines()[1:]
    assert {entry.sequence for entry in reading.entries} == {row.split(",")[0] for row in rows}
