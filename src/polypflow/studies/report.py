"""A study's results as a page, and as CSV, Markdown and LaTeX tables."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from polypflow.data.tables import write_table
from polypflow.evaluation.outcome import title_of
from polypflow.evaluation.paired import Mean, differences
from polypflow.evaluation.scores import KEY_METRICS, Resampled
from polypflow.recipes import flatten
from polypflow.reports import plots
from polypflow.reports.pages import write_page
from polypflow.reports.sections import Section, difference_section, figures_table, written
from polypflow.studies.results import SCORE_NAMES, Trial
from polypflow.studies.study import Study

REPORT_FILE = "report.html"

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": "$<$", ">": "$>$", "[": "{[}", "]": "{]}"} | {one: f"\\{one}" for one in "&%$#_{}"}


def report_comparison(
    study: Study, trials: Sequence[Trial], notes: list[str], folder: Path
) -> dict[str, Any]:
    runs: dict[str, list[Resampled]] = defaultdict(list)
    for trial in trials:
        runs[trial.arm] += [trial.test] if trial.test else []
    arms = {name: own for name, own in runs.items() if own}
    measured = {metric for own in arms.values() for run in own for metric in run.values}
    metrics = [name for name in study.metrics or KEY_METRICS[study.task] if name in measured]
    if absent := [name for name in study.metrics if name not in measured]:
        notes.append(
            f"Not measured: {', '.join(absent)}. There are: {', '.join(sorted(measured))}."
        )
    means = {
        name: {m: Mean.of(m, own).estimate(0) for m in metrics if all(m in r.values for r in own)}
        for name, own in arms.items()
    }
    pairs = [pair for pair in study.pairs() if set(pair) <= set(arms)]
    found = differences(arms, pairs, metrics, needs_seeds=True)

    budget = (
        f"{study.budget.steps} steps" if study.budget.steps else f"{study.budget.epochs} epochs"
    )
    text = (
        f"Means over {study.seeds} seeds of {budget} each, on one test set. The 95% intervals "
        "cover both the choice of test patients and the seed."
    )
    by_arm = [
        plots.intervals(title_of(m), {name: own[m] for name, own in means.items() if m in own})
        for m in metrics
    ]
    sections = [figures_table("Arms", means, text, by_arm, metrics), difference_section(found)]
    files = _write(study, trials, sections, notes, folder)
    write_table(
        folder / "arms.csv",
        ["arm", "seeds", "metric", "value", "low", "high"],
        [
            [name, len(arms[name]), metric, one.value, one.low, one.high]
            for name, own in means.items()
            for metric, one in own.items()
        ],
    )
    columns = ["arm", "against", "metric", "value", "low", "high", "p", "verdict"]
    write_table(
        folder / "differences.csv", columns, [[getattr(d, c) for c in columns] for d in found]
    )
    return files | {
        "arms": {
            name: {m: one.model_dump() for m, one in own.items()} for name, own in means.items()
        },
        "differences": [one.model_dump() for one in found],
    }


def report_search(
    study: Study, trials: Sequence[Trial], winner: Trial, notes: list[str], folder: Path
) -> dict[str, Any]:
    name = SCORE_NAMES[study.task]
    share = sum(trial.images for trial in trials) / winner.images
    notes += [
        f"The best of {len(trials)} trials is {winner.arm}, with validation {title_of(name)} "
        f"{winner.validation(study.task):.3f}. Together they cost {share:.1f} whole trainings.",
        "It was chosen on validation data, so that figure flatters it. No test data was used.",
    ]
    curves = {
        f"Trial {number}": tuple(np.array([(e["images"], e[name]) for e in trial.history]).T)
        for number, trial in enumerate(trials, start=1)
        if trial.history
    }
    plot = plots.shares(f"Validation {title_of(name)}", "Images trained on", curves, marker=".")
    best = Section(
        "The winner",
        ["Key", "Value"],
        [[k, str(v)] for k, v in winner.changes.items()],
        plots=[plot],
    )
    return _write(study, trials, [best], notes, folder) | {
        "winner": winner.changes,
        "differences": [],
    }


def _write(
    study: Study, trials: Sequence[Trial], sections: list[Section], notes: list[str], folder: Path
) -> dict[str, Any]:
    rows = [
        {
            **trial.model_dump(include={"arm", "seed", "status", "error"}),
            "validation": trial.validation(study.task) if trial.history else None,
            "images": trial.images,
            "seconds": round(trial.seconds),
        }
        for trial in trials
    ]
    if failed := sum(trial.status == "failed" for trial in trials):
        notes.append(f"{failed} of {len(trials)} trials failed. Running it again tries only those.")
    figures = list(dict.fromkeys(name for t in trials if t.test for name in t.test.values))
    write_table(
        folder / "trials.csv",
        [*rows[0], *figures],
        [
            [
                *row.values(),
                *(trial.test.values.get(name) if trial.test else None for name in figures),
            ]
            for row, trial in zip(rows, trials, strict=True)
        ],
    )
    every = Section(
        "Trials",
        [key.capitalize() for key in rows[0]],
        [[*map(_cell, row.values())] for row in rows],
    )
    tables = [*sections, every] if study.search else sections
    (folder / "tables.md").write_text("\n".join(map(_markdown, tables)), encoding="utf-8")
    (folder / "tables.tex").write_text("\n".join(map(_latex, tables)), encoding="utf-8")
    values = {"sections": [*sections, every], "notes": notes, "written": written}
    report = write_page(
        "study.html", folder / REPORT_FILE, study=study, base=flatten(study.base), **values
    )
    return {"trials": rows, "notes": notes, "report": str(report)}


def _cell(value: object) -> str:
    return f"{value:.3f}" if isinstance(value, float) else "" if value is None else str(value)


def _markdown(section: Section) -> str:
    def line(cells: Sequence[str]) -> str:
        escaped = (re.sub(r"([\\|*_<>`\[\]])", r"\\\1", " ".join(cell.split())) for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    lines = map(line, [section.header, ["---"] * len(section.header), *section.plain_rows()])
    return f"## {section.title}\n\n{''.join(lines)}\n{section.text}\n"


def _latex(section: Section) -> str:
    def escaped(text: str) -> str:
        return " ".join(text.split()).translate(str.maketrans(_LATEX))

    header, *rows = (
        " & ".join(map(escaped, cells)) + r" \\"
        for cells in [section.header, *section.plain_rows()]
    )
    lines = [
        r"\begin{table}  % needs \usepackage{booktabs}",
        rf"\caption{{{escaped(f'{section.title}. {section.text}')}}}",
        rf"\begin{{tabular}}{{{'l' * len(section.header)}}}",
        *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
        *(r"\end{tabular}", r"\end{table}", ""),
    ]
    return "\n".join(lines)
