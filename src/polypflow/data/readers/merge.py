"""Several labels of one picture become one entry, or an error where they disagree."""

from dataclasses import replace
from typing import Any

from PIL import ExifTags, Image

from polypflow.data.entries import Entry
from polypflow.data.manifest import Box

TOLERANCE_PX = 1.5
"""Formats round differently, and some count pixels from one."""

IDENTITY = ("patient", "sequence", "lesion_id", "centre", "light_mode", "split", "diagnosis")
_SINGLE_VALUED = (*IDENTITY, "mask", "stated_size_wh")


class ConflictError(Exception):
    def __init__(self, first: Entry, second: Entry, difference: str) -> None:
        super().__init__(
            f"{first.label_file} and {second.label_file} disagree about {difference}. "
            "Correct one, or leave it out of the data."
        )


def merge(first: Entry, second: Entry) -> Entry:
    if {first.presence, second.presence} == {"polyp", "none"}:
        raise ConflictError(first, second, "whether there is a polyp")
    if first.lesions and second.lesions and not _same_boxes(first, second):
        raise ConflictError(first, second, "the boxes")
    # The sort is stable, so of two equally detailed labels the first source's is kept.
    kept, other = sorted((first, second), key=_detail, reverse=True)
    added: dict[str, Any] = {"mask_kind": other.mask_kind} if kept.mask is None else {}
    for name in _SINGLE_VALUED:
        ours, theirs = getattr(kept, name), getattr(other, name)
        if ours is None:
            added[name] = theirs
        elif theirs is not None and ours != theirs:
            raise ConflictError(kept, other, f"the {name.replace('_', ' ')}: {ours} or {theirs}")
    return replace(kept, **added)


def _detail(entry: Entry) -> tuple[bool, ...]:
    return (
        bool(entry.lesions),
        entry.presence != "unknown",
        not entry.model_labelled,
        any(lesion.outline_xy for lesion in entry.lesions),
        entry.coordinates == "pixels",
        entry.mask is not None,
    )


def _same_boxes(first: Entry, second: Entry) -> bool:
    size_wh = first.stated_size_wh or second.stated_size_wh
    if size_wh is None and "fractions" in (first.coordinates, second.coordinates):
        size_wh = _header_size_wh(first)
    unmatched = _pixel_boxes(second, size_wh)
    for box in _pixel_boxes(first, size_wh):
        twin = next((other for other in unmatched if _gap(box, other) <= TOLERANCE_PX), None)
        if twin is None:
            return False
        unmatched.remove(twin)
    return not unmatched


def _gap(first: Box, second: Box) -> float:
    return max(abs(a - b) for a, b in zip(first, second, strict=True))


def _pixel_boxes(entry: Entry, size_wh: tuple[int, int] | None) -> list[Box]:
    width, height = size_wh if size_wh and entry.coordinates == "fractions" else (1, 1)
    boxes = (lesion.box_xyxy for lesion in entry.lesions)
    return [(x1 * width, y1 * height, x2 * width, y2 * height) for x1, y1, x2, y2 in boxes]


def _header_size_wh(entry: Entry) -> tuple[int, int] | None:
    try:
        with Image.open(entry.file) as image:
            on_its_side = image.getexif().get(ExifTags.Base.Orientation, 1) > 4
            return (image.height, image.width) if on_its_side else image.size
    except (OSError, Image.DecompressionBombError):
        return None
