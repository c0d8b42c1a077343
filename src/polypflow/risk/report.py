"""The parts of the risk reports."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from polypflow.data.media.frames import load_pictures
from polypflow.evaluation.classification import reliability_curve, roc_curve
from polypflow.evaluation.outcome import Outcome, independence_notes
from polypflow.reports import plots
from polypflow.reports.gallery import GREEN, PER_GALLERY, SIDE, annotated
from polypflow.risk.metrics import Answers, Judged, flat_metrics


def outcome_of(
    judged: Sequence[Judged], slices: dict[str, Answers], notes: Sequence[str]
) -> Outcome:
    captures = [one.capture for one in judged]
    counts = {
        "captures": len(captures),
        "premalignant captures": sum(capture.is_premalignant for capture in captures),
        "lesions": len({capture.lesion_key for capture in captures}),
        "patients": len({capture.sample.patient for capture in captures} - {None}),
    }
    return Outcome(
        metrics=flat_metrics(slices),
        counts={name: count for name, count in counts.items() if count},
        notes=[*notes, *independence_notes([capture.sample for capture in captures])],
    )


def curves(answers: Mapping[str, Answers], level: str) -> list[plots.Plot]:
    """One line for each name."""
    rocs = {name: roc_curve(one.labels, one.scores) for name, one in answers.items()}
    drawn = [plots.shares(f"ROC, {level.lower()}", "1 - specificity", rocs)]
    if all(one.are_probabilities for one in answers.values()):
        lines = {name: reliability_curve(one.labels, one.scores) for name, one in answers.items()}
        lines["Perfect"] = (np.array([0, 1]), np.array([0, 1]))
        drawn.append(
            plots.shares("Share that is premalignant", "Probability given", lines, marker=".")
        )
    return drawn


def galleries(judged: Sequence[Judged], cache: Path) -> dict[str, list[dict[str, str]]]:
    kinds = {
        "Premalignant, called benign": (True, "benign"),
        "Benign, called premalignant": (False, "premalignant"),
    }
    found = {}
    for title, mistake in kinds.items():
        wrong = [
            one for one in judged if (one.capture.is_premalignant, one.call.verdict) == mistake
        ]
        worst = sorted(wrong, key=lambda one: one.call.probability, reverse=not mistake[0])[
            :PER_GALLERY
        ]
        pictures = load_pictures([one.capture.sample for one in worst], SIDE, cache)
        cards = [
            {
                "picture": annotated(
                    picture, c.sample.view_xyxy, {GREEN: np.array([c.lesion.box_xyxy])}
                ),
                "name": c.sample.name,
                "caption": f"probability {call.probability:.2f}",
            }
            for (c, call, _), picture in zip(worst, pictures, strict=True)
        ]
        if cards:
            found[f"{title}: the worst {len(worst)} of {len(wrong)}"] = cards
    return found
