"""`polypflow pipeline schedule`. Repeating any of these commands changes nothing."""

from typing import TYPE_CHECKING, Annotated

import typer

from polypflow.cli import options
from polypflow.cli.display import progress_bars, show
from polypflow.cli.requests import takes_run_request

if TYPE_CHECKING:
    from polypflow.pipelines.schedules import Schedules
    from polypflow.steps.run import RunRequest

app = typer.Typer(help="Retraining on Kubeflow, at set times.", no_args_is_help=True)
NameArgument = Annotated[str, typer.Argument(help="The schedule's name.")]


@app.command("update")
@app.command("create")
@takes_run_request
def put(
    name: NameArgument,
    cron: Annotated[str, typer.Option(help="Five fields, in UTC: '30 2 * * *' is 02:30 daily.")],
    request: RunRequest,
    host: options.HostOption = None,
    namespace: options.NamespaceOption = None,
    release: options.ReleaseOption = options.DEFAULT_RELEASE,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Make the schedule of this name be as given. A run stops early if nothing has changed."""
    from polypflow.pipelines.cron import for_kfp
    from polypflow.steps.start import store_request
    from polypflow.workspace import Workspace

    times = for_kfp(cron)
    with progress_bars():
        stored = store_request(request.model_copy(update={"if_changed": True}), Workspace.at(root))
        change = _schedules(host, namespace, release).put(name, times, request.task, stored)
    _show(as_json, name, change)


@app.command("list")
def list_schedules(
    host: options.HostOption = None,
    namespace: options.NamespaceOption = None,
    release: options.ReleaseOption = options.DEFAULT_RELEASE,
    as_json: options.JsonOption = False,
) -> None:
    """The release's schedules."""
    with progress_bars():
        rows = [one._asdict() for one in _schedules(host, namespace, release).all()]
    lines = [
        f"{row['name']:<24} {row['task']:<13} {row['cron']:<18} {'paused' * row['is_paused']}"
        for row in rows
    ]
    show(as_json, {"schedules": rows}, lines or ["There are no schedules."])


@app.command()
def pause(
    name: NameArgument,
    host: options.HostOption = None,
    namespace: options.NamespaceOption = None,
    release: options.ReleaseOption = options.DEFAULT_RELEASE,
    as_json: options.JsonOption = False,
) -> None:
    """Start no more runs. It stays paused through updates."""
    with progress_bars():
        change = _schedules(host, namespace, release).pause(name, is_paused=True)
    _show(as_json, name, change)


@app.command()
def resume(
    name: NameArgument,
    host: options.HostOption = None,
    namespace: options.NamespaceOption = None,
    release: options.ReleaseOption = options.DEFAULT_RELEASE,
    as_json: options.JsonOption = False,
) -> None:
    """End a pause. The runs that were missed are not made up."""
    with progress_bars():
        change = _schedules(host, namespace, release).pause(name, is_paused=False)
    _show(as_json, name, change)


@app.command()
def delete(
    names: Annotated[list[str] | None, typer.Argument(help="The schedules' names.")] = None,
    all_but: Annotated[
        bool, typer.Option("--all-but", help="Delete the release's other schedules instead.")
    ] = False,
    host: options.HostOption = None,
    namespace: options.NamespaceOption = None,
    release: options.ReleaseOption = options.DEFAULT_RELEASE,
    as_json: options.JsonOption = False,
) -> None:
    """Delete schedules. Their past runs and models stay."""
    if not (names or all_but):
        raise typer.BadParameter("Name the schedule to delete.")
    with progress_bars():
        schedules = _schedules(host, namespace, release)
        deleted = schedules.delete(lambda name: (name in (names or ())) != all_but)
    show(as_json, {"deleted": deleted}, [f"Deleted: {', '.join(deleted) or 'none'}."])


def _schedules(host: str | None, namespace: str | None, release: str) -> Schedules:
    from polypflow.pipelines.kubeflow import Kubeflow
    from polypflow.pipelines.schedules import Schedules

    return Schedules(Kubeflow(host, namespace), release)


def _show(as_json: bool, name: str, change: str) -> None:
    show(as_json, {"schedule": name, "change": change}, [f"{name}: {change}."])
