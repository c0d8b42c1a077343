"""Components for studies. All three work on the split data, whose name they pass on."""

from kfp.dsl import Artifact, Dataset, Input, Output

from polypflow.components.factory import component


@component
def prepare_arms(run: str, splits: Input[Dataset], prepared: Output[Dataset]) -> None:
    from polypflow.steps import study

    prepared.metadata["result"] = study.prepare_arms(run, splits.metadata["result"])


@component
def run_trials(run: str, prepared: Input[Dataset], tried: Output[Artifact]) -> None:
    from polypflow.steps import study

    tried.metadata["result"] = study.run_trials(run, prepared.metadata["result"])


@component
def report(run: str, tried: Input[Artifact], reported: Output[Artifact]) -> None:
    from polypflow.steps import study

    reported.metadata["result"] = study.report(run, tried.metadata["result"])
