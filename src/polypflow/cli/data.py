"""`polypflow data`."""

from pathlib import Path
from typing import Annotated

import typer

from polypflow.cli import options
from polypflow.cli.display import progress_bars, show

app = typer.Typer(help="Copy data to S3, or forget a patient.", no_args_is_help=True)


@app.command()
def push(
    source: Annotated[Path, typer.Argument(help="A folder or a file.")],
    address: Annotated[str, typer.Argument(help="s3://BUCKET/PATH")],
    delete: Annotated[
        bool, typer.Option("--delete", help="Delete there what the folder no longer holds.")
    ] = False,
    as_json: options.JsonOption = False,
) -> None:
    """Upload what is new or has changed."""
    from polypflow.data.sources import pushing

    with progress_bars():
        result = pushing.push(source.expanduser(), address, delete=delete)
    lines = [f"Sent {result.sent:,} files to {result.address}; {result.unchanged:,} were there."]
    if result.only_there:
        fate = "were deleted" if delete else "stay, and will be trained on; see --delete"
        lines.append(f"{result.only_there:,} that are only there {fate}.")
    show(as_json, result._asdict(), lines)


@app.command()
def forget(
    patient: Annotated[str, typer.Argument(help="The id, exactly as the data gives it.")],
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Delete a patient's derived copies, and list the models that learned from them."""
    from polypflow.upkeep import forgetting
    from polypflow.workspace import Workspace

    with progress_bars():
        result = forgetting.forget(Workspace.at(root), patient)
    is_known = any(found for kind, found in result.items() if kind != "local_copies")
    lines = [
        *([] if is_known else ["No run, review or procedure has this id. Check its spelling."]),
        f"Deleted the copies of {len(result['runs'])} runs, {len(result['reviews'])} reviews and "
        f"{len(result['procedures'])} procedures, and this workspace's caches and reports.",
        f"Models that learned from the patient, and stay: {', '.join(result['models']) or 'none'}.",
        "Remove the patient from the source data too, or the next run copies it again. "
        "What `analyze` and `label` wrote is yours to delete.",
    ]
    show(as_json, result, lines)
