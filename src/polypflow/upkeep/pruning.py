"""`polypflow runs prune`: delete what is older than a retention period, and no longer needed."""

import shutil
from datetime import UTC, datetime, timedelta

from polypflow.steps.run import Run
from polypflow.store.registry import Registry
from polypflow.tasks import TASKS
from polypflow.upkeep.holdings import holdings_of
from polypflow.workspace import Workspace


def prune(workspace: Workspace, keep: timedelta, *, dry_run: bool) -> dict[str, list[str]]:
    """Returns what was, or would be, deleted."""
    oldest = datetime.now(UTC) - keep
    running = {run.id for run in Run.all(workspace) if run.is_running}
    pruned: dict[str, list[str]] = {"runs": [], "results": [], "models": [], "reports": []}
    for holdings in holdings_of(workspace):
        runs = holdings.runs()
        old = [run for run in runs if run.created < oldest and run.id not in running]
        needed = {name for run in runs if run not in old for name in run.results}
        results = sorted({name for run in old for name in run.results} - needed)
        pruned["runs"] += [run.id for run in old]
        pruned["results"] += results
        if not dry_run:
            holdings.delete_results(results)  # First, while a run still says that they are there.
            for run in old:
                holdings.delete_from_run(run.id)

    registry = Registry(workspace)
    for task in TASKS:
        spared = {*registry.contenders(task), *registry.pruned(task)}
        for version, registration in registry.registrations(task).items():
            if registration.at < oldest and version not in spared:
                pruned["models"].append(f"{task}:{version}")
                if not dry_run:
                    registry.prune(task, version)

    for report in sorted(workspace.reports.glob("*")):
        if report.stat().st_mtime < oldest.timestamp():
            pruned["reports"].append(report.name)
            if not dry_run:
                shutil.rmtree(report) if report.is_dir() else report.unlink()
    return pruned
