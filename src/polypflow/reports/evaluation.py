"""What a task's `evaluate` returns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from polypflow.evaluation.outcome import Outcome
from polypflow.evaluation.scores import Scores
from polypflow.reports.pages import write_page
from polypflow.reports.sections import Section, written


class Evaluated(NamedTuple):
    outcome: Outcome
    scores: Scores
    template: str
    parts: dict[str, Any]
    """What its template shows, besides the outcome."""

    def write(self, report: Path, sections: Sequence[Section] = ()) -> None:
        shared = {"outcome": self.outcome, "sections": sections, "written": written}
        write_page(self.template, report, **shared, **self.parts)
