"""From the user's request to checked samples: fetch, read, inspect, check, group."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from natsort import natsorted

from polypflow.data.checks.copies import conflicting_copies, find_copies
from polypflow.data.checks.expectations import read_suite
from polypflow.data.checks.inspection import Inspection, Job, Unreadable, inspect_files
from polypflow.data.checks.placement import place_labels
from polypflow.data.checks.rows import check_rows, check_whole
from polypflow.data.checks.shortcuts import find_shortcuts
from polypflow.data.checks.verdicts import WHOLE_SET, raise_errors
from polypflow.data.entries import Entry, Reading
from polypflow.data.findings import Finding
from polypflow.data.manifest import Sample
from polypflow.data.readers import read_sources
from polypflow.data.request import DataRequest
from polypflow.data.sources.downloads import without_secrets
from polypflow.data.sources.fetching import fetch, fetch_file
from polypflow.data.splits.assignment import preview_splits
from polypflow.data.splits.groups import with_groups
from polypflow.data.splits.stated import read_split_rows, stated_splits
from polypflow.workspace import Workspace

_LAST_NUMBER = re.compile(r"(\d+)\D*\.\w+$")


@dataclass(frozen=True)
class Snapshot:
    samples: list[Sample]
    """The usable ones, in groups. `split` is set only where a table or the data set states it."""
    findings: list[Finding]
    duplicates: list[list[str]]
    layouts: list[str]
    readable: list[Sample]
    """All that could be read, usable or not and before repairs, so that a report can show it."""

    @property
    def counts(self) -> dict[str, int]:
        """Labelled frames of videos count as images; `videos` are those labelled as a whole."""
        videos = sum(sample.is_whole_video for sample in self.samples)
        return {
            "images": len(self.samples) - videos,
            "videos": videos,
            "boxes": sum(len(sample.lesions) for sample in self.samples),
            "polyp_free": sum(sample.presence == "none" for sample in self.samples),
            "patients": len({sample.patient for sample in self.samples} - {None}),
            "groups": len({sample.group for sample in self.samples}),
        }

    def as_if_split(self, workspace: Workspace) -> tuple[Snapshot, list[Sample]]:
        """With the leaks that splitting will find, and the samples that stay. Stores nothing."""
        kept, findings = preview_splits(self.samples, workspace)
        return replace(self, findings=self.findings + findings), kept

    def raise_errors(self) -> None:
        raise_errors(self.findings)


def take_snapshot(
    request: DataRequest,
    workspace: Workspace,
    *,
    before_long_job: Callable[[float], object] = lambda seconds: None,
) -> Snapshot:
    """`before_long_job` is told the seconds that looking at the files will take, if it is long."""
    cache = workspace.cache
    # The small files come first, so that a typing error in one costs no wait.
    suites = [read_suite(fetch_file(place, cache)) for place in request.suites]
    rows = [row for place in request.splits for row in read_split_rows(fetch_file(place, cache))]
    reading, sources = _read(request, cache)
    entries, findings = _with_legible_names(reading)

    jobs = [Job.of(entry) for entry in entries]
    outcomes = inspect_files(list(dict.fromkeys(jobs)), cache, before_long_job)
    readable, seen = [], {}
    for entry, job in zip(entries, jobs, strict=True):
        if isinstance(outcome := outcomes[job], Unreadable):
            findings.append(Finding(outcome.code, job.file, outcome.message))
        else:
            seen[job.file] = outcome
            readable.append(_sample(entry, outcome, sources[entry.root], findings))
    if request.frame_rate:
        readable = _with_times(readable, request.frame_rate)
    readable, split_findings = stated_splits(readable, rows)

    # Whoever left a presence unknown has said why.
    labelled = [one for one in readable if one.presence != "unknown" or one.reviewed_xyxy]
    usable, row_findings = check_rows(labelled, cache)
    duplicates = find_copies(readable, seen, cache)
    usable = with_groups(usable, duplicates)
    findings += [*row_findings, *conflicting_copies(usable), *split_findings]
    if usable:
        findings += check_whole(usable, suites, cache)
        findings += find_shortcuts(usable, {file: seen[file].surround for file in seen}, cache)
    else:
        message = (
            f"There is no usable labelled image or video in {', '.join(sources.values())}. "
            "Add labels, or pass polyp-free data as --negatives."
        )
        findings.append(Finding("no-data", WHOLE_SET, message))
    return Snapshot(usable, list(dict.fromkeys(findings)), duplicates, reading.layouts, readable)


def _read(request: DataRequest, cache: Path) -> tuple[Reading, dict[Path, str]]:
    """Also the DATA argument behind each local root."""
    roots = {place: fetch(place, cache) for place in (*request.data, *request.negatives)}
    reading = read_sources(
        [roots[place] for place in request.data],
        [roots[place] for place in request.negatives],
        patient_pattern=request.patient_pattern,
        untrusted=[root for place, root in roots.items() if root != Path(place)],
    )
    return reading, {root: without_secrets(place) for place, root in roots.items()}


def _with_legible_names(reading: Reading) -> tuple[list[Entry], list[Finding]]:
    """Neither the manifest nor a report can hold a file name that is not UTF-8."""

    def legible(text: str) -> str:
        return text.encode(errors="replace").decode()

    entries, findings = [], list(reading.findings)
    for entry in reading.entries:
        if legible(file := str(entry.file)) == file:
            entries.append(entry)
        else:
            findings.append(Finding("bad-name", file, "Its path is not UTF-8 text. Rename it."))
    return entries, [
        replace(one, file=legible(one.file), message=legible(one.message)) for one in findings
    ]


def _sample(entry: Entry, seen: Inspection, source: str, findings: list[Finding]) -> Sample:
    presence, lesions, own_findings = place_labels(entry, seen)
    findings += own_findings
    is_still = seen.duration_s is None
    return Sample(
        source=source,
        name=_name_within(entry.root, entry.file),
        file=str(entry.file),
        media="image" if is_still else "video",
        frame=entry.frame,
        duration_s=seen.duration_s,
        content_hash=seen.content_hash,
        size_bytes=seen.stamp[0],
        modified_ns=seen.stamp[1],
        width=seen.width,
        height=seen.height,
        view_xyxy=seen.view_xyxy,
        fingerprint=seen.fingerprints[0] if seen.fingerprints and entry.frame is None else b"",
        presence=presence,
        lesions=lesions,
        reviewed_xyxy=entry.reviewed_xyxy,
        diagnosis=entry.diagnosis,
        label_file=str(entry.label_file) if entry.label_file else None,
        model_labelled=entry.model_labelled,
        patient=entry.patient,
        procedure=entry.procedure,
        sequence=entry.sequence,
        lesion_id=entry.lesion_id,
        centre=entry.centre,
        light_mode=entry.light_mode,
        attributes=entry.attributes or (),
        split=entry.split,
    )


def _name_within(root: Path, file: Path) -> str:
    folder, name = f"{root}{os.sep}", str(file)
    if name.startswith(folder):
        return name.removeprefix(folder)
    return os.path.relpath(file, root if root.is_dir() else root.parent)


def _with_times(samples: Sequence[Sample], frame_rate: float) -> list[Sample]:
    """Time the stills of each sequence by the numbers in their names, else by their order."""
    sequences = defaultdict(list)
    for sample in samples:
        if sample.sequence and sample.media == "image":
            sequences[sample.source, sample.sequence].append(sample.file)
    times: dict[str, float] = {}
    for files in sequences.values():
        ordered = natsorted(files)
        numbers = [int(match[1]) for file in ordered if (match := _LAST_NUMBER.search(file))]
        if len(set(numbers)) < len(ordered):
            numbers = list(range(len(ordered)))
        first = min(numbers)
        times |= {file: (n - first) / frame_rate for file, n in zip(ordered, numbers, strict=True)}
    return [replace(sample, time_s=times.get(sample.file)) for sample in samples]
