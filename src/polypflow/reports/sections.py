"""Tables with a heading, which any report can show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from polypflow.evaluation.outcome import METRIC_TITLES, title_of
from polypflow.evaluation.paired import LEVEL, Difference
from polypflow.evaluation.scores import Slice
from polypflow.reports.plots import Plot, intervals
from polypflow.store.bundles import Estimate

_MAX_COLUMNS = 6


@dataclass(frozen=True)
class Section:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str | Estimate]]
    text: str = ""
    plots: Sequence[Plot] = ()

    def plain_rows(self) -> list[list[str]]:
        return [
            [c if isinstance(c, str) else " ".join(written(c)) for c in row] for row in self.rows
        ]


def written(figure: Estimate) -> tuple[str, str]:
    """The figure, and its interval."""
    style = "+.3f" if isinstance(figure, Difference) else ".3f"
    return f"{figure.value:{style}}", f"({figure.low:{style}} to {figure.high:{style}})"


def figures_table(
    title: str,
    rows: Mapping[str, Mapping[str, Estimate]],
    text: str = "",
    its_plots: Sequence[Plot] = (),
    metrics: Sequence[str] = (),
) -> Section:
    """By default, of the headline figures."""
    present = [name for name in METRIC_TITLES if any(name in row for row in rows.values())]
    metrics = metrics or present[:_MAX_COLUMNS]
    cells = [[name, *(row.get(metric, "") for metric in metrics)] for name, row in rows.items()]
    return Section(title, ["", *map(title_of, metrics)], cells, text, its_plots)


def slice_sections(slices: Mapping[str, Mapping[str, Slice]]) -> list[Section]:
    return [
        figures_table(
            f"By {setting.replace('_', ' ')}",
            {f"{name} ({one.samples:,})": one.metrics for name, one in own.items()},
        )
        for setting, own in slices.items()
    ]


def difference_section(differences: Sequence[Difference]) -> Section:
    rows: list[list[str | Estimate]] = [
        [one.arm, one.against, title_of(one.metric), one, f"{one.p:.2g}", one.verdict]
        for one in differences
    ]
    pairs = {(one.arm, one.against) for one in differences}
    its_plots = [
        intervals(
            f"Differences in {title_of(metric)}",
            {f"{one.arm}\nless {one.against}": one for one in differences if one.metric == metric},
            mark_x=0,
        )
        for metric in dict.fromkeys(one.metric for one in differences)
        if len(pairs) > 1
    ]
    text = (
        "Both sides are resampled together, by patient or sequence. Each interval is 95% by "
        f"itself; p and the verdict are corrected by Holm's method for all {len(rows)} rows, at "
        f"{LEVEL:.0%}. No evidence of a difference is not evidence of none: see the interval."
    )
    header = ["", "Against", "Figure", "Difference", "p", "Verdict"]
    return Section("Differences", header, rows, text, its_plots)
