"""Components for models. An artifact's `result` names the step's folder in the workspace."""

from kfp.dsl import Artifact, Dataset, Input, Model, Output

from polypflow.components.factory import component


@component
def train(run: str, prepared: Input[Dataset], trained: Output[Model]) -> None:
    from polypflow.steps import model

    trained.metadata["result"] = model.train(run, prepared.metadata["result"])


@component
def export(
    run: str,
    selected: Input[Dataset],
    prepared: Input[Dataset],
    trained: Input[Model],
    exported: Output[Model],
) -> None:
    from polypflow.steps import model

    inputs = [artifact.metadata["result"] for artifact in (selected, prepared, trained)]
    exported.metadata["result"] = model.export(run, *inputs)


@component
def evaluate(
    run: str, selected: Input[Dataset], exported: Input[Model], evaluated: Output[Model]
) -> None:
    from polypflow.steps import model

    inputs = selected.metadata["result"], exported.metadata["result"]
    evaluated.metadata["result"] = model.evaluate(run, *inputs)


@component
def compare(run: str, prepared: Input[Dataset], compared: Output[Artifact]) -> None:
    from polypflow.steps import model

    compared.metadata["result"] = model.compare(run, prepared.metadata["result"])


@component
def register(
    run: str, evaluated: Input[Model], compared: Input[Artifact], registered: Output[Model]
) -> None:
    from polypflow.steps import model

    inputs = evaluated.metadata["result"], compared.metadata["result"]
    registered.metadata["model"] = model.register(run, *inputs)
