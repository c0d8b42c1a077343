"""`polypflow evaluate`."""

from polypflow.cli import options
from polypflow.cli.display import progress_bars, show
from polypflow.cli.outcomes import outcome_lines


def evaluate(
    model: options.ModelArgument,
    data: options.DataOption = None,
    negatives: options.NegativesOption = None,
    splits: options.SplitsOption = None,
    patient_pattern: options.PatientPatternOption = None,
    pathology: options.PathologyOption = None,
    join: options.JoinOption = None,
    label_map: options.LabelMapOption = None,
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE,
    as_json: options.JsonOption = False,
) -> None:
    """Measure a model on data that it has not seen, and write a report."""
    from polypflow.data.snapshot import take_snapshot
    from polypflow.evaluation.held_out import held_out
    from polypflow.files import hash_values
    from polypflow.store.registry import Registry
    from polypflow.tasks import part_of
    from polypflow.workspace import Workspace

    workspace = Workspace.at(root)
    request = options.data_request(
        data, negatives, splits, patient_pattern, None, None, pathology, join, label_map
    )
    with progress_bars():
        bundle = Registry(workspace).open(model)
        snapshot = take_snapshot(request, workspace)
        snapshot.raise_errors()
        selection = part_of(bundle.description.task, "selection")
        snapshot = selection.labelled(snapshot, request, workspace)
        test = held_out(snapshot, bundle, workspace, only_test_split=bool(splits))
        name = hash_values(bundle.description.checksums, request.model_dump())[:8]
        report = workspace.reports / f"evaluation-{name}.html"
        outcome = part_of(bundle.description.task, "evaluation").evaluate(
            bundle, test.samples, report, workspace.cache, [*bundle.description.notes, *test.notes]
        )
    document = {"model": bundle.name, **outcome.model_dump(), "left_out": test.left_out}
    lines = [f"Model {bundle.name}", *outcome_lines(outcome), f"Report: {report}"]
    show(as_json, document | {"report": str(report)}, lines)
