"""Several labels of one picture become one entry, or an error where they disagree."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import Any

from PIL import ExifTags, Image

from polypflow.data.entries import Entry
from polypflow.data.findings import Finding
from polypflow.data.manifest import Box

ROUNDING_PX = 1.5
"""Formats round differently, and some count pixels from one."""
SAME_BOX_SHARE = 0.02
"""Of a box's shorter side. Kvasir-SEG's own JSON and CSV differ by 0.8% in one box."""

IDENTITY = (
    *("patient", "procedure", "sequence", "lesion_id", "centre"),
    *("light_mode", "attributes", "split", "diagnosis"),
)
_SINGLE_VALUED = (*IDENTITY, "mask", "stated_size_wh")


class ConflictError(Exception):
    def __init__(self, first: Entry, second: Entry, difference: str) -> None:
        same_file = first.label_file == second.label_file
        who = (
            f"Two labels in {first.label_file}"
            if same_file
            else f"{first.label_file} and {second.label_file}"
        )
        super().__init__(f"{who} disagree about {difference}. Correct or remove one.")


def merge(statements: Sequence[Entry], findings: list[Finding]) -> Entry:
    return reduce(partial(_merge_two, findings), statements)


def _merge_two(findings: list[Finding], first: Entry, second: Entry) -> Entry:
    if {first.presence, second.presence} == {"polyp", "none"}:
        raise ConflictError(first, second, "whether there is a polyp")
    # The sort is stable, so of two equally detailed labels the first source's is kept.
    kept, other = sorted((first, second), key=_detail, reverse=True)
    if other.lesions and (gap_px := _widest_gap_px(kept, other)) > ROUNDING_PX:
        message = (
            f"A box in {other.label_file} is {gap_px:.0f} px off that in {kept.label_file}, "
            "which is used."
        )
        findings.append(Finding("boxes-differ", str(kept.file), message, "repaired"))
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


def _widest_gap_px(first: Entry, second: Entry) -> float:
    """Raises unless the boxes pair up, each with a twin that is all but the same."""
    size_wh = first.stated_size_wh or second.stated_size_wh
    if size_wh is None and "fractions" in (first.coordinates, second.coordinates):
        size_wh = _header_size_wh(first)
    unmatched = _pixel_boxes(second, size_wh)
    if len(unmatched) != len(first.lesions):
        raise ConflictError(first, second, "the number of boxes")
    gaps = []
    for box in _pixel_boxes(first, size_wh):
        gap, twin = min((_gap(box, other), other) for other in unmatched)
        if gap > max(ROUNDING_PX, SAME_BOX_SHARE * min(box[2] - box[0], box[3] - box[1])):
            raise ConflictError(first, second, "where a box is")
        unmatched.remove(twin)
        gaps.append(gap)
    return max(gaps)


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
    except OSError, Image.DecompressionBombError:
        return None
