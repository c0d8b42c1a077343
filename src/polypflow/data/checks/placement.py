"""Put labels as they were written onto the picture as it is: upright, in pixels, with outlines."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from polypflow.data.checks.inspection import Inspection
from polypflow.data.checks.suites import ROUNDING_PX
from polypflow.data.entries import Entry
from polypflow.data.findings import Finding
from polypflow.data.manifest import Box, Lesion, Presence
from polypflow.data.media.images import Picture, upright_lesions

MIN_OUTLINE_IOU = 0.7


def place_labels(
    entry: Entry, seen: Inspection
) -> tuple[Presence, tuple[Lesion, ...], list[Finding]]:
    """The presence stays unknown where the labels cannot be used."""
    file = str(entry.file)
    picture = Picture(np.empty(0), seen.width, seen.height, seen.orientation)
    if error := _contradiction(entry, seen, picture):
        return "unknown", (), [error]

    findings = []
    if _drawn_on_stored_pixels(entry, picture):
        lesions = upright_lesions(_in_pixels(entry, picture.stored_size_wh), picture)
        message = "Its boxes were drawn before its EXIF turn, and were turned with it."
        findings.append(Finding("exif-turn", file, message, "repaired", None, _boxes(lesions)))
    else:
        lesions = _in_pixels(entry, (seen.width, seen.height))
        if _turn_is_unproven(entry, picture) and (boxes := _boxes(lesions or seen.mask_lesions)):
            message = "It has an EXIF turn. Its labels are taken as drawn upright: check them."
            findings.append(Finding("exif-turn", file, message, "noted", None, boxes))

    if entry.mask is None or entry.presence == "none":
        return entry.presence, lesions, findings
    if seen.mask_lesions:
        outlined = tuple(_with_outline(lesion, seen.mask_lesions) for lesion in lesions)
        return "polyp", outlined or seen.mask_lesions, findings
    if lesions:
        message = "Its mask is empty, so its boxes are used alone."
        return "polyp", lesions, [*findings, Finding("empty-mask", file, message, "noted")]
    if entry.presence == "polyp":
        message = "It is labelled as a polyp, but its mask is empty."
        return "unknown", (), [Finding("empty-mask", file, message, "left out")]
    message = "Its mask is empty, so it counts as polyp-free. Check that it is."
    return "none", (), [Finding("empty-mask", file, message, "noted")]


def _contradiction(entry: Entry, seen: Inspection, picture: Picture) -> Finding | None:
    file, stated = str(entry.file), entry.stated_size_wh
    if stated and stated not in ((seen.width, seen.height), picture.stored_size_wh):
        message = (
            f"It is {seen.width} x {seen.height}, but {entry.label_file} says {stated[0]} x "
            f"{stated[1]}. Use the image that was labelled, or rescale the labels."
        )
        return Finding("size-mismatch", file, message, boxes_xyxy=_boxes(entry.lesions))
    if entry.frame is not None and seen.frame_count and entry.frame >= seen.frame_count:
        message = (
            f"It has frames 0 to {seen.frame_count - 1}, but {entry.label_file} labels frame "
            f"{entry.frame}. Check that the labels belong to this video and count from 0."
        )
        return Finding("frame-outside", file, message)
    if entry.presence == "none" and seen.mask_lesions:
        message = f"It is given as polyp-free, but {entry.mask} marks a polyp. Correct one."
        return Finding("conflicting-labels", file, message, boxes_xyxy=_boxes(seen.mask_lesions))
    return None


def _drawn_on_stored_pixels(entry: Entry, picture: Picture) -> bool:
    """Labelling tools differ on EXIF. A stated size tells which; so do boxes that fit one way."""
    upright, stored = (picture.width, picture.height), picture.stored_size_wh
    if not entry.lesions or stored == upright:
        return False
    if entry.stated_size_wh:
        return entry.stated_size_wh == stored
    return _fit(entry, stored) and not _fit(entry, upright)


def _turn_is_unproven(entry: Entry, picture: Picture) -> bool:
    if picture.orientation == 1:
        return False
    if picture.stored_size_wh == (picture.width, picture.height):
        return True
    return bool(entry.lesions) and not entry.stated_size_wh and _fit(entry, picture.stored_size_wh)


def _fit(entry: Entry, size_wh: tuple[int, int]) -> bool:
    corners = np.array(_boxes(_in_pixels(entry, size_wh)))[:, 2:]
    return bool((corners <= np.add(size_wh, ROUNDING_PX)).all())


def _in_pixels(entry: Entry, size_wh: tuple[int, int]) -> tuple[Lesion, ...]:
    if entry.coordinates == "pixels":
        return entry.lesions

    def scaled(flat_xy: Sequence[float]) -> tuple[float, ...]:
        # Rounded, or six-digit fractions would put every box at an edge a hair outside it.
        return tuple(round(value * size_wh[at % 2], 2) for at, value in enumerate(flat_xy))

    def scaled_lesion(lesion: Lesion) -> Lesion:
        x1, y1, x2, y2 = scaled(lesion.box_xyxy)
        return replace(lesion, box_xyxy=(x1, y1, x2, y2), outline_xy=scaled(lesion.outline_xy))

    return tuple(map(scaled_lesion, entry.lesions))


def _with_outline(lesion: Lesion, from_mask: Sequence[Lesion]) -> Lesion:
    twin = max(from_mask, key=lambda other: _iou(lesion.box_xyxy, other.box_xyxy))
    if lesion.outline_xy or _iou(lesion.box_xyxy, twin.box_xyxy) < MIN_OUTLINE_IOU:
        return lesion
    category = lesion.category or twin.category
    return replace(lesion, outline_xy=twin.outline_xy, category=category)


def _iou(a: Box, b: Box) -> float:
    # For one pair, plain arithmetic spares the arrays that `box_iou` builds.
    width, height = min(a[2], b[2]) - max(a[0], b[0]), min(a[3], b[3]) - max(a[1], b[1])
    if min(width, height) <= 0:
        return 0
    areas = sum((x2 - x1) * (y2 - y1) for x1, y1, x2, y2 in (a, b))
    return width * height / (areas - width * height)


def _boxes(lesions: Sequence[Lesion]) -> tuple[Box, ...]:
    return tuple(lesion.box_xyxy for lesion in lesions)
