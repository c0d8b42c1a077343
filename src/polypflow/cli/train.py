"""`polypflow train` and `polypflow demo`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polypflow.cli import options
from polypflow.cli.display import console, progress_bars, show
from polypflow.cli.outcomes import comparison_lines, outcome_lines, study_lines

if TYPE_CHECKING:
    from polypflow.steps.run import Run

MinutesOption = Annotated[
    float | None, typer.Option(help="Fit the whole schedule into this much training time.")
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", help="Change a recipe key: training.epochs=50.")
]


def train(
    task: Annotated[str, typer.Argument(help="detection, localization or risk.")],
    data: options.DataOption,
    negatives: options.NegativesOption = None,
    splits: options.SplitsOption = None,
    recipe: Annotated[str, typer.Option(help="default, paper, or a YAML file.")] = "default",
    overrides: SetOption = None,
    minutes: MinutesOption = None,
    workers: Annotated[int | None, typer.Option(help="Processes that train together.")] = None,
    patient_pattern: options.PatientPatternOption = None,
    frame_rate: options.FrameRateOption = None,
    suites: options.SuitesOption = None,
    pathology: options.PathologyOption = None,
    join: options.JoinOption = None,
    label_map: options.LabelMapOption = None,
    reviews: Annotated[
        bool, typer.Option("--reviews", help="Also learn from the verdicts given on the page.")
    ] = False,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Check data, then train, test and register a model."""
    from polypflow.steps.run import Run, RunRequest
    from polypflow.workspace import Workspace

    if reviews:
        data = [*(data or ()), Workspace.at(root).reviews]
    request = RunRequest(
        task=task,
        data=options.data_request(
            data, negatives, splits, patient_pattern, frame_rate, suites, pathology, join, label_map
        ),
        recipe=_recipe(task, recipe, overrides, minutes=minutes, workers=workers),
    )
    finish(Run.create(Workspace.at(root), request), root, as_json)


def demo(
    all_tasks: Annotated[
        bool, typer.Option("--all", help="Every task, not just detection.")
    ] = False,
    task: Annotated[str, typer.Option(help="The one task to train.")] = "detection",
    minutes: MinutesOption = None,
    overrides: SetOption = None,
    root: Annotated[Path, typer.Option("--workspace", help="The demo's own folder.")] = Path(
        "polypflow-demo"
    ),
    as_json: options.JsonOption = False,
) -> None:
    """Train on generated phantom data. Nothing is downloaded."""
    from polypflow.data.phantom.sets import PHANTOMS, write_withdrawal
    from polypflow.steps.run import Run, RunRequest
    from polypflow.workspace import Workspace

    # A phantom model must never reach the store or the registry that real ones are served from.
    for variable in ("POLYPFLOW_ARTIFACTS", "MLFLOW_TRACKING_URI", "MLFLOW_REGISTRY_URI"):
        os.environ.pop(variable, None)
    workspace, summaries = Workspace.at(root), {}
    for name in PHANTOMS if all_tasks else [task]:
        recipe = _recipe(name, "demo", overrides, minutes=minutes)
        data = PHANTOMS[name](workspace.root / "phantom" / name)
        request = RunRequest(task=name, data=data, recipe=recipe, phantom=True)
        summaries[name] = _run(Run.create(workspace, request), root)
    lines = [line for summary in summaries.values() for line in _summary_lines(summary, root)]
    if "detection" in summaries:
        video = write_withdrawal(workspace.root / "phantom/withdrawal/withdrawal.mp4")
        lines.append(f"On a phantom video: {options.command_line(root, 'analyze', str(video))}")
    show(as_json, summaries if all_tasks else summaries[task], lines)


def finish(run: "Run", root: Path, as_json: bool) -> None:
    """Run what is left of a run, and print its summary."""
    summary = _run(run, root)
    show(as_json, summary, (study_lines if run.request.study else _summary_lines)(summary, root))


def _run(run: "Run", root: Path) -> dict[str, Any]:
    from polypflow.pipelines.local import run_locally

    screen = console(stderr=True)
    screen.print(f"Run {run.id}. Its logs are in {run.folder}")
    try:
        with progress_bars():
            return run_locally(run)
    except KeyboardInterrupt:
        screen.print(f"Stopped. To go on: {options.command_line(root, 'runs', 'resume', run.id)}")
        raise


def _recipe(
    task: str, name: str, overrides: list[str] | None, **training: object
) -> dict[str, Any]:
    from polypflow.pipelines.catalog import find_recipe

    given = [f"training.{key}={value}" for key, value in training.items() if value is not None]
    return find_recipe(task, name, [*(overrides or ()), *given]).model_dump(mode="json")


def _summary_lines(summary: dict[str, Any], root: Path) -> Iterator[str]:
    from polypflow.evaluation.outcome import Outcome

    model, champion = summary["model"], summary["champion"]
    task = model.partition(":")[0]
    yield ""
    yield from outcome_lines(Outcome.model_validate(summary))
    yield f"Report: {summary['report']}"
    if compared := summary.get("cross_validation"):
        yield f"Cross-validation: {compared['report']}"
        yield from comparison_lines({k: Outcome(**arm) for k, arm in compared["arms"].items()})
    yield f"Data checks: {summary['validation_report']}"
    if model != champion:
        yield f"Registered {model}. The champion is still {champion}."
        yield f"Next: {options.command_line(root, 'models', 'promote', model)}"
        return
    if summary["promoted"]:
        yield f"Registered {model}. As the task's first model, it is the champion."
    else:
        yield f"This is the same model as {model}, which is the champion already."
    yield f"Next: {options.command_line(root, 'predict', task, 'IMAGE')}"
    yield f"  or: {options.command_line(root, 'serve')}"
