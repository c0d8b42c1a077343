"""95% intervals that resample whole groups, since frames of one patient are not independent."""

from collections.abc import Callable, Sequence

import numpy as np

from polypflow.store.bundles import Estimate

RESAMPLES = 1000
_Z = 1.959964


def bootstrap(
    measure: Callable[[np.ndarray], dict[str, float]], groups: Sequence[str], seed: int = 0
) -> dict[str, Estimate]:
    """`measure` gets how often each sample was drawn. A figure that is NaN is left out."""
    names, group_of_sample = np.unique(groups, return_inverse=True)
    random = np.random.default_rng(seed)
    chances = np.full(len(names), 1 / len(names))
    draws = [
        measure(random.multinomial(len(names), chances)[group_of_sample]) for _ in range(RESAMPLES)
    ]
    estimates = {}
    for name, value in measure(np.ones(len(groups))).items():
        if not np.isnan(value):
            low, high = np.nanpercentile([draw[name] for draw in draws], [2.5, 97.5])
            if len(names) == 1:  # One patient says nothing of the next.
                low, high = 0, max(1, value)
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
