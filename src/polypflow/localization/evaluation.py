"""Judge a localizer on frames, its methods side by side, and write its report."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from polypflow.data.field_of_view import from_view
from polypflow.data.manifest import Sample
from polypflow.evaluation.boxes import true_boxes
from polypflow.evaluation.degradation import Alter, unaltered
from polypflow.evaluation.intervals import ratio
from polypflow.evaluation.outcome import Outcome, independence_notes
from polypflow.evaluation.scores import Scores
from polypflow.localization.gallery import Gallery
from polypflow.localization.maps import peak_of
from polypflow.localization.metrics import (
    Mark,
    frame_metrics,
    mean_metrics,
    presence_metrics,
    scores_of,
)
from polypflow.localization.predictor import MAP_ONLY, Located, Method, Predictor
from polypflow.localization.scanning import scan
from polypflow.reports import plots
from polypflow.reports.evaluation import Evaluated
from polypflow.store.bundles import Bundle, Estimate

_SUSPICIOUS_GAP = 0.25
_CENTRE_BOX = np.pad(np.ones((50, 50), bool), 25)


def score(
    predictor: Predictor, samples: Sequence[Sample], cache: Path, alter: Alter = unaltered
) -> Scores:
    thresholds, clips = predictor.bundle.description.thresholds, []
    marks: list[Mark] = []
    for rows, look in scan(predictor, samples, "Testing", alter):
        clips.append((rows, look.probability))
        located = look.locate(predictor.method, thresholds["mask"])
        marks += map(Mark.of, (samples[row] for row in rows), located, strict=True)
    return scores_of(samples, marks, clips, thresholds)


def evaluate(
    bundle: Bundle, samples: Sequence[Sample], cache: Path, notes: Sequence[str] = ()
) -> Evaluated:
    predictor, thresholds = Predictor(bundle, many=True), bundle.description.thresholds
    methods, gallery = _methods(predictor), Gallery()
    own = next(name for name, method in methods.items() if method == predictor.method)
    marks: dict[str, list[Mark]] = defaultdict(list)
    clips, on_polyp = [], []
    for rows, look in scan(predictor, samples, "Testing"):
        frames = [samples[row] for row in rows]
        clips.append((rows, look.probability))
        marks["Centre box"] += [Mark.of(one, Located(_CENTRE_BOX, one.view_xyxy)) for one in frames]
        for name, method in methods.items():
            marks[name] += map(
                Mark.of, frames, look.locate(method, thresholds["mask"]), strict=True
            )
        for place, (row, heat) in enumerate(zip(rows, look.maps(), strict=True)):
            on_polyp.append(_peaks_on_polyp(samples[row], heat))
            gallery.consider(
                samples[row], marks[own][row], look.pictures[place], look.confidences[place], heat
            )

    by_method = {name: frame_metrics(samples, its_marks) for name, its_marks in marks.items()}
    boxed = np.array([bool(sample.lesions) for sample in samples])
    metrics = by_method[own] | _suffixed(by_method) | presence_metrics(samples, clips, thresholds)
    metrics |= mean_metrics(samples, {"peak_on_polyp": (np.array(on_polyp), boxed)})
    counts = {
        "frames with boxes": int(boxed.sum()),
        "polyp-free frames": sum(sample.presence == "none" for sample in samples),
        "clips": len(clips),
    }
    all_notes = [*notes, *independence_notes(samples), *_pointing_notes(metrics)]
    all_notes += tool_notes(samples, [mark.box_xyxy is not None for mark in marks[own]])
    outcome = Outcome(metrics=metrics, counts=counts, notes=all_notes)
    parts = {
        "methods": by_method if boxed.any() else {},
        "own": own,
        "plots": plots.training_curves(bundle),
        "galleries": gallery.cards(),
    }
    scores = scores_of(samples, marks[own], clips, thresholds)
    return Evaluated(outcome, scores, "localization.html", parts)


def _methods(predictor: Predictor) -> dict[str, Method]:
    methods = {"Map only": MAP_ONLY}
    if predictor.method.refined:
        methods["One view"] = Method(five_views=False, refined=True)
    if predictor.method.five_views:
        methods["Five views"] = predictor.method
    return methods


def _peaks_on_polyp(frame: Sample, heat: np.ndarray) -> bool:
    peak, boxes = from_view(peak_of(heat), frame.view_xyxy, 1), true_boxes(frame)
    return bool(((boxes[:, :2] <= peak) & (peak <= boxes[:, 2:])).all(axis=1).any())


def _suffixed(by_method: dict[str, dict[str, Estimate]]) -> dict[str, Estimate]:
    """As in `corloc50_map_only`."""
    return {
        f"{name}_{method.lower().replace(' ', '_')}": estimate
        for method, figures in by_method.items()
        for name, estimate in figures.items()
        if name.startswith("corloc")
    }


def _pointing_notes(metrics: dict[str, Estimate]) -> list[str]:
    if "peak_on_polyp" not in metrics:
        return ["Without boxes, where it points is unmeasured. See the report's pictures."]
    if metrics["peak_on_polyp"].value < 0.5:
        return [
            "It mostly points at something other than the polyp, perhaps a tool or dye that only "
            "positive videos show. See the report's pictures."
        ]
    return []


def tool_notes(frames: Sequence[Sample], has_mask: Sequence[bool]) -> list[str]:
    """Polyp-free frames should look the same to it, whether or not their video has a polyp."""
    positive = {frame.group for frame in frames if frame.presence == "polyp"}
    marked: dict[bool, list[bool]] = {True: [], False: []}
    for frame, is_marked in zip(frames, has_mask, strict=True):
        if frame.presence == "none":
            marked[frame.group in positive].append(is_marked)
    within, elsewhere = (ratio(sum(flags), len(flags)) for flags in marked.values())
    if within - elsewhere >= _SUSPICIOUS_GAP:
        return [
            f"It marks {within:.0%} of the polyp-free frames in videos with a polyp, but "
            f"{elsewhere:.0%} in others. It has likely learned a tool or dye too: see the pictures."
        ]
    return []
