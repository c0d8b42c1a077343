"""The built-in Great Expectations suites, and the flat views of the manifest that they check.

`meta` gives a failure its code and action; `description` is its message, filled in from the row.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from polypflow.data.manifest import Box, Sample

Columns = dict[str, list[Any]]
Expectation = dict[str, Any]

ROUNDING_PX = 2
MIN_BOX_SIDE_PX = 4
MIN_BOX_SHARE = 2e-4
SIZE_GROUPS = ("small", "medium", "large")

_COPIED = (
    *("name", "media", "frame", "duration_s", "width", "height", "presence", "diagnosis"),
    *("model_labelled", "patient", "sequence", "lesion_id", "centre", "light_mode", "split"),
)


def sample_columns(samples: Sequence[Sample]) -> Columns:
    return {name: [getattr(sample, name) for sample in samples] for name in _COPIED} | {
        "boxes": [len(sample.lesions) for sample in samples],
        "short_side": [min(sample.width, sample.height) for sample in samples],
        "view_share": [_share(sample.view_xyxy, sample) for sample in samples],
    }


def box_columns(samples: Sequence[Sample]) -> Columns:
    pairs = [(sample, lesion) for sample in samples for lesion in sample.lesions]
    boxes = [(lesion.box_xyxy, sample) for sample, lesion in pairs]
    shares = [_share(box, sample) for box, sample in boxes]
    corners = enumerate(("x1", "y1", "x2", "y2"))
    return {name: [box[index] for box, _ in boxes] for index, name in corners} | {
        "name": [sample.name for sample, _ in pairs],
        "width": [sample.width for sample, _ in pairs],
        "height": [sample.height for sample, _ in pairs],
        "category": [lesion.category for _, lesion in pairs],
        "short_side": [min(x2 - x1, y2 - y1) for (x1, y1, x2, y2), _ in boxes],
        "overhang": [
            round(max(0, -x1, -y1, x2 - sample.width, y2 - sample.height), 2)
            for (x1, y1, x2, y2), sample in boxes
        ],
        "area_share": shares,
        "size_group": [SIZE_GROUPS[(share >= 0.05) + (share > 0.15)] for share in shares],
    }


def balance_columns(samples: Sequence[Sample], boxes: Columns) -> Columns:
    """One row for each value of each aspect, with its count and its share of that aspect."""
    values: Columns = {
        "presence": [sample.presence for sample in samples],
        "diagnosis": [sample.diagnosis for sample in samples],
        "category": boxes["category"],
        "size": boxes["size_group"],
        "centre": [sample.centre for sample in samples],
        "light mode": [sample.light_mode for sample in samples],
    }
    rows = []
    for aspect, column in values.items():
        counts = Counter(filter(None, column))
        if aspect == "size" and counts:
            counts.update(dict.fromkeys(SIZE_GROUPS, 0))
        total = counts.total()
        rows += [(aspect, value, n, n / total, len(counts)) for value, n in counts.most_common()]
    names = ("aspect", "value", "count", "share", "values")
    return {name: [row[index] for row in rows] for index, name in enumerate(names)}


def _share(box: Box, sample: Sample) -> float:
    return (box[2] - box[0]) * (box[3] - box[1]) / (sample.width * sample.height)


def _between(code: str, action: str, message: str, column: str, **bounds: object) -> Expectation:
    return {
        "type": "expect_column_values_to_be_between",
        "kwargs": {"column": column, **bounds},
        "description": message,
        "meta": {"code": code, "action": action},
    }


def _where(column: str, operator: str, parameter: object) -> dict[str, object]:
    comparison = {"column": {"name": column}, "operator": operator, "parameter": parameter}
    return {"type": "comparison", **comparison}


_BOX = "The box ({x1:g}, {y1:g}, {x2:g}, {y2:g})"

# A row that fails several is reported for the first.
BOX_SUITE = [
    _between(
        "box-inverted",
        "error",
        _BOX + " ends before it starts. Write boxes as xmin, ymin, xmax, ymax.",
        "short_side",
        min_value=0,
    ),
    _between(
        "box-outside",
        "error",
        _BOX + " lies outside the {width} x {height} image. Correct it, or check whether "
        "the image was resized after it was labelled.",
        "overhang",
        max_value=ROUNDING_PX,
    ),
    _between(
        "box-sliver",
        "left out",
        _BOX + " is a sliver, {short_side:g} px across.",
        "short_side",
        min_value=MIN_BOX_SIDE_PX,
    ),
    _between(
        "box-sliver",
        "left out",
        _BOX + " is a speck on a {width} x {height} image.",
        "area_share",
        min_value=MIN_BOX_SHARE,
    ),
    _between(
        "box-clipped",
        "repaired",
        _BOX + " passed the image's edge by {overhang:g} px and was cut back.",
        "overhang",
        max_value=0,
    ),
]

SAMPLE_SUITE = [
    _between(
        "image-tiny",
        "left out",
        "At {width} x {height} it is too small to be an endoscope's picture.",
        "short_side",
        min_value=16,
    ),
]

BALANCE_SUITE = [
    _between(
        "class-balance",
        "noted",
        "Only {share:.1%} ({count}) have the {aspect} '{value}'. Expect wide intervals for it.",
        "share",
        min_value=0.05,
        row_condition=_where("aspect", "IN", ["presence", "diagnosis", "category"]),
    ),
    _between(
        "size-balance",
        "noted",
        "{share:.1%} of the boxes ({count}) are {value}. Figures will say little of that size.",
        "share",
        min_value=0.05,
        row_condition=_where("aspect", "==", "size"),
    ),
    _between(
        "centre-balance",
        "noted",
        "Centre '{value}' supplies {share:.0%} of the data. Figures will mostly describe it.",
        "share",
        max_value=0.8,
        row_condition={
            "type": "and",
            "conditions": [_where("aspect", "==", "centre"), _where("values", ">", 1)],
        },
    ),
]
