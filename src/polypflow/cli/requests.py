"""The options that say what to train, which `train`, `submit` and `schedule` share."""

import functools
import inspect
from annotationlib import Format
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from polypflow.cli import options

if TYPE_CHECKING:
    from polypflow.steps.run import RunRequest

MinutesOption = Annotated[
    float | None, typer.Option(help="Fit the whole schedule into this much training time.")
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", help="Change a recipe key: training.epochs=50.")
]


def _run_request(
    task: Annotated[str, typer.Argument(help="detection, localization or risk.")],
    data: options.DataOption,
    negatives: options.NegativesOption = None,
    splits: options.SplitsOption = None,
    recipe: Annotated[str, typer.Option(help="default, paper, gpu, or a YAML file.")] = "default",
    overrides: SetOption = None,
    minutes: MinutesOption = None,
    workers: Annotated[int | None, typer.Option(help="Processes that train together.")] = None,
    reviews: Annotated[
        bool, typer.Option("--reviews", help="Also learn from the verdicts given on the page.")
    ] = False,
    if_changed: Annotated[
        bool, typer.Option("--if-changed", help="Stop early if neither data nor recipe changed.")
    ] = False,
    patient_pattern: options.PatientPatternOption = None,
    frame_rate: options.FrameRateOption = None,
    suites: options.SuitesOption = None,
    pathology: options.PathologyOption = None,
    join: options.JoinOption = None,
    label_map: options.LabelMapOption = None,
) -> RunRequest:
    from polypflow.steps.run import RunRequest

    return RunRequest(
        task=task,
        data=options.data_request(
            data, negatives, splits, patient_pattern, frame_rate, suites, pathology, join, label_map
        ),
        recipe=recipe_values(task, recipe, overrides, minutes=minutes, workers=workers),
        reviews=reviews,
        if_changed=if_changed,
    )


def recipe_values(
    task: str, name: str, overrides: list[str] | None, **training: object
) -> dict[str, Any]:
    from polypflow.pipelines.catalog import find_recipe

    given = [f"training.{key}={value}" for key, value in training.items() if value is not None]
    return find_recipe(task, name, [*(overrides or ()), *given]).model_dump(mode="json")


def takes_run_request(command: Callable[..., None]) -> Callable[..., None]:
    """Put those options in place of the command's parameter `request`."""
    shared = _parameters(_run_request)
    own = [one for name, one in _parameters(command).items() if name != "request"]
    first = [one for one in own if one.default is one.empty]
    parameters = [*first, *shared.values(), *(one for one in own if one not in first)]

    @functools.wraps(command)
    def with_options(**values: Any) -> None:
        request = _run_request(**{name: values.pop(name) for name in shared})
        command(request=request, **values)

    by_keyword = [one.replace(kind=one.KEYWORD_ONLY) for one in parameters]
    with_options.__signature__ = inspect.Signature(by_keyword)  # type: ignore[attr-defined]
    with_options.__annotations__ = {one.name: one.annotation for one in parameters}
    return with_options


def _parameters(function: Callable[..., object]) -> Mapping[str, inspect.Parameter]:
    """`RunRequest` stays a name, since its import would slow every command's start."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters
