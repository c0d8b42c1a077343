"""`polypflow doctor`."""

import typer

from polypflow.cli import options
from polypflow.cli.display import progress_bars, show


def doctor(
    root: options.WorkspaceOption = options.DEFAULT_WORKSPACE, as_json: options.JsonOption = False
) -> None:
    """Check storage, MLflow, Ray, Kubeflow, versions, weights and GPUs."""
    from polypflow.pipelines.catalog import default_weights
    from polypflow.pipelines.kubeflow import kubeflow_check
    from polypflow.upkeep.doctor import examine, weights_check
    from polypflow.workspace import Workspace

    more = {"weights": lambda: weights_check(default_weights()), "Kubeflow": kubeflow_check}
    with progress_bars():
        findings = list(examine(Workspace.at(root), more))
    lines = (f"{one.state:<7}{one.check:<10} {one.detail}" for one in findings)
    show(as_json, {"checks": [one._asdict() for one in findings]}, lines)
    if any(one.state == "failed" for one in findings):
        raise typer.Exit(1)
