"""`polypflow predict`."""

from pathlib import Path
from typing import Annotated

import typer

from polypflow.cli import options
from polypflow.cli.display import console, progress_bars, show
from polypflow.errors import InputError

_OPTION_NAMES = {
    "boxes": "--box",
    "lesions": "--lesion",
    "columns": "--column",
    "output": "--output",
    "quick": "--quick",
}


def predict(
    model: options.ModelArgument,
    inputs: Annotated[list[str], typer.Argument(help="Images, folders, videos or archives.")],
    boxes: Annotated[
        list[str] | None, typer.Option("--box", help="Risk: x1,y1,x2,y2, one for each file.")
    ] = None,
    lesions: Annotated[
        list[str] | None, typer.Option("--lesion", help="Risk: the lesion that each file shows.")
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option("--column", help="Risk: what is known, as site=rectum.")
    ] = None,
    output: Annotated[Path | None, typer.Option(help="A folder for heat maps or overlays.")] = None,
    quick: options.QuickOption = False,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Run a model on images, folders or videos."""
    from polypflow.compute.resources import hide_gpus, suit_pictures_on_threads
    from polypflow.runtime.inputs import Query, list_inputs
    from polypflow.store.registry import Registry
    from polypflow.tasks import part_of
    from polypflow.workspace import Workspace

    workspace = Workspace.at(root)
    suit_pictures_on_threads()
    with progress_bars():
        bundle = Registry(workspace).open(model)
        task = bundle.description.task
        query = Query(
            list_inputs(inputs, workspace.cache),
            workspace,
            [_box(text) for text in boxes or ()],
            lesions or (),
            dict(options.pairs(columns, "--column")),
            output,
            quick,
        )
        answers = part_of(task, "answers")
        for name, option in _OPTION_NAMES.items():
            if getattr(query, name) and name not in answers.ACCEPTS:
                raise InputError(f"A {task} model takes no {option}.")
        if query.is_brief:
            hide_gpus()
        predictor = part_of(task, "predictor").Predictor(bundle, many=query.is_many)
        document = answers.answer(predictor, query)

    notes = bundle.description.notes
    lines = [f"Model {bundle.name}", *notes, *answers.describe(document)]
    show(as_json, {"model": bundle.name, "notes": notes} | document, lines)
    for failed in document.get("errors", ()):
        console(stderr=True).print(f"Error: {failed['error']}")
    if document.get("errors"):
        raise typer.Exit(InputError.exit_code)


def _box(text: str) -> tuple[float, float, float, float]:
    try:
        x1, y1, x2, y2 = map(float, text.strip("[] ").split(","))
    except ValueError:
        raise InputError(f"--box {text}: write four numbers, as x1,y1,x2,y2.") from None
    return x1, y1, x2, y2
