"""A model's figures, for a person."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from polypflow.evaluation.outcome import Outcome


def outcome_lines(outcome: "Outcome") -> Iterator[str]:
    counts = ", ".join(f"{count:,} {name}" for name, count in outcome.counts.items())
    yield f"Tested on {counts} (95% intervals):"
    for title, figure in outcome.headlines().items():
        yield f"  {title:<28} {figure.value:.3f}  ({figure.low:.3f} to {figure.high:.3f})"
    yield from outcome.notes


def comparison_lines(outcomes: dict[str, "Outcome"]) -> Iterator[str]:
    for name, outcome in outcomes.items():
        figures = list(outcome.headlines().items())[:3]
        yield f"  {name:<20} " + ", ".join(f"{title} {one.value:.3f}" for title, one in figures)
