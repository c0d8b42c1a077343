"""Judge a detector on samples, and write its report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polypflow.data.manifest import Sample
from polypflow.data.media.frames import load_pictures
from polypflow.detection.metrics import FALSE_ALERTS, THRESHOLDS, Results
from polypflow.detection.predictor import Predictor
from polypflow.evaluation.degradation import Alter, unaltered
from polypflow.evaluation.matching import IOU_THRESHOLDS, RECALL_LEVELS, Scored
from polypflow.evaluation.outcome import METRIC_TITLES, Outcome, independence_notes
from polypflow.evaluation.scores import Scores
from polypflow.reports import plots
from polypflow.reports.evaluation import Evaluated
from polypflow.reports.gallery import GREEN, PER_GALLERY, RED, SIDE, annotated
from polypflow.store.bundles import Bundle


def score(
    predictor: Predictor, samples: Sequence[Sample], cache: Path, alter: Alter = unaltered
) -> Scores:
    return Results.of(predictor, samples, cache, "Testing", alter).scores(predictor.threshold)


def evaluate(
    bundle: Bundle, samples: Sequence[Sample], cache: Path, notes: Sequence[str] = ()
) -> Evaluated:
    results = Results.of(Predictor(bundle, many=True), samples, cache, "Testing")
    threshold = bundle.description.thresholds["confidence"]
    outcome = Outcome(
        metrics=results.metrics(threshold),
        counts={
            "images with polyps": len(results.with_polyps),
            "polyps": sum(len(sample.lesions) for sample in samples),
            "polyp-free frames": len(results.alarm_scores),
        },
        notes=[*notes, *independence_notes(samples)],
    )
    if not results.with_polyps:
        outcome.notes.append("Accuracy is unmeasured: no test image has a box that a person drew.")
    if FALSE_ALERTS not in outcome.metrics:
        outcome.notes.append(
            "False alerts are unmeasured: give polyp-free frames with --negatives."
        )
    sizes = results.matches_by_size if results.with_polyps else {}
    parts = {
        "threshold": threshold,
        "polyps_by_size": {size: matches.true_counts.sum() for size, matches in sizes.items()},
        "plots": [*_curves(results, threshold), *plots.training_curves(bundle)],
        "galleries": _galleries(results, threshold, cache),
    }
    return Evaluated(outcome, results.scores(threshold), "detection.html", parts)


def _curves(results: Results, threshold: float) -> list[plots.Plot]:
    by_threshold = {
        METRIC_TITLES[name]: (THRESHOLDS, line) for name, line in results.by_threshold().items()
    }
    curves = [plots.shares("At each threshold", "Confidence", by_threshold, threshold)]
    if not by_threshold:
        return []
    if results.with_polyps:
        precision = results.matches.precision_curves()
        lines = {
            f"IoU {IOU_THRESHOLDS[at]:.2f}": (RECALL_LEVELS, precision[at]) for at in (0, 5, 8)
        }
        curves.insert(0, plots.shares("Precision against recall", "Recall", lines))
    return curves


@dataclass(frozen=True)
class _Mistake:
    sample: Sample
    image: Scored
    kind: str
    severity: float
    caption: str


def _mistakes(sample: Sample, image: Scored, threshold: float) -> list[_Mistake]:
    shown = image.scores >= threshold
    took = image.match()[0]
    mistakes = []
    if missed := set(range(len(image.true_xyxy))) - set(took[shown].tolist()):
        best = min(image.scores[took == polyp].max(initial=0) for polyp in missed)
        caption = f"{len(missed)} missed; best matching score {best:.2f}"
        mistakes.append(_Mistake(sample, image, "Missed polyps", 1 - best, caption))
    if (false := shown & (took < 0)).any():
        kind = "False boxes beside polyps" if sample.lesions else "Alerts on polyp-free frames"
        best = image.scores[false].max()
        mistakes.append(_Mistake(sample, image, kind, best, f"score {best:.2f}"))
    return mistakes


def _galleries(results: Results, threshold: float, cache: Path) -> dict[str, list[dict[str, str]]]:
    mistakes = [
        mistake
        for sample, image in zip(results.samples, results.images, strict=True)
        for mistake in _mistakes(sample, image, threshold)
    ]
    mistakes.sort(key=lambda mistake: -mistake.severity)
    galleries = {}
    for kind in sorted({mistake.kind for mistake in mistakes}, reverse=True):
        of_kind = [mistake for mistake in mistakes if mistake.kind == kind]
        worst = of_kind[:PER_GALLERY]
        pictures = load_pictures([mistake.sample for mistake in worst], SIDE, cache)
        galleries[f"{kind}: the worst {len(worst)} of {len(of_kind)} images"] = [
            {
                "picture": annotated(picture, one.sample.view_xyxy, _boxes(one.image, threshold)),
                "name": one.sample.name,
                "caption": one.caption,
            }
            for one, picture in zip(worst, pictures, strict=True)
        ]
    return galleries


def _boxes(image: Scored, threshold: float) -> dict[tuple[int, int, int], np.ndarray]:
    return {GREEN: image.true_xyxy, RED: image.boxes_xyxy[image.scores >= threshold]}
