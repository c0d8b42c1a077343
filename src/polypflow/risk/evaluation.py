"""Judge a risk model on samples, and write its report."""

from collections.abc import Sequence
from pathlib import Path

from polypflow.data.manifest import Sample
from polypflow.errors import InputError
from polypflow.evaluation.degradation import Alter, unaltered
from polypflow.evaluation.scores import Scores
from polypflow.reports import plots
from polypflow.reports.evaluation import Evaluated
from polypflow.risk import report as parts
from polypflow.risk.captures import captures_of
from polypflow.risk.metrics import Answers, Judged, breakdown
from polypflow.risk.predictor import Predictor
from polypflow.risk.selection import as_whole_view, shows_whole_view
from polypflow.store.bundles import Bundle


def score(
    predictor: Predictor, samples: Sequence[Sample], cache: Path, alter: Alter = unaltered
) -> Scores:
    return _scores(_judged(predictor, samples, cache, alter))


def evaluate(
    bundle: Bundle, samples: Sequence[Sample], cache: Path, notes: Sequence[str] = ()
) -> Evaluated:
    predictor = Predictor(bundle, many=True)
    judged = _judged(predictor, samples, cache, unaltered)
    slices = breakdown(judged, predictor.recipe.decision.scope)
    levels = {title: answers for title, answers in slices.items() if title.startswith("By")}
    page = {
        "title": "Risk report",
        "tables": {"Figures": slices},
        "matrices": levels,
        "seconds": {},
        "plots": [
            *parts.curves(levels, "each level")[:1],
            *parts.curves({"This model": slices["By capture"]}, "")[1:],
            *plots.training_curves(bundle),
        ],
        "galleries": parts.galleries(judged, cache),
    }
    return Evaluated(parts.outcome_of(judged, slices, notes), _scores(judged), "risk.html", page)


def _judged(
    predictor: Predictor, samples: Sequence[Sample], cache: Path, alter: Alter
) -> list[Judged]:
    if predictor.judges_whole_views:
        samples = [*map(as_whole_view, samples)]
    elif unboxed := sum(map(shows_whole_view, samples)):
        raise InputError(
            f"{predictor.bundle.name} judges boxes, and {unboxed:,} captures have none. Add boxes "
            "or masks, or train with --set captures.find_with=detection."
        )
    captures, judge = captures_of(samples), predictor.judge
    calls = judge.calls(predictor.measure(captures, cache, "Testing", alter))
    return [Judged(*pair, judge.cutoff) for pair in zip(captures, calls, strict=True)]


def _scores(judged: Sequence[Judged]) -> Scores:
    by_capture = Answers.on([[one] for one in judged], "lesion")
    return Scores([one.capture.sample for one in judged], by_capture.measure)
