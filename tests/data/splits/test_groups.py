import pytest

from polypflow.data.manifest import Lesion
from polypflow.data.splits.groups import with_groups
from support.labelled import BOX, sample

BLACK = {"content_hash": "black", "fingerprint": b""}


@pytest.mark.parametrize(
    ("first", "second", "linked"),
    [
        ({}, {}, False),
        ({"patient": "p"}, {"patient": "p", "source": "/other"}, True),
        ({"sequence": "1"}, {"sequence": "1"}, True),
        ({"sequence": "1"}, {"sequence": "1", "source": "/other"}, False),
        ({"lesion_id": "7"}, {"lesions": (Lesion(BOX, lesion_id="7"),)}, True),
        ({"lesion_id": "1", "patient": "p"}, {"lesion_id": "1", "patient": "q"}, False),
        ({"content_hash": "same"}, {"content_hash": "same"}, True),
        ({**BLACK, "patient": "p"}, {**BLACK, "patient": "q"}, False),
        ({**BLACK, "media": "video", "frame": 0}, {**BLACK, "media": "video", "frame": 9}, True),
    ],
)
def test_what_links_two_samples(first, second, linked):
    a, b = with_groups([sample("a", **first), sample("b", **second)], [])
    assert (a.group == b.group) is linked


def test_ids_ignore_place_and_order():
    here = [sample(name, sequence="s") for name in "ab"]
    there = [sample(name, sequence="t", source="/x", file=f"/x/{name}2.jpg") for name in "ba"]
    assert with_groups(here, [])[0].group == with_groups(there, [])[0].group
