"""Act on what the suites find: stop, repair, leave out or tell."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from polypflow.data.checks.expectations import UserSuite, run_suite
from polypflow.data.checks.suites import (
    BALANCE_SUITE,
    BOX_SUITE,
    SAMPLE_SUITE,
    Columns,
    Expectation,
    balance_columns,
    box_columns,
    sample_columns,
)
from polypflow.data.checks.verdicts import WHOLE_SET
from polypflow.data.findings import Finding
from polypflow.data.manifest import Lesion, Sample


def check_rows(samples: Sequence[Sample], cache: Path) -> tuple[list[Sample], list[Finding]]:
    """The samples that can be used, with their boxes repaired, and what was found."""
    faults = _first_faults(SAMPLE_SUITE, sample_columns(samples), cache)
    findings = [replace(fault, file=samples[row].file) for row, fault in faults.items()]
    passed = [sample for row, sample in enumerate(samples) if row not in faults]

    box_faults = _first_faults(BOX_SUITE, box_columns(passed), cache)
    usable, first_row = [], 0
    for sample in passed:
        own = [box_faults.get(first_row + index) for index in range(len(sample.lesions))]
        first_row += len(own)
        if mended := _mend(sample, own, findings):
            usable.append(mended)
    return usable, findings


def check_whole(
    samples: Sequence[Sample], suites: Sequence[UserSuite], cache: Path
) -> list[Finding]:
    """The balance of the usable samples, and the user's own suites."""
    boxes = box_columns(samples)
    balance = balance_columns(samples, boxes)
    findings = list(_first_faults(BALANCE_SUITE, balance, cache).values())
    for suite in suites:
        columns, owners = {
            "samples": (sample_columns(samples), samples),
            "boxes": (boxes, [sample for sample in samples for _ in sample.lesions]),
            "balance": (balance, []),
        }[suite.table]
        findings += _user_findings(suite, columns, owners, cache)
    return findings


def _first_faults(suite: list[Expectation], columns: Columns, cache: Path) -> dict[int, Finding]:
    """For each failing row, the first expectation that it fails."""
    if not any(columns.values()):
        return {}
    faults: dict[int, Finding] = {}
    for failure in run_suite("The built-in suite", suite, columns, cache):
        expectation = suite[failure.expectation]
        for row in failure.rows:
            if row not in faults:
                values = {name: column[row] for name, column in columns.items()}
                message = expectation["description"].format_map(values)
                faults[row] = Finding(file=WHOLE_SET, message=message, **expectation["meta"])
    return faults


def _mend(sample: Sample, faults: list[Finding | None], findings: list[Finding]) -> Sample | None:
    if not any(faults):
        return sample
    lesions = []
    for lesion, fault in zip(sample.lesions, faults, strict=True):
        if fault:
            message = fault.message + _whereabouts(sample, fault)
            boxes = (lesion.box_xyxy,)
            findings.append(replace(fault, file=sample.file, message=message, boxes_xyxy=boxes))
        if not fault or fault.action == "repaired":
            lesions.append(_clip(lesion, sample))
    if any(fault and fault.action == "error" for fault in faults):
        return None
    if not lesions:
        message = "All its boxes were slivers, and that does not make it polyp-free."
        findings.append(Finding("no-box-left", sample.file, message, "left out"))
        return None
    return replace(sample, lesions=tuple(lesions))


def _whereabouts(sample: Sample, fault: Finding) -> str:
    frame = "" if sample.frame is None else f" Frame {sample.frame}."
    to_correct = sample.label_file and fault.action == "error"
    return frame + (f" The label is in {sample.label_file}." if to_correct else "")


def _clip(lesion: Lesion, sample: Sample) -> Lesion:
    def inside(flat_xy: tuple[float, ...]) -> tuple[float, ...]:
        limits = (float(sample.width), float(sample.height))
        return tuple(min(max(0.0, value), limits[at % 2]) for at, value in enumerate(flat_xy))

    x1, y1, x2, y2 = inside(lesion.box_xyxy)
    return replace(lesion, box_xyxy=(x1, y1, x2, y2), outline_xy=inside(lesion.outline_xy))


def _user_findings(
    suite: UserSuite, columns: Columns, owners: Sequence[Sample], cache: Path
) -> Iterator[Finding]:
    for failure in run_suite(str(suite.path), suite.expectations, columns, cache):
        expectation = suite.expectations[failure.expectation]
        settings = ", ".join(f"{key}={value}" for key, value in expectation["kwargs"].items())
        rule = expectation.get("description") or f"{expectation['type']}({settings})"
        found = f" Found {failure.observed}." if failure.observed else ""
        message = f"It fails {suite.path.name}: {str(rule).rstrip('.')}.{found}"
        stops = str(expectation.get("severity", "critical")).lower() == "critical"
        files = [owners[row].file for row in failure.rows] if owners else []
        for file in dict.fromkeys(files or [WHOLE_SET]):
            yield Finding("suite", file, message, "error" if stops else "noted")
