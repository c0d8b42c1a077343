"""Numbers and lesions from the text of label files."""

import math
from collections.abc import Iterable, Sequence

from polypflow.data.manifest import Box
from polypflow.data.readers.source import label_error
from polypflow.data.readers.tree import File


def numbers(texts: Iterable[str], file: File, line: int | None = None) -> list[float]:
    values = []
    for text in texts:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise label_error(file, f"{text[:40]!r} is not a number. Write it like 12.5.", line)
        values.append(value)
    return values


def box_of(texts: Sequence[str], file: File, line: int | None = None) -> Box:
    if len(texts) != 4:
        raise label_error(file, f"a box has {len(texts)} values. Write xmin ymin xmax ymax.", line)
    x1, y1, x2, y2 = numbers(texts, file, line)
    return x1, y1, x2, y2


def box_around(outline_xy: Sequence[float]) -> Box:
    xs, ys = outline_xy[::2], outline_xy[1::2]
    return min(xs), min(ys), max(xs), max(ys)
