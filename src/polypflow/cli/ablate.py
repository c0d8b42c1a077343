"""`polypflow ablate`."""

from typing import Annotated

import typer

from polypflow.cli import options
from polypflow.cli.train import finish


def ablate(
    study: Annotated[str, typer.Argument(help="A shipped study's name, or a YAML file.")],
    data: options.DataOption,
    negatives: options.NegativesOption = None,
    splits: options.SplitsOption = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", help="Change a key of the study: seeds=5.")
    ] = None,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Prepare the data, say how long it will take, and stop."),
    ] = False,
    patient_pattern: options.PatientPatternOption = None,
    frame_rate: options.FrameRateOption = None,
    pathology: options.PathologyOption = None,
    join: options.JoinOption = None,
    label_map: options.LabelMapOption = None,
    dashboard: options.DashboardOption = None,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Compare recipes over several seeds, or search for the best one."""
    from polypflow.pipelines.catalog import find_study
    from polypflow.steps.run import Run, RunRequest
    from polypflow.workspace import Workspace

    found, base = find_study(study, overrides or ())
    request = RunRequest(
        task=found.task,
        data=options.data_request(
            data, negatives, splits, patient_pattern, frame_rate, None, pathology, join, label_map
        ),
        recipe=base.model_dump(mode="json"),
        study=found.model_dump(mode="json"),
        dry_run=dry_run,
    )
    finish(Run.create(Workspace.at(root), request), root, as_json, dashboard)
