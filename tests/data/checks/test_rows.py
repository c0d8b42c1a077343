import json

import pytest

from polypflow.data.checks.expectations import read_suite
from polypflow.data.checks.rows import check_rows, check_whole
from polypflow.data.manifest import Lesion
from polypflow.errors import InputError
from support.labelled import BOX, sample

SIZES = [(Lesion((0, 0, side, side)),) for side in (20, 50, 100)]


@pytest.fixture
def check(tmp_path):
    def check(text):
        (tmp_path / "ours.yaml").write_text(text)
        samples = [
            sample("a", patient="p", lesions=SIZES[0] + SIZES[1]),
            sample("b", lesions=SIZES[2]),
        ]
        return check_whole(samples, [read_suite(tmp_path / "ours.yaml")], tmp_path)

    return check


def test_every_faulty_row_is_found_however_many(tmp_path):
    samples = [sample(n, lesions=(Lesion((0, 0, 999, 50)),)) for n in range(450)]
    usable, findings = check_rows([*samples, sample("good", lesions=(Lesion(BOX),))], tmp_path)
    assert ([one.name for one in usable], len(findings)) == (["good.jpg"], 450)


@pytest.mark.parametrize(
    ("fields", "code"),
    [
        (lambda n: {}, None),
        (lambda n: {"centre": "only"}, None),
        (lambda n: {"centre": "A" if n > 2 else "B"}, "centre-balance"),
        (lambda n: {"diagnosis": "adenoma" if n else "serrated"}, "class-balance"),
        (lambda n: {"lesions": SIZES[n % 2]}, "size-balance"),
    ],
)
def test_balance(tmp_path, fields, code):
    samples = [sample(n, **{"lesions": SIZES[n % 3]} | fields(n)) for n in range(30)]
    assert [one.code for one in check_whole(samples, [], tmp_path)] == ([code] if code else [])


def test_a_suite_saved_by_great_expectations_names_the_failing_file(check):
    import great_expectations as gx

    rule = gx.expectations.ExpectColumnValuesToNotBeNull(column="patient")
    gx.get_context(mode="ephemeral")
    (finding,) = check(json.dumps(gx.ExpectationSuite("ours", [rule]).to_json_dict()))
    assert (finding.file, finding.action) == ("/data/b.jpg", "error")


def test_a_suite_can_check_boxes_and_only_warn(check):
    row, whole = check("""
        meta: {table: boxes}
        expectations:
        - type: expect_column_values_to_be_between
          kwargs: {column: short_side, max_value: 60}
          description: Too big {for us}
          severity: warning
        - type: expect_table_row_count_to_be_between
          kwargs: {min_value: 10}
    """)
    assert (row.file, row.action) == ("/data/b.jpg", "noted")
    assert row.message == "It fails ours.yaml: Too big {for us}."
    assert (whole.file, whole.action) == ("", "error")
    assert whole.message.endswith("Found 3.")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{", "not JSON or YAML"),
        ("expectations: [3]", "needs a list"),
        ("{expectations: [], meta: {table: rows}}", "Use one of samples"),
        ("expectations: [{type: expect_luck, kwargs: {}}]", "expect_luck"),
        ("expectations: [{type: expect_column_values_to_be_unique, kwargs: {}}]", "column"),
        (
            "expectations: [{type: expect_column_values_to_be_unique, kwargs: {column: patiet}}]",
            "patiet.*The columns are name",
        ),
    ],
)
def test_a_faulty_suite_names_its_fault(check, text, message):
    with pytest.raises(InputError, match=rf"ours\.yaml.*{message}"):
        check(text)
