"""`polypflow validate`."""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from polypflow.cli import options
from polypflow.cli.display import progress_bars, show
from polypflow.errors import InputError

if TYPE_CHECKING:
    from polypflow.data.request import DataRequest
    from polypflow.data.snapshot import Snapshot

WORTH_RAY_S = 120
WORTH_RAY_CORES = 4
"""On fewer cores, threads keep up with Ray's workers."""


def validate(
    data: Annotated[list[str], typer.Argument(help=options.DATA_HELP)],
    negatives: options.NegativesOption = None,
    splits: options.SplitsOption = None,
    patient_pattern: options.PatientPatternOption = None,
    frame_rate: options.FrameRateOption = None,
    suites: options.SuitesOption = None,
    pathology: options.PathologyOption = None,
    join: options.JoinOption = None,
    label_map: options.LabelMapOption = None,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Read and check data, and write a report."""
    from polypflow.compute.local_ray import local_ray
    from polypflow.compute.resources import cpu_count
    from polypflow.data.pathology import with_histology
    from polypflow.data.snapshot import take_snapshot
    from polypflow.files import hash_values
    from polypflow.reports.validation import write_validation_report
    from polypflow.workspace import Workspace

    request = options.data_request(
        data, negatives, splits, patient_pattern, frame_rate, suites, pathology, join, label_map
    )
    workspace = Workspace.at(root)
    with progress_bars(), ExitStack() as stack:

        def start_ray_if_it_pays(seconds: float) -> None:
            if seconds > WORTH_RAY_S and cpu_count() >= WORTH_RAY_CORES:
                stack.enter_context(local_ray(workspace.cache / "validation" / "ray"))

        snapshot = take_snapshot(request, workspace, before_long_job=start_ray_if_it_pays)
        if pathology or label_map:
            snapshot = with_histology(snapshot, request, workspace)
        split_sizes: Counter[str] = Counter()
        if any(sample.split for sample in snapshot.samples):
            snapshot, kept = snapshot.as_if_split(workspace)
            split_sizes.update(str(sample.split) for sample in kept)
        report = workspace.reports / f"validation-{hash_values(request.model_dump())[:8]}.html"
        write_validation_report(snapshot, report, workspace.cache)

    listed = [
        {"code": one.code, "file": one.file, "message": one.message, "action": one.action}
        for one in snapshot.findings
    ]
    errors = [one for one in listed if one["action"] == "error"]
    document = snapshot.counts | {
        "layouts": snapshot.layouts,
        "splits": split_sizes,
        "errors": errors,
        "warnings": [one for one in listed if one["action"] != "error"],
        "duplicates": snapshot.duplicates,
        "report": str(report),
    }
    if errors:
        closing = "Next: correct the errors, then run `polypflow validate` again."
    else:
        task = "detection" if snapshot.counts["boxes"] else "localization"
        words = ["train", "risk" if pathology or label_map else task, *_data_options(request)]
        closing = f"Next: {options.command_line(root, *words)}"
    show(as_json, document, [*_summary(snapshot, split_sizes), f"Report: {report}", closing])
    if errors:
        raise typer.Exit(InputError.exit_code)


def _summary(snapshot: Snapshot, split_sizes: Counter[str]) -> Iterator[str]:
    from polypflow.data.checks.verdicts import by_kind, describe

    counts = {name: count for name, count in snapshot.counts.items() if count or name == "images"}
    if snapshot.layouts:
        yield f"Read as: {', '.join(snapshot.layouts)}"
    yield "Usable: " + ", ".join(f"{name.replace('_', '-')} {n:,}" for name, n in counts.items())
    if split_sizes:
        yield "Splits: " + ", ".join(f"{name} {n:,}" for name, n in split_sizes.most_common())
    if snapshot.duplicates:
        yield f"Groups of near-duplicates, each kept within one split: {len(snapshot.duplicates):,}"
    for findings in by_kind(snapshot.findings):
        first = findings[0]
        yield f"{first.action.capitalize()}: {first.code} ({len(findings):,})\n  {describe(first)}"


def _data_options(request: DataRequest) -> Iterator[str]:
    from polypflow.data.sources.downloads import without_secrets

    repeated = {
        "--data": request.data,
        "--negatives": request.negatives,
        "--splits": request.splits,
        "--suite": request.suites,
        "--pathology": (request.pathology,) if request.pathology else (),
        "--join": tuple(map("=".join, request.join)),
        "--label-map": (request.label_map,) if request.label_map else (),
    }
    for option, places in repeated.items():
        for place in places:
            yield from (option, without_secrets(place))
    if request.patient_pattern:
        yield from ("--patient-pattern", request.patient_pattern)
    if request.frame_rate:
        yield from ("--frame-rate", f"{request.frame_rate:g}")
