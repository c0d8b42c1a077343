"""Whether a model may become champion with nobody looking."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from polypflow.errors import InputError
from polypflow.evaluation.outcome import title_of
from polypflow.evaluation.paired import LOWER_IS_BETTER, Mean
from polypflow.evaluation.scores import Resampled
from polypflow.recipes import Gate

MAIN_FIGURES = {
    "detection": {"map50_95": 0.02},
    "localization": {"corloc50": 0.1, "roc_auc_by_video": 0.5, "roc_auc": 0.5},
    "risk": {"roc_auc": 0.5},
}
"""A task's main figure is the first of these that can be measured. Beside it, what chance gives."""
MARGINS = {
    "detection": {"map50_95": 0.03, "recall_small": 0.1, "frame_false_positive_rate": 0.02},
    "localization": {
        "corloc50": 0.05,
        **dict.fromkeys(["roc_auc", "roc_auc_by_video"], 0.03),
        **dict.fromkeys(["recall", "recall_by_video", "specificity", "specificity_by_video"], 0.1),
    },
    "risk": {"roc_auc": 0.03, "sensitivity": 0.05, "specificity": 0.1, "calibration_error": 0.05},
}

_ONE_SIDED_95 = 0.1


class Check(NamedTuple):
    passed: bool
    reason: str


def main_figure(task: str, run: Resampled) -> str | None:
    return next((name for name in MAIN_FIGURES[task] if name in run.values), None)


def margins_of(task: str, config: Gate) -> dict[str, float]:
    if unknown := set(config.margins) - set(MARGINS[task]):
        raise InputError(
            f"The gate has no margin {min(unknown)}. It has: {', '.join(MARGINS[task])}."
        )
    return MARGINS[task] | config.margins


def checks_on(
    task: str, candidate: Resampled | None, rivals: Mapping[str, Resampled], config: Gate
) -> list[Check]:
    """It must pass all. With no rival, it must be clearly better than chance."""
    main = candidate and main_figure(task, candidate)
    groups = candidate.groups[main] if candidate and main else 0
    if not (candidate and main) or groups < config.min_groups:
        reason = f"the gate's set has {groups} patients or sequences, and needs {config.min_groups}"
        return [Check(False, f"Too little evidence: {reason}.")]
    if not rivals:
        chance = MAIN_FIGURES[task][main]
        low = Mean.of(main, [candidate]).estimate(0, _ONE_SIDED_95).low
        said = f"{title_of(main)} is {candidate.values[main]:.3f}, and at least {low:.3f}"
        clearly = "clearly" if low > chance else "not clearly"
        return [Check(low > chance, f"{said}: {clearly} better than chance, {chance}.")]
    return [
        check
        for name, rival in rivals.items()
        for check in _against(name, candidate, rival, main, margins_of(task, config), config)
    ]


def harm_check(
    what: str, metric: str, candidate: Resampled, rival: Resampled, margin: float
) -> Check:
    """For a thin subgroup: it fails only if it is surely worse, and by more than the margin."""
    loss, least, _ = _loss(metric, candidate, rival)
    is_harmed = least > 0 and loss > margin
    return Check(not is_harmed, f"{what}: {'' if is_harmed else 'no '}evidence of harm.")


def _against(
    name: str,
    candidate: Resampled,
    rival: Resampled,
    main: str,
    margins: dict[str, float],
    config: Gate,
) -> Iterator[Check]:
    for metric, margin in margins.items():
        if metric not in candidate.values or metric not in rival.values:
            continue
        ours, theirs = candidate.values[metric], rival.values[metric]
        what = f"{title_of(metric)} is {ours:.3f} against {theirs:.3f} for {name}"
        if metric != main and (groups := candidate.groups[metric]) < config.thin_below:
            yield harm_check(f"{what}, on only {groups}", metric, candidate, rival, margin)
        else:
            most = _loss(metric, candidate, rival)[2]
            verdict = f"{'within' if most <= margin else 'past'} the margin of {margin}"
            yield Check(most <= margin, f"{what}: worse by at most {max(0, most):.3f}, {verdict}.")


def _loss(metric: str, candidate: Resampled, rival: Resampled) -> tuple[float, float, float]:
    """How much worse the candidate is; and the least and the most, each with 95% confidence."""
    sides = ([candidate], [rival]) if metric in LOWER_IS_BETTER else ([rival], [candidate])
    loss = Mean.of(metric, *sides).estimate(-1, _ONE_SIDED_95)
    return loss.value, loss.low, loss.high
