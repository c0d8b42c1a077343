import csv
import tempfile
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polypflow.data.tables import Row, read_table, read_text
from polypflow.errors import InputError, LimitError

COLUMNS = {"image": ("file name",), "patient": ("patient id",), "size": ()}
CLEAN = "image,patient\na.jpg,007\nb.jpg,Zoë\n"
EXPECTED = [("a.jpg", "007"), ("b.jpg", "Zoë")]


def saved(folder, content, name="table.csv"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(folder / "table.xlsx")
    return folder / "table.xlsx"


def cells(path):
    return [(row["image"], row["patient"]) for row in read_table(path, COLUMNS, ["image"]).rows]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Image\nExported 1 May, by hand\n\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\n,\n\n"),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("ë", "e\u0308"),
        CLEAN.replace("image,patient", "File_Name,PATIENT ID (local)"),
        CLEAN.replace("b.jpg", "image,patient\nb.jpg"),
        'notes,patient,image\n"one, two\nthree",007,a.jpg\n,Zoë,"b.jpg"',
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert cells(saved(tmp_path, content)) == EXPECTED


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "has no image column"),
        ("picture,patient\na,1", "has no image column; its header holds picture, patient"),
        ("image,Image\na,b", "two columns named image"),
        ("image,patient\na,1\nb,c,2", "line 3: it has more cells than the header"),
        ('image,patient\na,"1\nb,2', "line 2: .* quotation marks"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, content, expected):
    with pytest.raises(InputError, match=expected):
        cells(saved(tmp_path, content))


def test_rows_know_their_lines_and_placeholders_are_blank(tmp_path):
    path = saved(tmp_path, 'Title\n\nimage,patient\n"a\nb",N/A\n\nc\n')
    table = read_table(path, COLUMNS)
    assert table.columns == ("image", "patient")
    assert [(row.line, row["patient"], row["size"]) for row in table.rows] == [
        (4, "", ""),
        (7, "", ""),
    ]


def test_a_heading_serves_one_column(tmp_path):
    columns = {"file": ("image", "video"), "sequence": ("video",)}
    assert read_table(saved(tmp_path, "video\na"), columns).columns == ("file",)
    assert read_table(saved(tmp_path, "video,image\na,b"), columns).columns == ("file", "sequence")


def test_a_workbook_is_read_from_the_sheet_with_the_columns(tmp_path):
    rows = [["Study"], [], [None, "Image", "Patient"], [None, "a.jpg", "007"], [None, 12, 3.0]]
    path = workbook(tmp_path, notes=[["Read me"]], data=rows)
    assert cells(path) == [("a.jpg", "007"), ("12", "3")]
    assert [row.line for row in read_table(path, COLUMNS).rows] == [4, 5]


def test_a_cell_merged_down_several_rows_belongs_to_each(tmp_path):
    path = workbook(tmp_path, data=[["image", "patient"], ["a", "P1"], ["b"], ["c"]])
    book = openpyxl.load_workbook(path)
    book["data"].merge_cells("B2:B3")
    book.save(path)
    assert cells(path) == [("a", "P1"), ("b", "P1"), ("c", "")]


def test_doubtful_and_broken_workbooks_are_refused(tmp_path):
    with pytest.raises(InputError, match="sheets old, new"):
        cells(workbook(tmp_path, old=[["image"], ["a"]], new=[["image"], ["b"]]))
    with pytest.raises(InputError, match="Save it again"):
        cells(saved(tmp_path, CLEAN, "table.xlsx"))


def test_a_file_past_the_limit_is_refused(tmp_path):
    with pytest.raises(LimitError):
        read_text(saved(tmp_path, CLEAN), max_bytes=10)


@pytest.mark.parametrize(
    ("text", "delimiter", "value"),
    [
        ("12,5", ";", 12.5),
        ("0,125", ";", 0.125),
        ("1.200", ",", 1.2),
        ("1.200", ";", None),
        ("1,200", ",", None),
        ("inf", ",", None),
        ("", ",", None),
    ],
)
def test_numbers_are_read_unless_they_are_ambiguous(text, delimiter, value):
    row = Row(Path("t.csv"), 4, {"size": text}, delimiter)
    if value is None:
        with pytest.raises(InputError, match="line 4: size"):
            row.number("size")
    else:
        assert row.number("size") == value


CELL = st.text('a0é ,;|"\t\n\\', max_size=6).map(lambda text: f"0{text}x")


@given(rows=st.lists(st.tuples(CELL, CELL), max_size=5), delimiter=st.sampled_from(",;\t|"))
def test_any_cells_survive_any_delimiter(rows, delimiter):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=delimiter).writerows([("image", "patient"), *rows])
        assert cells(path) == rows
