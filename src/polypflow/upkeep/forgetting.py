"""`polypflow data forget`: delete what we have made of a patient's data. Sources are not ours."""

import shutil
from collections.abc import Iterator
from datetime import timedelta

from polypflow.data.readers.reviews import Review
from polypflow.data.splits.gate import TrustedLabels
from polypflow.errors import InputError
from polypflow.evaluation.seen import has_seen_patient
from polypflow.procedure.jobs import Jobs
from polypflow.steps.run import Run
from polypflow.store.artifacts import Store, open_store
from polypflow.store.registry import Registry
from polypflow.tasks import TASKS
from polypflow.upkeep.holdings import holdings_of
from polypflow.workspace import REVIEWS, Workspace

_WITHOUT_PICTURES = ("train-", "export-", "search-")
_FOR_EVER = timedelta(days=36500)


def forget(workspace: Workspace, patient: str) -> dict[str, list[str]]:
    """Returns what was deleted; and, as `models`, those that learned from the patient, and stay."""
    if running := [run.id for run in Run.all(workspace) if run.is_running]:
        raise InputError(f"Run {running[0]} may be making new copies. Let it end, or stop it.")
    store, registry = open_store(workspace.artifacts), Registry(workspace)
    return {
        "runs": list(_forget_in_runs(workspace, patient)),
        "reviews": list(_forget_reviews(store, patient)),
        "procedures": list(_forget_procedures(store, patient)),
        "gate_labels": [t for t in TASKS if TrustedLabels(workspace, t).forget(patient)],
        "local_copies": list(_forget_unindexed(workspace)),
        "models": [
            f"{task}:{version}"
            for task in TASKS
            for version in sorted(set(registry.versions(task)) - registry.pruned(task))
            if has_seen_patient(registry.open(f"{task}:{version}"), patient, workspace)
        ],
    }


def _forget_in_runs(workspace: Workspace, patient: str) -> Iterator[str]:
    """Their manifests, shards, reports and logs go whole: the next run makes them again."""
    pseudonym = workspace.pseudonym(patient)
    for holdings in holdings_of(workspace):
        for run in holdings.runs():
            if "patients.json" in run.files and pseudonym in holdings.read(run.id, "patients"):
                holdings.delete_results(
                    name for name in run.results if not name.startswith(_WITHOUT_PICTURES)
                )
                for name in ("validation.html", "report.html", "cross-validation.html"):
                    if name != "report.html" or "tables.md" not in run.files:  # A study's has none.
                        holdings.delete_from_run(run.id, name)
                for name in ("error.json", "pipeline.log", "ray"):
                    holdings.delete_from_run(run.id, name)
                yield run.id


def _forget_reviews(store: Store, patient: str) -> Iterator[str]:
    for key in [key for key in store.list(REVIEWS) if key.endswith(".json")]:
        if Review.model_validate_json(store.read(key)).patient == patient:
            store.delete(folder := key.rpartition("/")[0])
            yield folder


def _forget_procedures(store: Store, patient: str) -> Iterator[str]:
    jobs = Jobs(store, _FOR_EVER)
    for job in filter(None, map(jobs.find, jobs.ids())):
        if job.patient == patient:
            jobs.delete(job.id)
            yield job.id


def _forget_unindexed(workspace: Workspace) -> Iterator[str]:
    """Nothing says whose pictures these hold, and all can be made again."""
    for report in sorted(workspace.reports.glob("*.html")):
        report.unlink()
        yield str(report)
    for folder in sorted(workspace.cache.glob("*")):
        if folder.name != "bundles":  # A server may be reading those, and they hold no pictures.
            for path in folder.glob("[0-9]*-*") if folder == workspace.scratch else [folder]:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
                yield str(path)
