"""Text files of boxes. YOLO, PolypGen, LDPolypVideo and SUN are told apart by the first line."""

import re

from polypflow.data.manifest import Lesion
from polypflow.data.readers.documents import read_lines
from polypflow.data.readers.shapes import box_around, box_of, numbers
from polypflow.data.readers.source import Source, label_error
from polypflow.data.readers.tree import File
from polypflow.data.readers.yolo import YoloSet
from polypflow.errors import InputError

_Lines = list[tuple[int, str]]
_SUN_LINE = re.compile(r"(.+?\.(?:jpe?g|png|bmp|tiff?))((?:\s+[^\s,]+,\S+)*)", re.IGNORECASE)
_NUMBER = re.compile(r"-?[\d.]+(?:e[+-]?\d+)?")
# Polygons overshoot the edge a little, which the checks repair; pixels overshoot it a lot.
_MAX_FRACTION = 2


def read_text_labels(source: Source, file: File, yolo: YoloSet) -> None:
    has_picture = bool(source.pictures_like(file))
    try:
        lines = read_lines(file)
    except InputError:
        if has_picture or file.folder.role == "labels":
            raise
        return  # a licence or someone's notes
    if any((match := _SUN_LINE.fullmatch(text)) and match[2] for _, text in lines):
        _read_sun(source, file, lines)
    elif (has_picture or _looks_like_boxes(file, lines)) and (picture := source.picture_of(file)):
        first = lines[0][1].split() if lines else []
        if not first:
            source.mark(None, picture, file, [], model_labelled=yolo.model_labelled)
        elif not first[0][0].isdecimal():
            source.mark("PolypGen boxes", picture, file, _polypgen_lesions(file, lines))
        elif len(first) == 1:
            source.mark("LDPolypVideo", picture, file, _counted_lesions(file, lines))
        else:
            lesions = [_yolo_lesion(file, line, text.split(), yolo) for line, text in lines]
            has_confidence = any(len(text.split()) % 2 == 0 for _, text in lines)
            source.mark(
                "YOLO",
                picture,
                file,
                lesions,
                coordinates="fractions",
                model_labelled=yolo.model_labelled or has_confidence,
            )


def distrust_empty_files(source: Source) -> None:
    """LDPolypVideo writes 0 for no polyp, so there an empty file is a failed export."""
    folders = {one.label_file.folder for one in source.statements if one.layout == "LDPolypVideo"}
    source.statements = [
        one for one in source.statements if one.layout or one.label_file.folder not in folders
    ]


def _looks_like_boxes(file: File, lines: _Lines) -> bool:
    fields = [field for _, text in lines[:2] for field in text.split()]
    if not fields:
        return file.folder.role == "labels"
    return fields == ["0"] or (len(fields) > 4 and all(map(_NUMBER.fullmatch, fields[-4:])))


def _polypgen_lesions(file: File, lines: _Lines) -> list[Lesion]:
    lesions = []
    for line, text in lines:
        category, *corners = text.rsplit(maxsplit=4)
        box = box_of(corners, file, line)
        if 0 < max(box) < 1:
            message = "a named class goes with pixels. For YOLO's fractions, write its number."
            raise label_error(file, message, line)
        lesions.append(Lesion(box, category=category))
    return lesions


def _counted_lesions(file: File, lines: _Lines) -> list[Lesion]:
    (line, count), *boxes = lines
    if numbers([count], file, line) != [len(boxes)]:
        raise label_error(
            file, f"it counts {count} boxes, but {len(boxes)} follow. Correct it.", line
        )
    return [Lesion(box_of(text.split(), file, line)) for line, text in boxes]


def _yolo_lesion(file: File, line: int, fields: list[str], yolo: YoloSet) -> Lesion:
    class_id, *values = numbers(fields, file, line)
    values = values[: len(values) // 2 * 2]  # an odd one out is a model's confidence
    if len(values) < 4 or not class_id.is_integer():
        raise label_error(file, "write `class x y width height`, or a class and a polygon.", line)
    if max(values) > _MAX_FRACTION:
        message = f"{max(values):g} looks like pixels. Write fractions of the image's size."
        raise label_error(file, message, line)
    category = str(int(class_id))
    if yolo.class_names:
        if category not in yolo.class_names:
            raise label_error(file, f"class {category} is not named in {yolo.path}. Add it.", line)
        category = yolo.class_names[category]
    if len(values) > 4:
        return Lesion(box_around(values), tuple(values), category)
    x, y, width, height = values
    return Lesion((x - width / 2, y - height / 2, x + width / 2, y + height / 2), (), category)


def _read_sun(source: Source, file: File, lines: _Lines) -> None:
    frames: dict[str, list[Lesion]] = {}
    for line, text in lines:
        match = _SUN_LINE.fullmatch(text)
        boxes = [box.split(",") for box in match[2].split()] if match else []
        if not match or any(len(box) != 5 for box in boxes):
            raise label_error(file, "write `image xmin,ymin,xmax,ymax,class`.", line)
        frames.setdefault(match[1], []).extend(
            Lesion(box_of(corners, file, line), category=category) for *corners, category in boxes
        )
    for name, lesions in frames.items():
        if picture := source.picture_named(name, file, within=file.stem):
            source.mark("SUN", picture, file, lesions)
