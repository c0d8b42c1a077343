"""The one pipeline, for a laptop and for a cluster."""

from functools import partial

from kfp import dsl

from polypflow.components import data, model
from polypflow.components.factory import add_step


@dsl.pipeline(name="polypflow-training")
def training_pipeline(run: str) -> None:
    """From the data that a run names to a registered model."""

    add = partial(add_step, run)
    snapshot = add(data.validate)
    splits = add(data.split, snapshot=snapshot)
    selected = add(data.sample_negatives, splits=splits)
    prepared = add(data.augment, selected=selected)
    trained = add(model.train, prepared=prepared)
    exported = add(model.export, selected=selected, prepared=prepared, trained=trained)
    evaluated = add(model.evaluate, selected=selected, exported=exported)
    compared = add(model.compare, prepared=prepared)
    add(model.register, evaluated=evaluated, compared=compared)
