"""`polypflow analyze`."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polypflow.cli import options
from polypflow.cli.display import progress_bars, show

if TYPE_CHECKING:
    from polypflow.procedure.summary import Summary


def analyze(
    source: Annotated[str, typer.Argument(metavar="VIDEO", help="A video, or a still.")],
    models: options.ModelsOption = None,
    output: Annotated[
        Path | None, typer.Option(help="A new or empty folder. By default, one in the workspace.")
    ] = None,
    video: Annotated[bool, typer.Option(help="Write the annotated video.")] = True,
    alerts: options.AlertsOption = None,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Find each lesion of a procedure once, judge it, and write a report."""
    from polypflow.compute.resources import suit_pictures_on_threads
    from polypflow.data.sources.fetching import fetch_file
    from polypflow.files import atomic, hash_values
    from polypflow.procedure import analysis
    from polypflow.procedure import summary as files
    from polypflow.procedure.policy import Policy
    from polypflow.recipes import load_recipe
    from polypflow.runtime.finder import predictor_of
    from polypflow.store.registry import Registry
    from polypflow.workspace import Workspace

    workspace, policy = Workspace.at(root), load_recipe(Policy, None, alerts or ())
    if output:
        options.require_empty(output)
    suit_pictures_on_threads()
    with progress_bars():
        file, registry = fetch_file(source, workspace.cache), Registry(workspace)
        bundles = registry.choose(models or ())
        bundles["detection"] = bundles.get("detection") or registry.open("detection")
        predictors = {task: predictor_of(bundle) for task, bundle in bundles.items()}
        asked = str(file.resolve()), file.stat().st_mtime_ns, [b.name for b in bundles.values()]
        name = hash_values(asked, policy.model_dump(), video)[:12]
        folder = output.resolve() if output else workspace.reports / f"procedure-{name}"
        with atomic(folder) as draft:
            draft.mkdir()
            kind: files.VideoKind = "annotated" if video else "none"
            summary = analysis.analyze(file, predictors, draft, policy, kind)
            if not output:
                shutil.rmtree(folder, ignore_errors=True)
    names = {"report": files.REPORT_FILE, "table": files.TABLE_FILE, "video": files.VIDEO_FILE}
    paths = {key: folder / name for key, name in names.items() if (folder / name).exists()}
    lines = [*_lines(summary), *(f"{key.capitalize()}: {path}" for key, path in paths.items())]
    show(as_json, summary.model_dump(mode="json") | {"folder": folder} | paths, lines)


def _lines(summary: Summary) -> Iterator[str]:
    from polypflow.procedure.report import clock

    yield f"Models {', '.join(summary.models.values())}"
    yield from summary.notes
    for lesion in summary.lesions:
        judged = f": {lesion.verdict}. {lesion.rule}" if lesion.verdict else ""
        yield f"Lesion {lesion.lesion}, {clock(lesion.first_s)} to {clock(lesion.last_s)}{judged}"
    if summary.verdict:
        yield f"Procedure: {summary.verdict}. {summary.rule}"
