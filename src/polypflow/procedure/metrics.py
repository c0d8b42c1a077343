"""What clinicians judge on whole videos. Matching is TRUE-Colon's: any overlap counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaincinv

from polypflow.evaluation.boxes import box_overlap
from polypflow.evaluation.intervals import at_least_wilson, bootstrap, ratio
from polypflow.store.bundles import Estimate


class Truth(NamedTuple):
    """One frame's lesions: their names, and their boxes (G, 4)."""

    time_s: float
    lesions: Sequence[str]
    boxes_xyxy: np.ndarray


class Shown(NamedTuple):
    """One frame's alerts: which alert each box belongs to, and the boxes (D, 4)."""

    alerts: Sequence[int]
    boxes_xyxy: np.ndarray


@dataclass(frozen=True)
class Tally:
    """Of one recording."""

    minutes: float
    lesions: int
    delays_s: list[float]
    """One for each lesion that was alerted on."""
    false_alerts: int
    """Alerts that never touched a lesion."""
    frames: tuple[int, int, int, int]
    """With a lesion, and those of them found; without one, and those of them quiet."""

    @classmethod
    def of(cls, truths: Sequence[Truth], shown: Sequence[Shown], minutes: float) -> Self:
        appeared_s: dict[str, float] = {}
        delays_s: dict[str, float] = {}
        raised: set[int] = set()
        right: set[int] = set()
        positive = found = quiet = 0
        for truth, frame in zip(truths, shown, strict=True):
            touches = box_overlap(truth.boxes_xyxy, frame.boxes_xyxy) > 0
            for lesion, is_found in zip(truth.lesions, map(any, touches), strict=True):
                since_s = truth.time_s - appeared_s.setdefault(lesion, truth.time_s)
                if is_found:
                    delays_s.setdefault(lesion, since_s)
            raised.update(frame.alerts)
            right.update(compress(frame.alerts, map(any, touches.T)))
            positive += bool(truth.lesions)
            found += bool(touches.any())
            quiet += not (truth.lesions or frame.alerts)
        frames = positive, found, len(truths) - positive, quiet
        return cls(minutes, len(appeared_s), [*delays_s.values()], len(raised - right), frames)


def figures(tallies: Sequence[Tally], weights: np.ndarray | None = None) -> dict[str, float]:
    weights = np.ones(len(tallies)) if weights is None else weights
    rows = [(t.minutes, t.lesions, len(t.delays_s), t.false_alerts, *t.frames) for t in tallies]
    minutes, lesions, alerted, false, positive, found, negative, quiet = weights @ np.array(rows)
    delays_s = [s for t, n in zip(tallies, weights, strict=True) for s in t.delays_s * int(n)]
    return {
        "lesion_sensitivity": ratio(alerted, lesions),
        "first_detection_s": float(np.median(delays_s)) if delays_s else np.nan,
        "false_alerts_per_minute": ratio(false, minutes),
        "frame_sensitivity": ratio(found, positive),
        "frame_specificity": ratio(quiet, negative),
    }


def estimates(tallies: Sequence[Tally], groups: Sequence[str]) -> dict[str, Estimate]:
    result = bootstrap(lambda weights: figures(tallies, weights), groups)
    counts = {
        "lesion_sensitivity": sum(tally.lesions for tally in tallies),
        "frame_sensitivity": sum(tally.frames[0] for tally in tallies),
        "frame_specificity": sum(tally.frames[2] for tally in tallies),
    }
    result |= {name: at_least_wilson(result[name], n) for name, n in counts.items() if n}
    # Resampling calls a rate of 0 certain, however short the videos. Poisson's limit does not.
    rate, minutes = result["false_alerts_per_minute"], sum(tally.minutes for tally in tallies)
    rate.high = max(rate.high, float(gammaincinv(rate.value * minutes + 1, 0.975)) / minutes)
    if len(set(groups)) == 1 and "first_detection_s" in result:
        result["first_detection_s"].high = 60 * minutes
    return result
