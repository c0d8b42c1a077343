"""Whether two models, or two recipes over several seeds, differ on one test set."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.special import stdtr, stdtrit

from polypflow.errors import InputError
from polypflow.evaluation.scores import Resampled
from polypflow.store.bundles import Estimate

LEVEL = 0.05
"""The chance that any of a report's verdicts claims a difference where there is none."""
LOWER_IS_BETTER = ("frame_false_positive_rate", "calibration_error", "uncertain_share")

Verdict = Literal["better", "worse", "no evidence of a difference", "too little evidence to tell"]


@dataclass(frozen=True)
class Mean:
    """A mean over seeds, or a difference of two, with Student's t for what is unknown of it."""

    value: float
    error: float
    degrees: float
    groups: int

    @classmethod
    def of(cls, metric: str, runs: Sequence[Resampled], less: Sequence[Resampled] = ()) -> Self:
        """It varies with the test set, which resampling shows, and with the seed.

        Degrees of freedom are Satterthwaite's, so that three seeds or six sequences count as few.
        """
        sides = [side for side in (runs, less) if side]
        if len({run.test for side in sides for run in side}) > 1:
            raise InputError("The models were not tested on the same patients.")
        values = [np.array([run.values[metric] for run in side]) for side in sides]
        draws = [np.mean([run.draws[metric] for run in side], axis=0) for side in sides]
        signs = np.array([1, -1][: len(sides)])
        value = float(signs @ [own.mean() for own in values])
        groups = min(run.groups[metric] for side in sides for run in side)
        if groups < 2:
            return cls(value, np.inf, 1, groups)
        parts = [(np.nanvar(signs @ np.array(draws)) * groups / (groups - 1), groups - 1)]
        parts += [(own.var(ddof=1) / len(own), len(own) - 1) for own in values if len(own) > 1]
        variance = sum(part for part, _ in parts)
        spread = sum(part**2 / degrees for part, degrees in parts)
        return cls(value, float(np.sqrt(variance)), variance**2 / spread if spread else 1, groups)

    def estimate(self, least: float, level: float = LEVEL) -> Estimate:
        """`least` is the lowest that the figure can be. None is over 1."""
        reach = self.error * stdtrit(self.degrees, 1 - level / 2)
        low, high = max(least, self.value - reach), min(1, self.value + reach)
        return Estimate(value=self.value, low=low, high=high)

    @property
    def p(self) -> float:
        """Never below that of every group agreeing, which is all that a few can show."""
        if not self.value:
            return 1
        by_t = 2 * stdtr(self.degrees, -abs(self.value) / self.error) if self.error else 0
        return float(min(1, max(by_t, 2.0 ** (1 - self.groups))))


class Difference(Estimate):
    arm: str
    against: str
    metric: str
    p: float
    """Corrected for all the comparisons that were made with it."""
    verdict: Verdict


def differences(
    arms: Mapping[str, Sequence[Resampled]],
    pairs: Iterable[tuple[str, str]],
    metrics: Sequence[str],
    *,
    needs_seeds: bool,
) -> list[Difference]:
    """With `needs_seeds`, the question is about recipes, of which one seed tells nothing."""
    means = {
        (arm, against, metric): Mean.of(metric, arms[arm], arms[against])
        for arm, against in pairs
        for metric in metrics
        if all(metric in run.values for run in (*arms[arm], *arms[against]))
    }
    corrected = holm([mean.p for mean in means.values()])
    found = []
    for ((arm, against, metric), mean), p in zip(means.items(), corrected, strict=True):
        verdict: Verdict = "no evidence of a difference"
        if mean.groups < 2 or (needs_seeds and min(len(arms[arm]), len(arms[against])) < 2):
            verdict = "too little evidence to tell"
        elif p < LEVEL:
            verdict = "better" if (mean.value < 0) == (metric in LOWER_IS_BETTER) else "worse"
        figures = mean.estimate(-1).model_dump()
        found.append(
            Difference(arm=arm, against=against, metric=metric, p=p, verdict=verdict, **figures)
        )
    return found


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    scaled = np.array(p_values)[order] * np.arange(len(order), 0, -1)
    corrected[order] = np.maximum.accumulate(scaled).clip(max=1)
    return corrected.tolist()
