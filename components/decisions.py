"""Components that begin a run, and decide what comes of it."""

from kfp.dsl import Dataset, Input, Markdown, Metrics, Model, Output

from polypflow.components.factory import component


@component
def begin(local_run: str, request: str, job_id: str) -> str:
    from polypflow.steps import start

    return start.begin(local_run, request, job_id)


@component
def look_for_changes(run: str, splits: Input[Dataset]) -> str:
    from polypflow.steps import gate

    return gate.look_for_changes(run, splits.metadata["result"])


@component
def gate(
    run: str,
    splits: Input[Dataset],
    registered: Input[Model],
    metrics: Output[Metrics],
    report: Output[Markdown],
) -> None:
    from pathlib import Path

    from polypflow.steps import gate, showing

    report.metadata["outcome"] = gate.gate(
        run, splits.metadata["result"], registered.metadata["model"]
    )
    metrics.metadata, text = showing.figures_and_report(run)
    Path(report.path).write_text(text, encoding="utf-8")
