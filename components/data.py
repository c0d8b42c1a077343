"""Components for data. An artifact's `result` names the step's folder in the workspace."""

from kfp.dsl import Dataset, Input, Output

from polypflow.components.factory import component


@component
def validate(run: str, snapshot: Output[Dataset]) -> None:
    from polypflow.steps import data

    snapshot.metadata["result"] = data.validate(run)


@component
def split(run: str, snapshot: Input[Dataset], splits: Output[Dataset]) -> None:
    from polypflow.steps import data

    splits.metadata["result"] = data.split(run, snapshot.metadata["result"])


@component
def sample_negatives(run: str, splits: Input[Dataset], selected: Output[Dataset]) -> None:
    from polypflow.steps import data

    selected.metadata["result"] = data.sample_negatives(run, splits.metadata["result"])


@component
def augment(run: str, selected: Input[Dataset], prepared: Output[Dataset]) -> None:
    from polypflow.steps import data

    prepared.metadata["result"] = data.augment(run, selected.metadata["result"])
