"""Tables: of files with their labels and ids, or of one image's or video's boxes."""

from collections import defaultdict
from typing import Any

from polypflow.data.manifest import ATTRIBUTES, Lesion, Presence
from polypflow.data.media.kinds import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from polypflow.data.readers import names
from polypflow.data.readers.source import Source, label_error
from polypflow.data.readers.tree import File
from polypflow.data.tables import MissingColumnError, Row, Table, read_table, yes_or_no

_FILE_NAMES = ("path", "file path", "image path", "video path", "file name", "image", "image name")
_FILE_IDS = (
    "image file",
    "img",
    "image id",
    "video",
    "video name",
    "video id",
    "frame id",
    "frame",
)
COLUMNS = {
    "file": (*_FILE_NAMES, *_FILE_IDS),
    "frame": ("frame index", "frame number", "frame id"),
    "polyp": ("has polyp", "is polyp", "polyp present", "presence"),
    "label": ("class", "class name", "category", "finding"),
    "diagnosis": ("histology", "pathology", "histopathology"),
    "patient": ("patient id", "patient number", "patient no", "subject", "subject id", "mrn"),
    "procedure": ("procedure id", "exam", "exam id", "accession"),
    "sequence": ("sequence id", "video", "video id", "video name", "case", "case id"),
    "lesion": ("lesion id", "polyp id"),
    "centre": ("center", "centre id", "center id", "hospital"),
    "light_mode": ("light", "modality", "imaging mode"),
    "reader": ("endoscopist", "clinician"),
    "experience": (),
    "specialty": ("speciality",),
    "site": ("segment", "location"),
    "size": ("size mm",),
    "morphology": ("paris",),
    "split": ("subset",),
    "xmin": ("x1", "left"),
    "ymin": ("y1", "top"),
    "xmax": ("x2", "right"),
    "ymax": ("y2", "bottom"),
    "bbox": ("box", "boxes", "bboxes", "x", "x center", "x centre"),
}
_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_IDS = ("patient", "procedure", "sequence", "centre", "light_mode")


def read_label_table(source: Source, file: File) -> None:
    columns = dict(COLUMNS)
    # In a table of files, `frame_id` may name the file; in a video's own table it never does.
    if any(picture.suffix in VIDEO_SUFFIXES for picture in source.pictures_like(file)):
        columns["file"] = _FILE_NAMES
    try:
        table = read_table(file.location, columns)
    except MissingColumnError:
        table = Table(file.location, (), [])
    corners = [name for name in _CORNERS if name in table.columns]
    if "file" not in table.columns and not corners:
        source.note_unread(file, f"{file.path} has no `file` column. To have it read, add one.")
    elif len(corners) < 4 and (corners or "bbox" in table.columns):
        raise label_error(file, "give boxes in four columns named xmin, ymin, xmax and ymax.")
    elif "file" in table.columns:
        _read_files(source, file, table)
    elif picture := source.picture_of(file):
        if table.rows:
            _state_rows(source, "box CSV", picture, file, table.rows)
        else:
            source.mark("box CSV", picture, file, [])


def _read_files(source: Source, file: File, table: Table) -> None:
    _unify_spellings(table.rows)
    rows_by_name: dict[str, list[Row]] = defaultdict(list)
    for row in table.rows:
        if not row["file"]:
            raise row.error("it names no file. Fill the cell in, or remove the row.")
        rows_by_name[row["file"]].append(row)
    for name, rows in rows_by_name.items():
        if picture := source.picture_named(name, file, within=rows[0]["sequence"]):
            _state_rows(source, "table", picture, file, rows)


def _unify_spellings(rows: list[Row]) -> None:
    """`P01` and `p01` are one patient, who must not end up in two splits."""
    for column in (*_IDS, "lesion", "label", "diagnosis"):
        first_spelling: dict[str, str] = {}
        for row in rows:
            if text := row[column]:
                row.cells[column] = first_spelling.setdefault(text.casefold(), text)


def _state_rows(source: Source, layout: str, picture: File, file: File, rows: list[Row]) -> None:
    """Rows add their boxes up; in all else they must agree, which merging checks."""
    is_still = picture.suffix in IMAGE_SUFFIXES
    rows_by_frame: dict[int | None, list[Row]] = defaultdict(list)
    for row in rows:
        rows_by_frame[None if is_still or not row["frame"] else _frame(row)].append(row)
    for frame, own_rows in rows_by_frame.items():
        boxed = [row for row in own_rows if any(row[corner] for corner in _CORNERS)]
        if lesions := list(dict.fromkeys(map(_lesion, boxed))):
            values = [value for lesion in lesions for value in lesion.box_xyxy]
            are_fractions = max(values) <= 1 and not all(value.is_integer() for value in values)
            coordinates = "fractions" if are_fractions else "pixels"
            source.mark(layout, picture, file, lesions, frame=frame, coordinates=coordinates)
        for row in own_rows:
            fields = _fields(row, has_box=row in boxed, is_one_of_several=len(lesions) > 1)
            source.state(layout, picture, file, frame=frame, **fields)


def _frame(row: Row) -> int:
    frame = row.number("frame")
    if frame < 0 or not frame.is_integer():
        raise row.error(f"frame is {row['frame']!r}. Write its number, counting from 0.")
    return int(frame)


def _lesion(row: Row) -> Lesion:
    x1, y1, x2, y2 = map(row.number, _CORNERS)
    box, lesion_id = (x1, y1, x2, y2), row["lesion"] or None
    return Lesion(box, (), row["label"] or None, lesion_id, row["diagnosis"] or None)


def _fields(row: Row, *, has_box: bool, is_one_of_several: bool) -> dict[str, Any]:
    fields: dict[str, Any] = {name: row[name] or None for name in _IDS}
    if row["split"]:
        fields["split"] = names.split_of(row["split"])
        if fields["split"] is None:
            raise row.error(f"split is {row['split']!r}. Write train, val or test.")
    if row["lesion"].isalpha() and len(row["lesion"]) > 1 and yes_or_no(row["lesion"]) is not None:
        raise row.error(f"lesion is {row['lesion']!r}, not an id. Name that column `polyp`.")
    if not is_one_of_several:
        label = row["label"] if names.is_diagnosis(row["label"]) else None
        fields |= {"lesion_id": row["lesion"] or None, "diagnosis": row["diagnosis"] or label}
        fields["attributes"] = tuple((one, row[one]) for one in ATTRIBUTES if row[one]) or None
    said = {_presence(row, "polyp"), "unknown" if has_box else _presence(row, "label")}
    # Normal tissue under the microscope was still a lesion on the screen, so this never says none.
    if names.presence_of(row["diagnosis"]) == "polyp":
        said.add("polyp")
    if said >= {"polyp", "none"}:
        raise row.error("it says both that there is a polyp and that there is none. Correct it.")
    if has_box and "none" in said:
        raise row.error("it has a box but says that there is no polyp. Correct it.")
    if not has_box and (known := said - {"unknown"}):
        fields["presence"] = known.pop()
    return fields


def _presence(row: Row, column: str) -> Presence:
    text = row[column]
    if (answer := yes_or_no(text)) is not None:
        return "polyp" if answer else "none"
    presence = names.presence_of(text)
    if presence == "unknown" and text.casefold() not in ("", "unknown"):
        raise row.error(
            f"{column} is {text!r}. Write yes or no for a polyp; other classes go in `diagnosis`."
        )
    return presence
