"""Options that several commands share."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from polypflow.errors import InputError

if TYPE_CHECKING:
    from polypflow.data.request import DataRequest

DEFAULT_RELEASE = "polypflow"
DEFAULT_WORKSPACE = Path("polypflow-workspace")

WorkspaceOption = Annotated[
    Path,
    typer.Option("--workspace", envvar="POLYPFLOW_WORKSPACE", help="The folder that holds state."),
]
JsonOption = Annotated[
    bool, typer.Option("--json", help="Print one JSON document on standard output.")
]
ModelArgument = Annotated[
    str, typer.Argument(help="TASK (its champion), TASK:VERSION or a bundle folder.")
]
ModelsOption = Annotated[
    list[str] | None,
    typer.Option("--model", help="TASK:VERSION or a bundle folder, in place of the champion."),
]
AlertsOption = Annotated[
    list[str] | None,
    typer.Option("--alerts", help="On video: confirm_s=0.1, gap_s=2 or check_outside=false."),
]
DashboardOption = Annotated[
    int | None,
    typer.Option(metavar="PORT", min=1, max=65535, help="Show Ray's dashboard on this local port."),
]
HostOption = Annotated[
    str | None, typer.Option(envvar="POLYPFLOW_KFP_HOST", help="Kubeflow Pipelines' address.")
]
NamespaceOption = Annotated[
    str | None, typer.Option(envvar="POLYPFLOW_KFP_NAMESPACE", help="Your Kubeflow profile.")
]
ReleaseOption = Annotated[
    str, typer.Option(envvar="POLYPFLOW_RELEASE", help="The Helm release whose settings it uses.")
]
DATA_HELP = "A folder, archive, table, or s3:// or https:// address."
DataOption = Annotated[
    list[str] | None, typer.Option("--data", help=f"{DATA_HELP} May be repeated.")
]
NegativesOption = Annotated[
    list[str] | None,
    typer.Option("--negatives", help="Frames or videos known to be polyp-free. May be repeated."),
]
SplitsOption = Annotated[
    list[str] | None,
    typer.Option("--splits", help="A table that gives images, sequences or patients their split."),
]
PatientPatternOption = Annotated[
    str | None,
    typer.Option(help="A regular expression over the path, whose first group is the patient."),
]
FrameRateOption = Annotated[
    float | None, typer.Option(min=0.001, help="Frames a second of folders of numbered frames.")
]
SuitesOption = Annotated[
    list[str] | None,
    typer.Option("--suite", help="Your own Great Expectations suite over the manifest."),
]
PathologyOption = Annotated[str | None, typer.Option(help="Risk: a table with a row per specimen.")]
JoinOption = Annotated[
    list[str] | None,
    typer.Option(help="Its heading for patient, procedure, lesion or diagnosis, as patient=MRN."),
]
LabelMapOption = Annotated[
    str | None, typer.Option(help="Risk: a table that gives each diagnosis its class.")
]
QuickOption = Annotated[bool, typer.Option("--quick", help="Localization: do without SAM.")]


def data_request(
    data: list[str] | None,
    negatives: list[str] | None = None,
    splits: list[str] | None = None,
    patient_pattern: str | None = None,
    frame_rate: float | None = None,
    suites: list[str] | None = None,
    pathology: str | None = None,
    join: list[str] | None = None,
    label_map: str | None = None,
) -> DataRequest:
    from polypflow.data.request import DataRequest

    if not (data or negatives):
        raise typer.BadParameter("Name the data to read.", param_hint="--data")
    return DataRequest(
        data=_absolute(data),
        negatives=_absolute(negatives),
        splits=_absolute(splits),
        patient_pattern=patient_pattern,
        frame_rate=frame_rate,
        suites=_absolute(suites),
        pathology=pathology and _absolute([pathology])[0],
        join=tuple(pairs(join, "--join")),
        label_map=label_map and _absolute([label_map])[0],
    )


def pairs(texts: list[str] | None, option: str) -> Iterator[tuple[str, str]]:
    for text in texts or ():
        name, equals, value = text.partition("=")
        if not equals:
            raise typer.BadParameter(f"Write {text!r} as name=value.", param_hint=option)
        yield name.strip(), value.strip()


def require_empty(output: Path) -> None:
    if output.exists() and not (output.is_dir() and not any(output.iterdir())):
        raise InputError(f"{output} is not an empty folder. Give another --output.")


def command_line(workspace: Path, *words: str) -> str:
    """A command for the user to run next, in the same workspace."""
    usual = Path(os.environ.get("POLYPFLOW_WORKSPACE", DEFAULT_WORKSPACE))
    option = [] if workspace.resolve() == usual.resolve() else ["--workspace", str(workspace)]
    return shlex.join(["polypflow", *words, *option])


def _absolute(places: list[str] | None) -> tuple[str, ...]:
    return tuple(
        place if "://" in place else str(Path(place).expanduser().resolve())
        for place in places or ()
    )
