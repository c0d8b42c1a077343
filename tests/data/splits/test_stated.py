import pytest

from polypflow.data.splits.stated import read_split_rows, stated_splits
from polypflow.errors import InputError
from support.labelled import sample

SAMPLES = [
    sample("case1/1", patient="007", sequence="case1"),
    sample("case2/1", patient="7", sequence="case2", split="train"),
    sample("case2/Big", patient="7", sequence="case2", split="train"),
]


@pytest.fixture
def apply(tmp_path):
    def apply(text):
        (tmp_path / "splits.csv").write_text(text, encoding="utf-8")
        samples, findings = stated_splits(SAMPLES, read_split_rows(tmp_path / "splits.csv"))
        return [one.split for one in samples], [(one.code, one.action) for one in findings]

    return apply


@pytest.mark.parametrize(
    "text",
    [
        "image,split\ncase1/1.jpg,val\ncase2/1.jpg,test\nbig.JPG,test",
        "file,split\ncase1/1,val\n./case2/1,test\nBig,test",
        "Path;Set\nD:\\x\\case1\\1.jpg;Validation\nD:\\x\\case2\\1.jpg;TEST\ncase2\\Big.jpg;test",
        "sequence,split\ncase1,valid\ncase2,testing",
        "\ufeffOur split\n\nPatient ID,Split\n007,val\n7,test",
    ],
)
def test_a_table_wins_however_it_is_written(apply, text):
    assert apply(text) == (["val", "test", "test"], [])


def test_rows_and_files_without_a_partner_are_told(apply):
    assert apply("image,split\ncase9/Big.jpg,test") == (
        [None, "train", "train"],
        [("split-unmatched", "noted"), ("split-uncovered", "noted")],
    )


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("image,split\n1.jpg,test", "split-ambiguous"),
        ("image,patient,split\n,7,test\nBig.jpg,,val", "split-conflict"),
    ],
)
def test_what_is_ambiguous_is_an_error(apply, text, code):
    assert (code, "error") in apply(text)[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,split\nBig.jpg,holdout", "line 2: the split is 'holdout'"),
        ("image,fold\nBig.jpg,1", "no split column"),
        ("thing,split\nBig.jpg,test", "needs a column"),
    ],
)
def test_a_faulty_table_names_its_fault(apply, text, message):
    with pytest.raises(InputError, match=message):
        apply(text)
