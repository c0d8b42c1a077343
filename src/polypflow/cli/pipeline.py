"""`polypflow pipeline`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polypflow.cli import options, schedule
from polypflow.cli.display import progress_bars, show
from polypflow.cli.requests import takes_run_request

if TYPE_CHECKING:
    from polypflow.steps.run import RunRequest

app = typer.Typer(help="The pipeline on Kubeflow.", no_args_is_help=True)
app.add_typer(schedule.app, name="schedule")


@app.command("compile")
def compile_pipeline(
    output: Annotated[Path, typer.Option(help="The YAML file to write.")] = Path("pipeline.yaml"),
    release: options.ReleaseOption = options.DEFAULT_RELEASE,
    as_json: options.JsonOption = False,
) -> None:
    """Write the training pipeline as KFP's YAML. POLYPFLOW_IMAGE names the components' image."""
    from polypflow.files import atomic
    from polypflow.pipelines.training import compile_for_cluster

    if output.suffix not in (".yaml", ".yml"):
        raise typer.BadParameter("The name must end in .yaml.", param_hint="--output")
    with atomic(output) as draft:
        compile_for_cluster(release, draft)
    show(as_json, {"pipeline": str(output)}, [f"Wrote {output}."])


@app.command()
@takes_run_request
def submit(
    request: RunRequest,
    host: options.HostOption = None,
    namespace: options.NamespaceOption = None,
    release: options.ReleaseOption = options.DEFAULT_RELEASE,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Start a training on Kubeflow, and return at once."""
    from polypflow.pipelines.kubeflow import Kubeflow
    from polypflow.steps.start import store_request
    from polypflow.workspace import Workspace

    with progress_bars():
        name = store_request(request, Workspace.at(root))
        started = Kubeflow(host, namespace).submit(request.task, name, release)
    lines = [f"Started: {started['link']}", f"Next: polypflow pipeline status {started['run']}"]
    show(as_json, started, lines)


@app.command()
def status(
    run_id: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="By default, a list of the latest.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to list.")] = 20,
    host: options.HostOption = None,
    namespace: options.NamespaceOption = None,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """A run's state and steps and, from the artifact store, its decision or why it failed."""
    from polypflow.pipelines.kubeflow import Kubeflow
    from polypflow.steps.run import shared_record
    from polypflow.workspace import Workspace

    document: dict[str, Any]
    with progress_bars():
        kubeflow = Kubeflow(host, namespace)
        if not run_id:
            document = {"runs": kubeflow.runs(limit)}
            lines = [f"{one['run']}  {one['state']:<10} {one['name']}" for one in document["runs"]]
        else:
            records = {
                n: shared_record(Workspace.at(root), run_id, n) for n in ("error", "summary")
            }
            document = kubeflow.run(run_id) | records
            lines = _run_lines(document)
    show(as_json, document, lines or ["There are no runs yet."])


def _run_lines(run: dict[str, Any]) -> list[str]:
    from polypflow.store.decisions import Decision

    lines = [f"{run['name']}: {run['state']}", run["link"]]
    lines += [f"  {name:<20} {state}" for name, state in run["steps"].items()]
    if summary := run["summary"]:
        lines.append(Decision(**summary["decision"]).text)
        return lines + ([f"Report: {summary['report']}"] if "report" in summary else [])
    return [*lines, *filter(None, [run["error"].get("message"), run["kfp_error"]])]
