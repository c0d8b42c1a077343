"""A model's figures, for a person."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from polypflow.cli.options import command_line

if TYPE_CHECKING:
    from polypflow.evaluation.outcome import Outcome


def outcome_lines(outcome: Outcome) -> Iterator[str]:
    counts = ", ".join(f"{count:,} {name}" for name, count in outcome.counts.items())
    yield f"Tested on {counts} (95% intervals):"
    for title, figure in outcome.headlines().items():
        yield f"  {title:<28} {figure.value:.3f}  ({figure.low:.3f} to {figure.high:.3f})"
    yield from outcome.notes


def comparison_lines(outcomes: dict[str, Outcome]) -> Iterator[str]:
    for name, outcome in outcomes.items():
        figures = list(outcome.headlines().items())[:3]
        yield f"  {name:<20} " + ", ".join(f"{title} {one.value:.3f}" for title, one in figures)


def difference_lines(differences: list[dict[str, Any]]) -> Iterator[str]:
    from polypflow.evaluation.outcome import title_of

    for one in differences:
        figure = f"{one['value']:+.3f}  ({one['low']:+.3f} to {one['high']:+.3f})"
        yield f"  {title_of(one['metric']):<28} {figure}  {one['verdict']}"


def study_lines(summary: dict[str, Any], root: Path) -> Iterator[str]:
    if "report" not in summary:
        yield summary["plan"]
        return
    for (arm, against), own in groupby(summary["differences"], lambda d: (d["arm"], d["against"])):
        yield f"{arm}, against {against}:"
        yield from difference_lines(list(own))
    yield from summary["notes"]
    yield f"Report: {summary['report']}"
    if recipe := summary.get("recipe"):
        words = "train", summary["task"], "--recipe", recipe, "--data", "DATA"
        yield f"Next: {command_line(root, *words)}"
