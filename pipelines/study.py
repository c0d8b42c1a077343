"""The pipeline of a study."""

from functools import partial

from kfp import dsl

from polypflow.components import data, study
from polypflow.components.factory import add_step


@dsl.pipeline(name="polypflow-study")
def study_pipeline(run: str) -> None:
    """From the data that a run names to a comparison, or to the best recipe."""
    add = partial(add_step, run)
    splits = add(data.split, snapshot=add(data.validate))
    prepared = add(study.prepare_arms, splits=splits)
    add(study.report, tried=add(study.run_trials, prepared=prepared))
