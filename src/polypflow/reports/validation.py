"""The validation report: one HTML page, and every finding in a CSV file beside it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import cv2
import numpy as np

from polypflow.data.checks.memo import Memo
from polypflow.data.checks.suites import balance_columns, box_columns
from polypflow.data.checks.verdicts import by_kind
from polypflow.data.field_of_view import crop_view, to_view
from polypflow.data.findings import Finding
from polypflow.data.manifest import Box, Sample
from polypflow.data.media.frames import load_pictures
from polypflow.data.snapshot import Snapshot
from polypflow.data.tables import write_table
from polypflow.errors import InputError
from polypflow.files import hash_values
from polypflow.reports.pages import jpeg_address, write_page

FINDINGS_A_KIND = 8
DUPLICATE_GROUPS = 24
FILES_A_GROUP = 3
_SIDE = 240
_BOX_RGB = (0, 230, 255)


def write_validation_report(
    snapshot: Snapshot, path: Path, cache: Path | None = None, notes: Sequence[str] = ()
) -> Path:
    """With a `cache` folder, pictures that an earlier report drew are not drawn again."""
    gallery = _Gallery(snapshot.readable, cache)
    table = path.with_suffix(".csv")
    _write_findings(snapshot, table)
    kinds = [
        {
            "code": findings[0].code,
            "action": findings[0].action,
            "count": len(findings),
            "shown": [
                gallery.figure(one.picture or one.file, one.boxes_xyxy) | {"message": one.message}
                for one in findings[:FINDINGS_A_KIND]
            ],
        }
        for findings in by_kind(snapshot.findings)
    ]
    duplicates = [
        {"count": len(files), "shown": [gallery.figure(file) for file in files[:FILES_A_GROUP]]}
        for files in snapshot.duplicates[:DUPLICATE_GROUPS]
    ]
    return write_page(
        "validation.html",
        path,
        notes=notes,
        counts=snapshot.counts,
        layouts=snapshot.layouts,
        sources=list(dict.fromkeys(sample.source for sample in snapshot.readable)),
        error_count=sum(finding.action == "error" for finding in snapshot.findings),
        kinds=kinds,
        balance=_balance(snapshot.samples),
        duplicates=duplicates,
        duplicate_count=len(snapshot.duplicates),
        table=table.name,
    )


def _balance(samples: Sequence[Sample]) -> dict[str, list[tuple[str, int, float]]]:
    aspects = defaultdict(list)
    columns = balance_columns(samples, box_columns(samples))
    for aspect, value, count, share, _ in zip(*columns.values(), strict=True):
        aspects[aspect].append((value, count, share))
    return aspects


def _write_findings(snapshot: Snapshot, path: Path) -> None:
    copies = (
        Finding("duplicate", file, f"Group {number} of near-duplicates.", "noted")
        for number, files in enumerate(snapshot.duplicates, start=1)
        for file in files
    )
    findings = chain(*by_kind(snapshot.findings), copies)
    rows = ((one.action, one.code, one.file, one.message) for one in findings)
    write_table(path, ("action", "code", "file", "message"), rows)


class _Gallery:
    def __init__(self, samples: Iterable[Sample], cache: Path | None) -> None:
        self._memo = Memo(cache, "thumbnails", str) if cache else None
        self._samples = defaultdict(list)
        for sample in samples:
            self._samples[sample.file].append(sample)

    def figure(self, file: str, boxes: Sequence[Box] = ()) -> dict[str, str | None]:
        """A caption, and a picture where the file has one that can be read."""
        if not (samples := self._samples.get(file)):
            return {"name": file, "picture": None}
        # Of a video's labelled frames, the one that has the box.
        owners = (one for one in samples if any(own.box_xyxy in boxes for own in one.lesions))
        sample = next(owners, samples[0])
        try:
            return {"name": sample.name, "picture": self._picture(sample, boxes)}
        except InputError:
            return {"name": sample.name, "picture": None}

    def _picture(self, sample: Sample, boxes: Sequence[Box]) -> str:
        if self._memo is None:
            return _thumbnail(sample, boxes)
        key = hash_values(sample.content_hash, sample.frame, boxes)
        return self._memo.recall(key, lambda: _thumbnail(sample, boxes))


def _thumbnail(sample: Sample, boxes: Sequence[Box]) -> str:
    """The field of view only: the border is where names and dates are burned in."""
    (picture,) = load_pictures([sample], _SIDE)
    rgb = crop_view(picture, sample.view_xyxy, _SIDE)
    for box in boxes:
        # Widened so that a speck shows, and held inside so that a box beyond the view does.
        corners = to_view(np.array(box, float), sample.view_xyxy, _SIDE) + np.array([-3, -3, 3, 3])
        x1, y1, x2, y2 = np.nan_to_num(corners).clip(1, _SIDE - 2).astype(int).tolist()
        cv2.rectangle(rgb, (x1, y1), (x2, y2), _BOX_RGB, 2)
    return jpeg_address(rgb)
