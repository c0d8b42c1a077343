"""Judge a risk model on samples, and write its report."""

from collections.abc import Sequence
from pathlib import Path

from polypflow.data.manifest import Sample
from polypflow.errors import InputError
from polypflow.evaluation.outcome import Outcome
from polypflow.reports import plots
from polypflow.reports.pages import write_page
from polypflow.risk import report as parts
from polypflow.risk.captures import captures_of
from polypflow.risk.metrics import Judged, breakdown
from polypflow.risk.predictor import Predictor
from polypflow.risk.selection import as_whole_view, shows_whole_view
from polypflow.store.bundles import Bundle


def evaluate(
    bundle: Bundle, samples: Sequence[Sample], report: Path, cache: Path, notes: Sequence[str] = ()
) -> Outcome:
    predictor = Predictor(bundle, many=True)
    if predictor.judges_whole_views:
        samples = [*map(as_whole_view, samples)]
    elif unboxed := sum(map(shows_whole_view, samples)):
        raise InputError(
            f"{bundle.name} judges boxes, and {unboxed:,} captures have none. Add boxes or masks, "
            "or train with --set captures.find_with=detection."
        )
    captures, judge = captures_of(samples), predictor.judge
    calls = judge.calls(predictor.measure(captures, cache, "Testing"))
    judged = [Judged(*pair, judge.cutoff) for pair in zip(captures, calls, strict=True)]
    slices = breakdown(judged, predictor.recipe.decision.scope)
    outcome = parts.outcome_of(judged, slices, notes)
    levels = {title: answers for title, answers in slices.items() if title.startswith("By")}
    write_page(
        "risk.html",
        report,
        title="Risk report",
        outcome=outcome,
        tables={"Figures": slices},
        matrices=levels,
        seconds={},
        plots=[
            *parts.curves(levels, "each level")[:1],
            *parts.curves({"This model": slices["By capture"]}, "")[1:],
            *plots.training_curves(bundle),
        ],
        galleries=parts.galleries(judged, cache),
    )
    return outcome
