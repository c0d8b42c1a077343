"""Line plots as SVG data addresses."""

import io
import json
from collections.abc import Mapping
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from polypflow.evaluation.outcome import METRIC_TITLES
from polypflow.reports.pages import data_address
from polypflow.store.bundles import HISTORY_FILE, Bundle, Estimate

_MAX_LEGEND_LINES = 10


class Plot(NamedTuple):
    title: str
    address: str


def shares(
    title: str,
    x_label: str,
    lines: Mapping[str, tuple[ArrayLike, ArrayLike]],
    mark_x: float | None = None,
    marker: str = "",
) -> Plot:
    """Lines whose values lie between 0 and 1."""
    axes = _axes(title, x_label)
    for name, (x, y) in lines.items():
        axes.plot(x, y, label=name, marker=marker)
    if mark_x is not None:
        axes.axvline(mark_x, color="0.3", linestyle=":", label="In use")
    axes.set_ylim(-0.02, 1.02)
    if len(lines) <= _MAX_LEGEND_LINES:
        axes.legend(fontsize=8)
    return _finished(axes)


def intervals(title: str, rows: Mapping[str, Estimate], mark_x: float | None = None) -> Plot:
    """A dot and its interval for each name, the first at the top."""
    figure = Figure(figsize=(5.2, 1 + 0.3 * len(rows)), layout="constrained")
    axes = figure.add_subplot()
    figure.suptitle(title)
    for place, one in enumerate(rows.values()):
        axes.plot([one.low, one.high], [place, place], color="C0")
        axes.plot(one.value, place, "o", color="C0")
    if mark_x is not None:
        axes.axvline(mark_x, color="0.3", linestyle=":")
    axes.set_yticks(range(len(rows)), list(rows), fontsize=8, parse_math=False)
    axes.locator_params(axis="x", nbins=5)
    axes.set_ylim(len(rows) - 0.5, -0.5)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return _finished(axes)._replace(title=title)


def training_curves(bundle: Bundle) -> list[Plot]:
    history = json.loads((bundle.folder / HISTORY_FILE).read_bytes())
    if len(history) < 2:
        return []
    columns = {name: [entry[name] for entry in history] for name in history[0]}
    scores = {
        title: (columns["epoch"], columns[name])
        for name, title in METRIC_TITLES.items()
        if name in columns
    }
    loss = _axes("Training loss", "Epoch")
    loss.plot(columns["epoch"], columns["loss"], marker=".")
    validation = shares("Validation during training", "Epoch", scores, marker=".")
    return [validation, _finished(loss)]


def _axes(title: str, x_label: str) -> Axes:
    figure = Figure(figsize=(5.2, 3.2))
    figure.subplots_adjust(left=0.1, right=0.97, bottom=0.15, top=0.9)
    axes = figure.add_subplot(title=title, xlabel=x_label)
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _finished(axes: Axes) -> Plot:
    svg = io.BytesIO()
    axes.figure.figure.savefig(svg, format="svg", metadata={"Date": None, "Creator": None})
    return Plot(axes.get_title(), data_address(svg.getvalue(), "image/svg+xml"))
