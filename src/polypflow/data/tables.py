"""CSV, TSV and Excel tables as people save them, with every cell as text."""

import csv
import io
import math
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path

from polypflow.data.workbooks import WORKBOOK_SUFFIXES, read_sheets
from polypflow.errors import InputError, LimitError
from polypflow.files import atomic

TABLE_SUFFIXES = frozenset({".csv", ".tsv"}) | WORKBOOK_SUFFIXES
MAX_TEXT_BYTES = 2**30
MAX_HEADER_LINE = 30

_DELIMITERS = ",;\t|"
_PLACEHOLDERS = {"na", "n/a", "#n/a", "nan", "null", "-", "?", "\\n"}
_YES_NO = {
    **dict.fromkeys(["yes", "y", "true", "t", "1", "1.0"], True),
    **dict.fromkeys(["no", "n", "false", "f", "0", "0.0"], False),
}

Columns = Mapping[str, Sequence[str]]
"""Each column's name and its other headings, the best first. Case and punctuation are ignored.

A heading that would suit two columns goes to the earlier one.
"""
_Line = tuple[int, list[str]]


class MissingColumnError(InputError):
    """The file is readable, but it is not the table that the caller wants."""


@dataclass(frozen=True, slots=True)
class Row:
    path: Path
    line: int
    cells: dict[str, str]
    delimiter: str = ""

    def __getitem__(self, column: str) -> str:
        """The trimmed cell; empty where it is blank or `N/A`, or the table lacks the column."""
        return self.cells.get(column, "")

    def error(self, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.line}: {message}")

    def number(self, column: str) -> float:
        text = self[column]
        # Spreadsheets that separate cells by semicolons write a thousand as 1.000.
        if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", text) or (
            self.delimiter == ";" and re.fullmatch(r"-?[1-9]\.\d{3}", text)
        ):
            raise self.error(
                f"{column} {text!r} is ambiguous. Drop the thousands mark, or round it."
            )
        try:
            if math.isfinite(value := float(text.replace(",", "."))):
                return value
        except ValueError:
            pass
        raise self.error(f"{column} is {repr(text) if text else 'empty'}. Write a number.")


@dataclass(frozen=True)
class Table:
    path: Path
    columns: tuple[str, ...]
    """Those of the caller's columns that the table has."""
    rows: list[Row]


def yes_or_no(text: str) -> bool | None:
    return _YES_NO.get(text.casefold())


def tidy(text: str) -> str:
    """Trimmed, and with accents in one form, since macOS writes them as separate characters."""
    return unicodedata.normalize("NFC", text.strip())


def read_text(path: Path | str, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file, with or without a byte-order mark, with its line ends as newlines."""
    try:
        with open(path, encoding="utf-8-sig") as file:  # noqa: PTH123 (a Path a label is slow)
            if os.fstat(file.fileno()).st_size > max_bytes:
                raise LimitError(f"{path} is over {max_bytes >> 20} MiB. Split it up.")
            text = file.read()
    except UnicodeDecodeError:
        text = "\0"
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, 'CSV UTF-8').")
    return text


def read_table(path: Path, columns: Columns, required: Collection[str] = ()) -> Table:
    """Read the known columns, under whichever of the first lines names most of them."""
    if path.suffix.lower() in WORKBOOK_SUFFIXES:
        header, lines = _workbook_lines(path, columns)
    else:
        header, lines = _text_lines(path, columns)
    if not header.positions or any(name not in header.positions for name in required):
        missing = [name for name in required if name not in header.positions]
        wanted = " and ".join(missing) or " or ".join(columns)
        found = ", ".join(filter(None, header.cells))[:200] or "nothing"
        raise MissingColumnError(
            f"{path} has no {wanted} column; its header holds {found}. Add or rename a heading."
        )
    return Table(path, tuple(header.positions), list(_rows(path, header, lines)))


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A CSV file that Excel reads as UTF-8, and in which no cell is taken for a formula."""

    def as_text(cell: object) -> object:
        is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if is_formula else cell

    with atomic(path) as draft, draft.open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.writer(file, quoting=csv.QUOTE_ALL)
        writer.writerow(header)
        writer.writerows(map(as_text, row) for row in rows)


@dataclass(frozen=True)
class _Header:
    line: int
    cells: list[str]
    positions: dict[str, int]
    delimiter: str = ""

    @property
    def fit(self) -> tuple[int, int]:
        """A title may well be a column's name, but it stands alone on its line."""
        return len(self.positions), min(2, sum(map(bool, self.cells)))


@lru_cache(maxsize=4096)
def _heading(text: str) -> str:
    return re.sub(r"\(.*?\)|\[.*?\]|[\W_]", "", text.casefold())


def _find_header(lines: Iterable[_Line], columns: Columns) -> _Header:
    spellings = {name: [*map(_heading, (name, *others))] for name, others in columns.items()}
    best = _Header(0, [], {})
    for number, cells in islice(lines, MAX_HEADER_LINE):
        headings = [_heading(cell) for cell in cells]
        positions: dict[str, int] = {}
        for name, options in spellings.items():
            found = (headings.index(option) for option in options if option in headings)
            if (
                position := next((p for p in found if p not in positions.values()), None)
            ) is not None:
                positions[name] = position
        best = max(best, _Header(number, cells, positions), key=lambda header: header.fit)
        if len(best.positions) == len(columns) > 1:
            break
    return best


def _text_lines(path: Path, columns: Columns) -> tuple[_Header, Iterable[_Line]]:
    text = read_text(path)
    start = text[:30_000]
    headers = {
        delimiter: _find_header(_split(path, start, delimiter, strict=False), columns)
        for delimiter in _DELIMITERS
        if delimiter == "," or delimiter in start
    }
    delimiter = max(headers, key=lambda delimiter: headers[delimiter].fit)
    return replace(headers[delimiter], delimiter=delimiter), _split(
        path, text, delimiter, strict=True
    )


def _split(path: Path, text: str, delimiter: str, *, strict: bool) -> Iterator[_Line]:
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for cells in reader:
            yield line, [*map(tidy, cells)]
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Check its quotation marks.") from error


def _workbook_lines(path: Path, columns: Columns) -> tuple[_Header, Iterable[_Line]]:
    sheets = {
        name: [(line, [*map(tidy, cells)]) for line, cells in enumerate(rows, start=1)]
        for name, rows in read_sheets(path).items()
    }
    headers = {name: _find_header(lines, columns) for name, lines in sheets.items()}
    best = max(headers, key=lambda name: headers[name].fit)
    alike = [
        name for name in headers if headers[name].positions.keys() == headers[best].positions.keys()
    ]
    if len(alike) > 1 and headers[best].positions:
        raise InputError(
            f"{path} has the same columns on the sheets {', '.join(alike)}. Keep one sheet of them."
        )
    return headers[best], sheets[best]


def _rows(path: Path, header: _Header, lines: Iterable[_Line]) -> Iterator[Row]:
    headings = [_heading(cell) for cell in header.cells]
    for position in header.positions.values():
        if headings.count(headings[position]) > 1:
            raise InputError(f"{path} has two columns named {header.cells[position]}. Rename one.")
    for line, cells in lines:
        if line <= header.line or cells == header.cells:
            continue
        known = {
            name: cells[position]
            for name, position in header.positions.items()
            if position < len(cells) and cells[position].casefold() not in _PLACEHOLDERS
        }
        row = Row(path, line, known, header.delimiter)
        if any(cells[len(headings) :]):
            raise row.error("it has more cells than the header. Quote cells that hold a separator.")
        if any(known.values()):
            yield row
