"""`polypflow train` and `polypflow demo`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polypflow.cli import options
from polypflow.cli.display import console, progress_bars, show
from polypflow.cli.outcomes import comparison_lines, outcome_lines, study_lines
from polypflow.cli.requests import MinutesOption, SetOption, recipe_values, takes_run_request

if TYPE_CHECKING:
    from polypflow.steps.run import Run, RunRequest


@takes_run_request
def train(
    request: RunRequest,
    dashboard: options.DashboardOption = None,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Check data, then train, test and register a model, which the gate may promote."""
    from polypflow.steps.run import Run
    from polypflow.workspace import Workspace

    finish(Run.create(Workspace.at(root), request), root, as_json, dashboard)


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
        recipe = recipe_values(name, "demo", overrides, minutes=minutes)
        data = PHANTOMS[name](workspace.root / "phantom" / name)
        request = RunRequest(task=name, data=data, recipe=recipe, phantom=True)
        summaries[name] = _run(Run.create(workspace, request), root)
    lines = [line for summary in summaries.values() for line in _summary_lines(summary, root)]
    if "detection" in summaries:
        video = write_withdrawal(workspace.root / "phantom/withdrawal/withdrawal.mp4")
        lines.append(f"On a phantom video: {options.command_line(root, 'analyze', str(video))}")
    show(as_json, summaries if all_tasks else summaries[task], lines)


def finish(run: Run, root: Path, as_json: bool, dashboard: int | None = None) -> None:
    """Run what is left of a run, and print its summary."""
    summary = _run(run, root, dashboard)
    show(as_json, summary, (study_lines if run.request.study else _summary_lines)(summary, root))


def _run(run: Run, root: Path, dashboard: int | None = None) -> dict[str, Any]:
    from polypflow.pipelines.local import run_locally

    screen = console(stderr=True)
    screen.print(f"Run {run.id}. Its logs are in {run.folder}")
    try:
        with progress_bars():
            return run_locally(run, dashboard)
    except KeyboardInterrupt:
        screen.print(f"Stopped. To go on: {options.command_line(root, 'runs', 'resume', run.id)}")
        raise


def _summary_lines(summary: dict[str, Any], root: Path) -> Iterator[str]:
    from polypflow.evaluation.outcome import Outcome

    if "model" not in summary:
        yield f"Nothing was trained. {' '.join(summary['decision']['reasons'])}"
        return
    model, champion = summary["model"], summary["champion"]
    task = model.partition(":")[0]
    yield ""
    yield from outcome_lines(Outcome.model_validate(summary))
    yield f"Report: {summary['report']}"
    if compared := summary.get("cross_validation"):
        yield f"Cross-validation: {compared['report']}"
        yield from comparison_lines({k: Outcome(**arm) for k, arm in compared["arms"].items()})
    yield f"Data checks: {summary['validation_report']}"
    if summary["decision"]["outcome"] == "skipped":
        yield f"This is the same model as {model}, which is the champion already."
    else:
        yield f"Registered {model}. The gate has {summary['decision']['outcome']} it:"
        yield from (f"  {reason}" for reason in summary["decision"]["reasons"])
    if model != champion:
        yield f"The champion is still {champion}." if champion else f"{task} has no champion yet."
        yield f"To promote it anyway: {options.command_line(root, 'models', 'promote', model)}"
        return
    yield f"Next: {options.command_line(root, 'predict', task, 'IMAGE')}"
    yield f"  or: {options.command_line(root, 'serve')}"
