"""Cross-validation of the recipe's model and its comparisons, with the folds run on Ray."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.model_selection import StratifiedGroupKFold

from polypflow.compute.trials import map_trials
from polypflow.errors import InputError
from polypflow.evaluation.outcome import Outcome
from polypflow.reports.pages import write_page
from polypflow.risk import report as parts
from polypflow.risk.judge import MAX_FAMILIAR_CAPTURES, Call, Judge
from polypflow.risk.metrics import Judged, breakdown
from polypflow.risk.preparation import Prepared
from polypflow.risk.recipe import Recipe
from polypflow.risk.task import Task
from polypflow.store.bundles import Estimate
from polypflow.training.loop import Loop

OWN = "This recipe"
LOOSE = "Through loose boxes"


@dataclass(frozen=True)
class Fold:
    """Captures, by number. Validation is an inner fold, so nothing is chosen on `test`."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray


@dataclass(frozen=True)
class Trial:
    arm: str
    recipe: Recipe
    prepared: Path
    weights: Path | None
    fold: Fold


@dataclass(frozen=True)
class Result:
    calls: list[Call]
    loose_calls: list[Call]
    cutoff: float
    seconds: float


def make_folds(labels: np.ndarray, groups: np.ndarray, recipe: Recipe) -> list[Fold]:
    count, seed = recipe.cross_validation.folds or 0, recipe.splits.seed
    inner = max(2, round(1 / recipe.splits.val_fraction))
    fewest = min(len(set(groups[labels == label])) for label in (False, True))
    if fewest < max(count, 2 * inner):
        raise InputError(
            f"Only {fewest} patients or lesions have the rarer class, too few for {count} folds "
            "with validation. Lower cross_validation.folds, or set it to null."
        )

    def split(rows: np.ndarray, parts: int) -> list[tuple[np.ndarray, np.ndarray]]:
        splitter = StratifiedGroupKFold(parts, shuffle=True, random_state=seed)
        return [(rows[a], rows[b]) for a, b in splitter.split(rows, labels[rows], groups[rows])]

    outer = split(np.arange(len(labels)), count)
    return [Fold(*split(rest, inner)[0], test) for rest, test in outer]


def compare(
    recipe: Recipe,
    prepared: Path,
    weights: Path | None,
    report: Path,
    cache: Path,
    notes: list[str],
) -> dict[str, Outcome]:
    data = Prepared(prepared)
    folds = make_folds(data.labels, np.array([one.sample.group for one in data.captures]), recipe)
    arms = {OWN: recipe} | recipe.arms()
    trials = [Trial(*arm, prepared, weights, fold) for arm in arms.items() for fold in folds]
    judged: dict[str, list[Judged]] = defaultdict(list)
    loose: dict[str, list[Judged]] = defaultdict(list)
    seconds: dict[str, float] = defaultdict(float)
    for trial, result in zip(
        trials, map_trials(run_trial, trials, "Cross-validating"), strict=True
    ):
        captures = [data.captures[row] for row in trial.fold.test]
        for table, calls in ((judged, result.calls), (loose, result.loose_calls)):
            table[trial.arm] += [
                Judged(*one, result.cutoff) for one in zip(captures, calls, strict=False)
            ]
        seconds[trial.arm] += result.seconds

    slices, outcomes = {}, {}
    for arm in arms:
        slices[arm] = breakdown(judged[arm], recipe.decision.scope)
        if loose[arm]:
            slices[arm][LOOSE] = breakdown(loose[arm], recipe.decision.scope)["By capture"]
        outcomes[arm] = parts.outcome_of(judged[arm], slices[arm], notes)
        spent = seconds[arm]
        outcomes[arm].metrics["seconds"] = Estimate(value=spent, low=spent, high=spent)
    tables = {title: {arm: slices[arm][title] for arm in arms} for title in slices[OWN]}
    levels = [title for title in tables if title.startswith("By")]
    write_page(
        "risk.html",
        report,
        title=f"Risk: {len(folds)}-fold cross-validation",
        outcome=outcomes[OWN],
        tables=tables,
        matrices={
            f"{arm}, {level.lower()}": tables[level][arm] for level in levels for arm in arms
        },
        seconds=seconds,
        plots=[plot for level in levels for plot in parts.curves(tables[level], level)],
        galleries=parts.galleries(judged[OWN], cache),
    )
    return outcomes


def run_trial(trial: Trial) -> Result:
    """Just what the pipeline does to make the served model, on one fold."""
    started, fold = time.monotonic(), trial.fold
    training = trial.recipe.training.model_copy(update={"workers": 1})
    recipe = trial.recipe.model_copy(update={"training": training})
    torch.manual_seed(training.seed)
    task = Task(recipe, trial.prepared, trial.weights, (fold.training, fold.validation))
    loop = Loop(task, training)
    state = loop.run()
    state.average.load_state_dict(state.best_weights)
    forward = loop.forward_average
    some = fold.training[:: math.ceil(len(fold.training) / MAX_FAMILIAR_CAPTURES)]
    judge = Judge.fit(
        recipe.decision,
        lambda: task.measure(forward, some),
        task.measure(forward, fold.validation),
        [task.data.captures[row] for row in fold.validation],
    )
    calls = judge.calls(task.measure(forward, fold.test))
    loose = judge.calls(task.measure(forward, fold.test, copy=1)) if task.data.copies > 1 else []
    return Result(calls, loose, judge.cutoff, time.monotonic() - started)
