"""Judge a localizer on frames, its methods side by side, and write its report."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from polypflow.data.field_of_view import from_view
from polypflow.data.manifest import Sample
from polypflow.evaluation.outcome import Outcome, independence_notes
from polypflow.localization import maps
from polypflow.localization.clips import Rows, bags_of
from polypflow.localization.metrics import (
    Mark,
    frame_metrics,
    mean_metrics,
    presence_metrics,
    true_boxes,
)
from polypflow.localization.predictor import Located, Look, Method, Predictor
from polypflow.localization.scanning import scan
from polypflow.reports import plots
from polypflow.reports.gallery import GREEN, PER_GALLERY, RED, annotated
from polypflow.reports.pages import write_page
from polypflow.store.bundles import Bundle, Estimate

_CENTRE_BOX = np.pad(np.ones((50, 50), bool), 25)
_RESPONDS = "What it responds to where there is a polyp. Is it the polyp, or a tool or dye?"


def evaluate(
    bundle: Bundle, samples: Sequence[Sample], report: Path, cache: Path, notes: Sequence[str] = ()
) -> Outcome:
    predictor, thresholds = Predictor(bundle), bundle.description.thresholds
    methods = _methods(predictor)
    own = next(name for name, method in methods.items() if method == predictor.method)
    tally = _Tally(samples, methods, own, thresholds["mask"])
    for rows, look in scan(predictor, samples, "Testing"):
        tally.add(rows, look)

    by_method = {name: frame_metrics(samples, marks) for name, marks in tally.marks.items()}
    metrics = by_method[own] | tally.presence_metrics(thresholds["clip"])
    for name, figures in by_method.items():
        suffix = name.lower().replace(" ", "_")
        metrics |= {
            f"{key}_{suffix}": one for key, one in figures.items() if key.startswith("corloc")
        }
    counts = {
        "frames with boxes": sum(bool(sample.lesions) for sample in samples),
        "polyp-free frames": sum(sample.presence == "none" for sample in samples),
        "clips": len(tally.clips),
    }
    outcome = Outcome(metrics=metrics, counts=counts, notes=[*notes, *independence_notes(samples)])
    if "peak_on_polyp" not in metrics:
        outcome.notes.append(
            "Without boxes, where it points is unmeasured. See the report's pictures."
        )
    elif metrics["peak_on_polyp"].value < 0.5:
        outcome.notes.append(
            "It mostly points at something other than the polyp, perhaps a tool or dye that only "
            "positive videos show. See the report's pictures."
        )
    write_page(
        "localization.html",
        report,
        outcome=outcome,
        methods=by_method if counts["frames with boxes"] else {},
        own=own,
        plots=plots.training_curves(bundle),
        galleries=tally.galleries(),
    )
    return outcome


def _methods(predictor: Predictor) -> dict[str, Method]:
    methods = {"Map only": Method(False, False)}
    if predictor.method.refined:
        methods["One view"] = Method(False, True)
    if predictor.method.five_views:
        methods["Five views"] = predictor.method
    return methods


@dataclass
class _Tally:
    frames: Sequence[Sample]
    methods: dict[str, Method]
    own: str
    min_confidence: float
    marks: dict[str, list[Mark]] = field(default_factory=lambda: defaultdict(list))
    clips: list[tuple[Rows, float]] = field(default_factory=list)
    peaks_on_polyp: list[bool] = field(default_factory=list)
    cards: dict[str, dict[object, tuple[float, dict[str, str]]]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    def add(self, rows: Rows, look: Look) -> None:
        frames = [self.frames[row] for row in rows]
        self.clips.append((rows, look.probability))
        self.marks["Centre box"] += [Mark.of(f, Located(_CENTRE_BOX, f.view_xyxy)) for f in frames]
        for name, method in self.methods.items():
            self.marks[name] += map(Mark.of, frames, look.locate(method, self.min_confidence))
        for place, (frame, heat) in enumerate(zip(frames, look.maps(), strict=True)):
            x, y = from_view(maps.peak_of(heat), frame.view_xyxy, 1)
            self.peaks_on_polyp.append(
                any(a <= x <= c and b <= y <= d for a, b, c, d in true_boxes(frame))
            )
            self._consider(frame, self.marks[self.own][rows[place]], look, place, heat)

    def presence_metrics(self, threshold: float) -> dict[str, Estimate]:
        """A clip's own label is known only where it is polyp-free, has boxes, or is a whole bag."""
        frames, bags = self.frames, bags_of(self.frames)
        whole = {tuple(bag) for bag in bags}
        known = [
            (frames[rows[0]], score)
            for rows, score in self.clips
            if frames[rows[0]].presence == "none" or frames[rows[0]].lesions or tuple(rows) in whole
        ]
        metrics = presence_metrics(
            [f for f, _ in known], np.array([s for _, s in known]), threshold
        )
        if len(bags) < len(self.clips):
            scores = np.repeat(
                [score for _, score in self.clips], [len(rows) for rows, _ in self.clips]
            )
            by_bag = presence_metrics(
                [frames[b[0]] for b in bags], np.array([scores[b].max() for b in bags]), threshold
            )
            metrics |= {f"{name}_by_video": one for name, one in by_bag.items()}
        boxed = np.array([bool(frame.lesions) for frame in frames])
        return metrics | mean_metrics(
            frames, {"peak_on_polyp": (np.array(self.peaks_on_polyp), boxed)}
        )

    def galleries(self) -> dict[str, list[dict[str, str]]]:
        return {
            title: [card for _, card in sorted(cards.values(), key=lambda pair: -pair[0])]
            for title, cards in sorted(self.cards.items(), reverse=True)
        }

    def _consider(
        self, frame: Sample, mark: Mark, look: Look, place: int, heat: np.ndarray
    ) -> None:
        """Keep each gallery's most telling frames, one a video, drawing only those that get in."""
        confidence = float(look.confidences[place])
        ranks = {}
        if frame.presence == "polyp":
            ranks[_RESPONDS] = confidence
        elif mark.box_xyxy is not None:
            ranks["Masks on polyp-free frames"] = confidence
        if mark.iou <= 0.5:
            ranks["Polyps that it misplaces or misses"] = 1 - mark.iou
        for title, rank in ranks.items():
            cards = self.cards[title]
            rival = frame.group if frame.group in cards else None
            if rival is None and len(cards) >= PER_GALLERY:
                rival = min(cards, key=lambda group: cards[group][0])
            if rival is not None and cards[rival][0] >= rank:
                continue
            cards.pop(rival, None)
            boxes = {
                GREEN: true_boxes(frame),
                RED: np.reshape([] if mark.box_xyxy is None else mark.box_xyxy, (-1, 4)),
            }
            picture = annotated(
                look.pictures[place], frame.view_xyxy, boxes, maps.relative_heights(heat)
            )
            cards[frame.group] = (
                rank,
                {"picture": picture, "name": frame.name, "caption": f"confidence {confidence:.2f}"},
            )
