"""`polypflow label`."""

from pathlib import Path
from typing import Annotated

import typer

from polypflow.cli import options
from polypflow.cli.display import progress_bars, show
from polypflow.errors import InputError


def label(
    data: Annotated[list[str], typer.Argument(help=options.DATA_HELP)],
    output: Annotated[Path, typer.Option(help="A new folder for the labelled frames.")] = Path(
        "polypflow-labels"
    ),
    model: Annotated[str, typer.Option(help="The localizer.")] = "localization",
    negatives: options.NegativesOption = None,
    splits: options.SplitsOption = None,
    patient_pattern: options.PatientPatternOption = None,
    frame_rate: options.FrameRateOption = None,
    per_video: Annotated[int, typer.Option(min=1, help="Frames to examine in a video.")] = 200,
    quick: options.QuickOption = False,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Turn videos and stills that are known to show a polyp into boxes and outlines."""
    from polypflow.data.label_sets import REVIEW_FILE, write_label_set
    from polypflow.data.snapshot import take_snapshot
    from polypflow.data.splits.assignment import assign_splits
    from polypflow.files import atomic
    from polypflow.localization.labelling import label_frames
    from polypflow.runtime.finder import open_predictor
    from polypflow.workspace import Workspace

    if output.exists():
        raise InputError(
            f"{output} exists already, and may hold reviewed labels. Give a new --output."
        )
    workspace = Workspace.at(root)
    request = options.data_request(data, negatives, splits, patient_pattern, frame_rate)
    with progress_bars(), atomic(output) as draft:
        predictor = open_predictor("localization", model, workspace)
        snapshot = take_snapshot(request, workspace)
        snapshot.raise_errors()
        samples, _ = assign_splits(snapshot.samples, workspace)
        wanted = [sample for sample in samples if sample.split != "test"]
        frames = label_frames(predictor, wanted, per_video, quick=quick)
        counts = write_label_set(frames, draft, predictor.bundle.name, workspace)

    kept_back = len(snapshot.samples) - len(wanted)
    document = counts | {
        "model": predictor.bundle.name,
        "output": output,
        "kept_for_test": kept_back,
    }
    lines = [
        f"{output} holds {counts['images']:,} model-labelled images, {counts['boxes']:,} boxes.",
        f"Left out {kept_back:,} test samples, since a model's labels never test a model.",
        f"Review them, least certain first: {output / REVIEW_FILE}",
        f"Next: {options.command_line(root, 'train', 'detection', '--data', str(output))}",
    ]
    show(as_json, document, lines)
