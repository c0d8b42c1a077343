"""The pipeline of a study."""

from typing import Any

from kfp import dsl

from polypflow.components import data, study


@dsl.pipeline(name="polypflow-study")
def study_pipeline(run: str) -> None:
    """From the data that a run names to a comparison, or to the best recipe."""

    def add(component: Any, **inputs: object) -> Any:
        return component(run=run, **inputs).set_caching_options(False).output

    splits = add(data.split, snapshot=add(data.validate))
    prepared = add(study.prepare_arms, splits=splits)
    add(study.report, tried=add(study.run_trials, prepared=prepared))
