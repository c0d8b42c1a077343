"""A model and its judge from a choice of captures: the same for a bundle and for each fold."""

from pathlib import Path

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold

from polypflow.errors import InputError
from polypflow.recipes import with_values
from polypflow.risk.judge import Judge, Measures
from polypflow.risk.preparation import Prepared
from polypflow.risk.recipe import Recipe
from polypflow.risk.task import Task
from polypflow.training.job import Forward
from polypflow.training.loop import Loop

_MAX_FAMILIAR_CAPTURES = 1000


def grouped_folds(
    data: Prepared, rows: np.ndarray, count: int, seed: int
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each fold's other captures and its own. No patient, lesion or near-copy is in both."""
    labels = data.labels[rows]
    groups = np.array([data.captures[row].sample.group for row in rows])
    fewest = min(len(set(groups[labels == label])) for label in (False, True))
    if fewest < count:
        raise InputError(
            f"Only {fewest} patients or lesions have the rarer class, too few for {count} folds. "
            "Lower cross_validation.folds or decision.inner_folds, or add data."
        )
    splitter = StratifiedGroupKFold(count, shuffle=True, random_state=seed)
    return [(rows[rest], rows[own]) for rest, own in splitter.split(rows, labels, groups)]


def train_on(
    recipe: Recipe, prepared: Path, training: np.ndarray, validation: np.ndarray
) -> tuple[Task, Forward]:
    """In this process. A frozen network's features are prepared, so it needs no weights."""
    recipe = with_values(recipe, {"training.workers": 1})
    torch.manual_seed(recipe.training.seed)
    task = Task(recipe, prepared, None, fold=(training, validation))
    loop = Loop(task, recipe.training, label="Training a fold")
    state = loop.run()
    state.average.load_state_dict(state.best_weights)
    return task, loop.forward_average


def fit_judge(task: Task, forward: Forward) -> Judge:
    """On answers for captures that the answering model has not learned from."""
    recipe, data = task.recipe, task.data
    rows, parts = [task.validation], [task.measure(forward, task.validation)]
    if count := recipe.decision.inner_folds:
        recipe = with_values(recipe, {"training.minutes": None})  # The time given is spent.
        for rest, own in grouped_folds(data, task.training, count, recipe.splits.seed):
            sibling, its_forward = train_on(
                recipe, data.folder, np.append(rest, task.validation), own
            )
            rows.append(own)
            parts.append(sibling.measure(its_forward, own))
    familiar = task.training[:: 1 + len(task.training) // _MAX_FAMILIAR_CAPTURES]
    return Judge.fit(
        recipe.decision,
        lambda: task.measure(forward, familiar),
        Measures.joined(parts),
        [data.captures[row] for row in np.concatenate(rows)],
    )
