"""The user's split tables: which images, videos, sequences or patients go where."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from polypflow.data.findings import Finding
from polypflow.data.manifest import Sample, Split
from polypflow.data.readers.names import split_of
from polypflow.data.tables import Row, read_table
from polypflow.errors import InputError

_KEYS = {
    "image": ("file", "filename", "path", "image id", "image name", "image path", "name"),
    "sequence": ("sequence id", "seq", "video", "video id", "clip", "case", "case id"),
    "lesion": ("lesion id", "polyp id"),
    "patient": ("patient id", "subject", "subject id"),
    "centre": ("center", "centre id", "center id", "site", "hospital"),
}
"""A row goes by the first of these that it fills."""
_COLUMNS = {"split": ("set", "subset", "partition", "phase"), **_KEYS}


def read_split_rows(path: Path) -> list[tuple[Row, Split]]:
    table = read_table(path, _COLUMNS, required=["split"])
    if table.columns == ("split",):
        raise InputError(f"{path} needs a column that says what is split: {', '.join(_KEYS)}.")
    rows = []
    for row in table.rows:
        if (split := split_of(row["split"])) is None:
            raise row.error(f"the split is {row['split']!r}. Write train, val or test.")
        rows.append((row, split))
    return rows


def stated_splits(
    samples: Sequence[Sample], rows: Sequence[tuple[Row, Split]]
) -> tuple[list[Sample], list[Finding]]:
    """The samples with the rows' splits, which win over those that a data set brings."""
    if not rows:
        return list(samples), []
    index = _Index(samples)
    stated: dict[int, tuple[Row, Split]] = {}
    findings = []
    for row, split in rows:
        column = next((name for name in _KEYS if row[name]), "image")
        matches, place = index.find(column, row[column]), f"Line {row.line}: {row[column]!r}"
        if not matches:
            message = f"{place} matches no {column} in the data."
            findings.append(Finding("split-unmatched", str(row.path), message, "noted"))
        elif column == "image" and len({samples[at].content_hash for at in matches}) > 1:
            files = " or ".join(samples[at].file for at in matches[:2])
            message = f"{place} could be {files}. Write more of its path."
            findings.append(Finding("split-ambiguous", str(row.path), message))
            continue
        for at in matches:
            earlier, earlier_split = stated.setdefault(at, (row, split))
            if earlier_split != split:
                message = (
                    f"{place} puts {samples[at].name} in {split}, but line {earlier.line} of "
                    f"{earlier.path.name} puts it in {earlier_split}. Keep one."
                )
                findings.append(Finding("split-conflict", str(row.path), message))
                break

    with_splits = [
        replace(sample, split=stated[at][1]) if at in stated else sample
        for at, sample in enumerate(samples)
    ]
    message = "No split table covers it, so it follows its group or is given a split."
    uncovered = dict.fromkeys(sample.file for sample in with_splits if sample.split is None)
    findings += [Finding("split-uncovered", file, message, "noted") for file in uncovered]
    return with_splits, findings


class _Index:
    """Looks samples up by an id or by the end of their path, in any letter case."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self._samples = samples
        self._by_id = cache(self._index_ids)
        self._by_tail = cache(self._index_tails)

    def find(self, column: str, text: str) -> list[int]:
        if column == "image":
            return self._find_file(text)
        found = self._by_id(column).get(_fold(text), [])
        return found or (self._find_file(text) if column == "sequence" else [])

    def _find_file(self, text: str) -> list[int]:
        parts = [part for part in _fold(text).split("/") if part not in ("", ".")]
        for depth in range(len(parts), 0, -1):
            found = self._by_tail(depth).get("/".join(parts[-depth:]), [])
            # A path from another machine starts differently, but holds the sample's whole name.
            if depth < len(parts):
                found = [at for at in found if self._samples[at].name.count("/") < depth]
            if found:
                return found
        return []

    def _index_ids(self, column: str) -> dict[str, list[int]]:
        index = defaultdict(list)
        for at, sample in enumerate(self._samples):
            if value := getattr(sample, "lesion_id" if column == "lesion" else column):
                index[_fold(value)].append(at)
        return index

    def _index_tails(self, depth: int) -> dict[str, list[int]]:
        index = defaultdict(list)
        for at, sample in enumerate(self._samples):
            tail = "/".join(_fold(sample.file).split("/")[-depth:])
            for spelling in {tail, tail.rpartition(".")[0] or tail}:
                index[spelling].append(at)
        return index


def _fold(text: str) -> str:
    return text.replace("\\", "/").casefold()
