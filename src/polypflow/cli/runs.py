"""`polypflow runs`."""

import json
from datetime import timedelta
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polypflow.cli import options
from polypflow.cli.display import show
from polypflow.cli.train import finish
from polypflow.errors import InputError

if TYPE_CHECKING:
    from polypflow.steps.run import Run

app = typer.Typer(help="Past and broken runs.", no_args_is_help=True)


@app.command("list")
def list_runs(
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE, as_json: options.JsonOption = False
) -> None:
    """Every run, oldest first."""
    from polypflow.steps.run import Run
    from polypflow.workspace import Workspace

    rows = [_overview(run) for run in Run.all(Workspace.at(root))]
    lines = ["  ".join(f"{value or '':<11}" for value in row.values()).rstrip() for row in rows]
    show(as_json, {"runs": rows}, lines or ["There are no runs yet."])


@app.command("show")
def show_run(
    run_id: Annotated[str, typer.Argument(metavar="RUN")],
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """What a run was asked for, how long its steps took, and how it ended."""
    from polypflow.steps.run import Run
    from polypflow.workspace import Workspace

    run = Run.find(Workspace.at(root), run_id)
    records = {name: run.read(name) for name in ("request", "seconds", "error", "summary")}
    document = _overview(run) | {"folder": str(run.folder)} | records
    show(as_json, document, [json.dumps(document, indent=2, ensure_ascii=False)])


@app.command()
def resume(
    run_id: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="By default, the last unfinished one.")
    ] = None,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Finish a run. Finished steps are reused, and training goes on from its last checkpoint."""
    from polypflow.steps.run import Run
    from polypflow.workspace import Workspace

    workspace = Workspace.at(root)
    runs = [Run.find(workspace, run_id)] if run_id else Run.all(workspace)
    unfinished = [run for run in runs if run.status != "finished"]
    if not unfinished:
        raise InputError("There is nothing unfinished to resume. See: polypflow runs list")
    finish(unfinished[-1], root, as_json)


@app.command()
def prune(
    days: Annotated[float, typer.Option("--older-than", min=0, max=36500, help="In days.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Delete old runs, reports and models. Champions and rollback targets stay."""
    from polypflow.upkeep import pruning
    from polypflow.workspace import Workspace

    pruned = pruning.prune(Workspace.at(root), timedelta(days=days), dry_run=dry_run)
    counts = ", ".join(f"{len(names):,} {kind}" for kind, names in pruned.items())
    lines = [f"{'Would delete' if dry_run else 'Deleted'} {counts}.", *pruned["models"]]
    show(as_json, pruned | {"dry_run": dry_run}, lines)


def _overview(run: Run) -> dict[str, Any]:
    model = run.read("summary").get("model")
    return {"run": run.id, "task": run.request.task, "status": run.status, "model": model}
