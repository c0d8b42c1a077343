"""Cross-validation of the recipe's model and its comparisons, with the folds run on Ray."""

import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polypflow.compute.trials import map_trials
from polypflow.evaluation.outcome import Outcome
from polypflow.reports.pages import write_page
from polypflow.risk import report as parts
from polypflow.risk.fitting import fit_judge, grouped_folds, train_on
from polypflow.risk.judge import Call
from polypflow.risk.metrics import Judged, breakdown
from polypflow.risk.preparation import Prepared
from polypflow.risk.recipe import Recipe
from polypflow.store.bundles import Estimate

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
    fold: Fold


@dataclass(frozen=True)
class Result:
    calls: list[Call]
    loose_calls: list[Call]
    cutoff: float
    seconds: float


def make_folds(data: Prepared, recipe: Recipe) -> list[Fold]:
    seed, inner = recipe.splits.seed, max(2, round(1 / recipe.splits.val_fraction))
    everything = np.arange(len(data.captures))
    return [
        Fold(*grouped_folds(data, rest, inner, seed)[0], test)
        for rest, test in grouped_folds(data, everything, recipe.cross_validation.folds or 0, seed)
    ]


def compare(
    recipe: Recipe,
    prepared: Path,
    report: Path,
    cache: Path,
    notes: list[str],
) -> dict[str, Outcome]:
    data = Prepared(prepared)
    folds = make_folds(data, recipe)
    arms = {OWN: recipe} | recipe.arms()
    trials = [Trial(*arm, prepared, fold) for arm in arms.items() for fold in folds]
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
    task, forward = train_on(trial.recipe, trial.prepared, fold.training, fold.validation)
    judge = fit_judge(task, forward)
    calls = judge.calls(task.measure(forward, fold.test))
    loose = judge.calls(task.measure(forward, fold.test, copy=1)) if task.data.copies > 1 else []
    return Result(calls, loose, judge.cutoff, time.monotonic() - started)
