"""`polypflow predict`."""

from collections.abc import Callable
from typing import Annotated, Any

import typer

from polypflow.cli import options
from polypflow.cli.display import console, progress_bars, show
from polypflow.errors import InputError


def predict(
    model: options.ModelArgument,
    inputs: Annotated[list[str], typer.Argument(help="Images, folders, videos or archives.")],
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Run a model on images, folders or videos."""
    from polypflow.data.media import is_video
    from polypflow.runtime.inputs import answer_files, list_inputs
    from polypflow.store.registry import Registry
    from polypflow.tasks import part_of
    from polypflow.workspace import Workspace

    workspace = Workspace.at(root)
    with progress_bars():
        bundle = Registry(workspace).open(model)
        files = list_inputs(inputs, workspace.cache)
        task = part_of(bundle.description.task, "predictor")
        predictor = task.Predictor(bundle, many=len(files) > 1 or is_video(files[0]))
        answers = list(answer_files(predictor, files))

    results = [answer for answer in answers if "error" not in answer]
    errors = [answer for answer in answers if "error" in answer]
    notes = bundle.description.notes
    document = {"model": bundle.name, "notes": notes, "results": results, "errors": errors}
    lines = (_line(answer, task.describe) for answer in results)
    show(as_json, document, [f"Model {bundle.name}", *notes, *lines])
    for failed in errors:
        console(stderr=True).print(f"Error: {failed['error']}")
    if errors:
        raise typer.Exit(InputError.exit_code)


def _line(answer: dict[str, Any], describe: Callable[[dict[str, Any]], str]) -> str:
    moment = f" at {answer['time_s']:.2f} s" if "time_s" in answer else ""
    return f"{answer['file']}{moment}: {describe(answer)}"
