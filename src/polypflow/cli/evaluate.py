"""`polypflow evaluate`."""

from typing import Annotated

import typer

from polypflow.cli import options
from polypflow.cli.display import progress_bars, show
from polypflow.cli.outcomes import difference_lines, outcome_lines


def evaluate(
    model: options.ModelArgument,
    data: options.DataOption = None,
    negatives: options.NegativesOption = None,
    splits: options.SplitsOption = None,
    against: Annotated[
        str | None, typer.Option(help="A model to compare it with, on the same data.")
    ] = None,
    degraded: Annotated[
        bool, typer.Option(help="Test under blur, darkness, glare and compression too.")
    ] = True,
    alerts: options.AlertsOption = None,
    patient_pattern: options.PatientPatternOption = None,
    frame_rate: options.FrameRateOption = None,
    pathology: options.PathologyOption = None,
    join: options.JoinOption = None,
    label_map: options.LabelMapOption = None,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Measure a model on data that it has not seen, and write a report."""
    from polypflow.files import hash_values
    from polypflow.procedure.policy import Policy
    from polypflow.recipes import load_recipe
    from polypflow.steps.examination import examine_model
    from polypflow.store.registry import Registry
    from polypflow.workspace import Workspace

    workspace, policy = Workspace.at(root), load_recipe(Policy, None, alerts or ())
    request = options.data_request(
        data, negatives, splits, patient_pattern, frame_rate, None, pathology, join, label_map
    )
    with progress_bars():
        registry = Registry(workspace)
        bundle = registry.open(model)
        rival = registry.open_as(bundle.description.task, against) if against else None
        asked = request.model_dump(), rival and rival.name, policy.model_dump(), degraded
        name = hash_values(bundle.description.checksums, asked)[:8]
        report = workspace.reports / f"evaluation-{name}.html"
        result = examine_model(bundle, rival, request, workspace, policy, report, degraded=degraded)
    document = {"model": bundle.name, **result.model_dump(), "report": str(report)}
    lines = [f"Model {bundle.name}", *outcome_lines(result)]
    if rival:
        lines += [f"Against {rival.name}:", *difference_lines(document["differences"])]
    show(as_json, document, [*lines, f"Report: {report}"])
