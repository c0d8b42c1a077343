"""95% intervals that resample whole groups, since frames of one patient are not independent."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from polypflow.store.bundles import Estimate

RESAMPLES = 1000
_Z = 1.959964

Measure = Callable[[np.ndarray], dict[str, float]]
"""From how often each sample was drawn to the figures, NaN where nothing bears on them."""


def draw_weights(groups: Sequence[str], seed: int = 0) -> Iterator[np.ndarray]:
    """The same groups always give the same draws, which pairs any two models tested on them."""
    names, group_of_sample = np.unique(groups, return_inverse=True)
    random, chances = np.random.default_rng(seed), np.full(len(names), 1 / len(names))
    for _ in range(RESAMPLES):
        yield random.multinomial(len(names), chances)[group_of_sample]


def bootstrap(measure: Measure, groups: Sequence[str], seed: int = 0) -> dict[str, Estimate]:
    """A figure that is NaN is left out."""
    draws = [measure(weights) for weights in draw_weights(groups, seed)]
    estimates = {}
    for name, value in measure(np.ones(len(groups))).items():
        if not np.isnan(value):
            low, high = np.nanpercentile([draw[name] for draw in draws], [2.5, 97.5])
            if len(set(groups)) == 1:  # One patient says nothing of the next.
                low, high = 0, 1
            estimates[name] = Estimate(value=value, low=min(low, value), high=max(high, value))
    return estimates


def at_least_wilson(share: Estimate, count: int) -> Estimate:
    """Widen a share's interval to Wilson's. Resampling alone calls 0 of 20 certain."""
    centre = (share.value + _Z**2 / (2 * count)) / (1 + _Z**2 / count)
    spread = np.sqrt(share.value * (1 - share.value) / count + _Z**2 / (4 * count**2))
    half = _Z * spread / (1 + _Z**2 / count)
    low, high = max(0, min(share.low, centre - half)), min(1, max(share.high, centre + half))
    return Estimate(value=share.value, low=low, high=high)


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else float("nan")
