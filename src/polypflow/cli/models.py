"""`polypflow models`: the registry."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.table import Table

from polypflow.cli.display import progress_bars, show
from polypflow.cli.options import (
    DEFAULT_WORKSPACE,
    JsonOption,
    ModelArgument,
    WorkspaceOption,
    command_line,
    require_empty,
)
from polypflow.errors import InputError

if TYPE_CHECKING:
    from polypflow.store.bundles import Bundle
    from polypflow.store.registry import Registry

LISTED_METRICS = 3

app = typer.Typer(help="The registry of models.", no_args_is_help=True)
ReasonOption = Annotated[str, typer.Option(help="Why, for the log of promotions.")]


@app.command("list")
def list_models(
    task: Annotated[str | None, typer.Argument(help="Only this task's versions.")] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """List the versions, and mark each task's champion."""
    from polypflow.store.registry import TASKS

    registry = _registry(workspace)
    models = [row for name in ([task] if task else TASKS) for row in _versions(registry, name)]
    advice = f"No models yet. Make one with `polypflow train {task or 'detection'} --data DATA`."
    show(as_json, {"models": models}, [_table(models) if models else advice])


@app.command("show")
def show_model(
    model: ModelArgument,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Verify a model's files, and show its metrics, thresholds, lineage and promotions."""
    registry = _registry(workspace)
    bundle = registry.open(model)
    history = registry.history(bundle.description.task) if bundle.version else []
    promotions = [each for each in history if bundle.version in (each.version, each.previous)]
    earlier = registry.decisions(bundle.description.task).newest_first() if bundle.version else ()
    decisions = [each for each in earlier if each.version == bundle.version]
    document = {
        "model": bundle.name,
        "version": bundle.version,
        "champion": bool(history) and history[-1].version == bundle.version,
        "folder": bundle.folder,
        **bundle.description.model_dump(mode="json"),
        "decisions": [each.model_dump(mode="json") for each in decisions],
        "promotions": [each.model_dump(mode="json") for each in promotions],
    }
    lines = [
        bundle.name + (" (champion)" if document["champion"] else ""),
        *_description(bundle),
        *(f"  {each.at:%Y-%m-%d %H:%M} UTC  {each.text}" for each in reversed(decisions)),
        *(
            f"  {each.at:%Y-%m-%d %H:%M} UTC  {each.action} to {each.version}  {each.reason}"
            for each in promotions
        ),
    ]
    show(as_json, document, lines)


@app.command()
def promote(
    model: Annotated[str, typer.Argument(help="TASK:VERSION")],
    reason: ReasonOption = "Chosen on the command line.",
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Make a version its task's champion."""
    task, _, version = model.partition(":")
    if not version.isdecimal():
        raise InputError(
            f"{model!r} is not TASK:VERSION, such as detection:2. "
            "`polypflow models list` shows the versions."
        )
    registry = _registry(workspace)
    previous = registry.champion(task)
    with progress_bars():
        registry.promote(task, int(version), previous, reason)
    _show_change(as_json, task, int(version), previous)


@app.command()
def rollback(
    task: Annotated[str, typer.Argument(help="detection, localization or risk.")],
    reason: ReasonOption = "Chosen on the command line.",
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Restore the champion before this one."""
    registry = _registry(workspace)
    previous = registry.champion(task)
    with progress_bars():
        champion = registry.rollback(task, reason)
    _show_change(as_json, task, champion, previous)


@app.command("import")
def import_model(
    weights: Annotated[str, typer.Argument(help="An Ultralytics .pt file that you trust.")],
    classes: Annotated[
        list[str] | None, typer.Option("--class", help="A class that is a polyp. May be repeated.")
    ] = None,
    threshold: Annotated[float, typer.Option(min=0.01, max=1, help="Its confidence.")] = 0.25,
    image_size: Annotated[
        int | None, typer.Option(help="By default, the one that it was trained at.")
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Register Ultralytics weights. This unpickles the file, which can run any code in it."""
    from polypflow.data.sources.fetching import fetch_file
    from polypflow.detection.importing import import_weights
    from polypflow.workspace import Workspace

    place = Workspace.at(workspace)
    with progress_bars(), tempfile.TemporaryDirectory() as name:
        file = fetch_file(weights, place.cache)
        import_weights(file, Path(name), place, classes or (), threshold, image_size)
        bundle = _registry(workspace).register(Path(name))
    compare = "evaluate", bundle.name, "--data", "DATA", "--against", "detection"
    lines = [
        f"Registered {bundle.name}. It is not the champion.",
        f"Next: {command_line(workspace, *compare)}",
        f"  or: {command_line(workspace, 'models', 'promote', bundle.name)}",
    ]
    show(as_json, {"model": bundle.name, "folder": bundle.folder}, lines)


@app.command("export")
def export_model(
    model: ModelArgument,
    output: Annotated[Path, typer.Option(help="A new or empty folder.")],
    formats: Annotated[
        list[str] | None, typer.Option("--format", help="onnx or openvino. By default, both.")
    ] = None,
    workspace: WorkspaceOption = DEFAULT_WORKSPACE,
    as_json: JsonOption = False,
) -> None:
    """Write a model's network as ONNX and OpenVINO, with its thresholds and its card."""
    from polypflow.files import atomic
    from polypflow.runtime.interchange import FORMATS, write_interchange

    require_empty(output)
    if unknown := set(formats or ()) - set(FORMATS):
        raise InputError(f"There is no format {min(unknown)}. Use {' or '.join(FORMATS)}.")
    with progress_bars(), atomic(output.resolve()) as draft:
        bundle = _registry(workspace).open(model)
        draft.mkdir()
        write_interchange(bundle, formats or FORMATS, draft)
    files = sorted(output.resolve().iterdir())
    show(as_json, {"model": bundle.name, "files": files}, [f"Wrote {file}" for file in files])


def _registry(workspace: Path) -> Registry:
    from polypflow.store.registry import Registry
    from polypflow.workspace import Workspace

    return Registry(Workspace.at(workspace))


def _versions(registry: Registry, task: str) -> Iterator[dict[str, Any]]:
    champion, pruned = registry.champion(task), registry.pruned(task)
    for version, registration in registry.registrations(task).items():
        yield {
            "model": f"{task}:{version}",
            "task": task,
            "version": version,
            "champion": version == champion,
            "pruned": version in pruned,
            **registration.model_dump(mode="json"),
        }


def _table(models: list[dict[str, Any]]) -> Table:
    table = Table("model", "", "registered (UTC)", "metrics", box=None, pad_edge=False)
    for model in models:
        metrics = list(model["metrics"].items())[:LISTED_METRICS]
        table.add_row(
            model["model"],
            "champion" if model["champion"] else "pruned" * model["pruned"],
            model["at"][:16].replace("T", " "),
            "  ".join(f"{name} {estimate['value']:.3f}" for name, estimate in metrics),
        )
    return table


def _description(bundle: Bundle) -> Iterator[str]:
    from polypflow.store.bundles import CARD_FILE

    description = bundle.description
    facts = {
        "folder": str(bundle.folder),
        "card": str(bundle.folder / CARD_FILE),
        **{
            name: f"{each.value:.3f}  (95% interval {each.low:.3f} to {each.high:.3f})"
            for name, each in description.metrics.items()
        },
        **{f"{name} threshold": f"{value:.3f}" for name, value in description.thresholds.items()},
        **description.lineage,
    }
    width = max(map(len, facts))
    yield from (f"  {name:<{width}}  {fact}" for name, fact in facts.items())
    yield from (f"  {note}" for note in description.notes)


def _show_change(as_json: bool, task: str, champion: int, previous: int | None) -> None:
    sentence = f"{task}:{champion} is {'already' if champion == previous else 'now'} the champion"
    if previous not in (None, champion):
        sentence += f", in place of {task}:{previous}"
    show(as_json, {"task": task, "champion": champion, "previous": previous}, [f"{sentence}."])
