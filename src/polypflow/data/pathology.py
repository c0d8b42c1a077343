"""Give each lesion its histology, from its own label or from a table with a row per specimen."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from polypflow.data.diagnoses import Histology, plain, read_label_map, require_known
from polypflow.data.findings import Finding
from polypflow.data.manifest import Lesion, Sample
from polypflow.data.readers.names import is_diagnosis
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import Snapshot
from polypflow.data.sources.fetching import fetch_file
from polypflow.data.tables import Row, read_table
from polypflow.errors import InputError
from polypflow.workspace import Workspace

_USUAL_HEADINGS = {
    "patient": ("patient id", "mrn"),
    "procedure": ("procedure id",),
    "lesion": ("lesion id", "polyp id"),
    "diagnosis": ("histology", "pathology", "histopathology"),
}


def with_histology(snapshot: Snapshot, request: DataRequest, workspace: Workspace) -> Snapshot:
    """Keep the lesions and unmarked files that can have `benign` or `premalignant` as diagnosis."""
    table, label_map = (
        fetch_file(place, workspace.cache) if place else None
        for place in (request.pathology, request.label_map)
    )
    specimens = _Specimens(_read_specimens(table, dict(request.join)) if table else [])
    classes = read_label_map(label_map)
    polyps = [sample for sample in snapshot.samples if sample.presence == "polyp"]
    texts = [
        text
        for sample in polyps
        for lesion in sample.lesions or [None]
        for text in _texts(sample, lesion, specimens)
    ]
    require_known(filter(None, texts), classes, workspace.reports / "label-map.csv")

    labeller = _Labeller(specimens, classes, [])
    labelled = [sample for sample in map(labeller.label, polyps) if sample]
    findings = [*snapshot.findings, *dict.fromkeys(labeller.findings), *specimens.unmatched()]
    return replace(snapshot, samples=labelled, findings=findings)


def _read_specimens(path: Path, join: Mapping[str, str]) -> list[Row]:
    if unknown := set(join) - set(_USUAL_HEADINGS):
        raise InputError(f"--join {unknown.pop()}=...: use one of {', '.join(_USUAL_HEADINGS)}.")
    headings = {name: join.get(name, name) for name in _USUAL_HEADINGS}
    columns = {
        headings[name]: () if name in join else usual for name, usual in _USUAL_HEADINGS.items()
    }
    required = [headings[name] for name in headings if name in ("patient", "diagnosis", *join)]
    return [
        replace(row, cells={name: row[heading] for name, heading in headings.items()})
        for row in read_table(path, columns, required).rows
    ]


class _Specimens:
    def __init__(self, rows: list[Row]) -> None:
        self._rows, self._matched_lines = rows, set[int]()
        self._by_patient = defaultdict(list)
        for row in rows:
            self._by_patient[_id(row["patient"])].append(row)

    def of(self, sample: Sample, lesion_id: str | None) -> list[Row]:
        """The rows that may be this lesion's. An id that either side lacks rules none out."""
        rows = self._by_patient.get(_id(sample.patient), []) if sample.patient else []
        for column, ours in (("procedure", sample.procedure), ("lesion", lesion_id)):
            if ours:
                named = [row for row in rows if _id(row[column]) == _id(ours)]
                rows = named or [row for row in rows if not row[column]]
        self._matched_lines.update(row.line for row in rows)
        return rows

    def unmatched(self) -> list[Finding]:
        return [
            Finding(
                "unmatched-specimen", str(row.path), f"Line {row.line} fits no capture.", "left out"
            )
            for row in self._rows
            if row.line not in self._matched_lines
        ]


def _id(text: str) -> str:
    """A column of numbers that has gaps is often saved with `1` as `1.0`."""
    return re.sub(r"^(\d+)\.0$", r"\1", text.casefold())


def _texts(sample: Sample, lesion: Lesion | None, specimens: _Specimens) -> list[str]:
    """All that is said of a lesion. A specimen that has no diagnosis yet says the empty text."""
    rows = specimens.of(sample, (lesion and lesion.lesion_id) or sample.lesion_id)
    named = lesion and lesion.category and is_diagnosis(lesion.category) and lesion.category
    own = (lesion and lesion.diagnosis) or named or sample.diagnosis
    return [row["diagnosis"] for row in rows] + ([own] if own else [])


@dataclass
class _Labeller:
    specimens: _Specimens
    classes: Mapping[str, Histology]
    findings: list[Finding]

    def label(self, sample: Sample) -> Sample | None:
        if not sample.lesions:
            histology = self._histology(sample, None)
            return replace(sample, diagnosis=histology) if histology else None
        lesions = tuple(
            replace(lesion, diagnosis=histology)
            for lesion in sample.lesions
            if (histology := self._histology(sample, lesion))
        )
        return replace(sample, lesions=lesions, diagnosis=None) if lesions else None

    def _histology(self, sample: Sample, lesion: Lesion | None) -> str | None:
        texts = _texts(sample, lesion, self.specimens)
        classes = {self.classes[plain(text)] if text else "exclude" for text in texts}
        said = ", ".join(map(repr, dict.fromkeys(texts)))
        if classes in ({"benign"}, {"premalignant"}):
            return classes.pop()
        if not any(texts):
            code, message = "no-histology", "No label or pathology row gives its histology."
        elif classes == {"exclude"}:
            code, message = "excluded-histology", f"The label map excludes {said}."
        else:
            code, message = (
                "mixed-histology",
                f"It may be any of {said}. Link specimens to lesions.",
            )
        boxes = (lesion.box_xyxy,) if lesion else ()
        self.findings.append(Finding(code, sample.file, message, "left out", None, boxes))
        return None
