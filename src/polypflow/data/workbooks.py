"""The sheets of an Excel or OpenDocument workbook, as text."""

import datetime
import zipfile
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from polypflow.errors import InputError, LimitError

WORKBOOK_SUFFIXES = frozenset({".xlsx", ".xlsm", ".xls", ".ods"})
MAX_UNPACKED_BYTES = 2**30


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                size = sum(member.file_size for member in archive.infolist())
            if size > MAX_UNPACKED_BYTES:
                raise LimitError(
                    f"{path} unpacks to over {MAX_UNPACKED_BYTES >> 20} MiB. Split it."
                )
        with CalamineWorkbook.from_path(path) as workbook:
            has_merges = path.suffix.lower() != ".ods"
            return {name: _read_sheet(workbook, name, has_merges) for name in workbook.sheet_names}
    except (CalamineError, OSError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot open {path}: {error}. Save it again as xlsx or CSV.") from error


def _read_sheet(workbook: CalamineWorkbook, name: str, has_merges: bool) -> list[list[str]]:
    sheet = workbook.get_sheet_by_name(name, load_merged_cells=has_merges)
    rows = [[*map(_cell_text, cells)] for cells in sheet.to_python(skip_empty_area=False)]
    # A patient's id is often one cell, merged down all of that patient's rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges if has_merges else ():
        for cells in rows[top + 1 : bottom + 1]:
            cells[left : left + 1] = rows[top][left : left + 1]
    return rows


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return value.isoformat() if isinstance(value, datetime.date) else str(value)
