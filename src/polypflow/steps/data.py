"""The steps that turn the user's files into what training reads."""

from collections import Counter
from pathlib import Path

from polypflow import progress
from polypflow.data.manifest import SPLITS, Sample, data_version, read_manifest, write_manifest
from polypflow.files import hash_file
from polypflow.steps.frame import Step
from polypflow.steps.reuse import build_once, result_folder
from polypflow.steps.run import Run
from polypflow.store.registry import Registry
from polypflow.tasks import part_of

MANIFEST_FILE = "manifest.parquet"
PHANTOM_NOTE = "The data is phantom: these figures prove the plumbing, not accuracy on patients."


def samples_of(run: Run, result: str) -> list[Sample]:
    return read_manifest(run.workspace.steps / result / MANIFEST_FILE)


def learned_version(samples: list[Sample]) -> str:
    """A change to test data alone trains nothing again."""
    return data_version(sample for sample in samples if sample.split != "test")


@Step
def validate(run: Run) -> str:
    """Always runs, since only looking tells whether a file has changed."""
    from polypflow.data.snapshot import take_snapshot
    from polypflow.reports.validation import write_validation_report

    run.starting_weights()  # Those that cannot be had stop the run at once.
    snapshot = take_snapshot(run.request.data, run.workspace)
    if not any(finding.action == "error" for finding in snapshot.findings):
        selection = part_of(run.request.task, "selection")
        snapshot = selection.labelled(snapshot, run.request.data, run.workspace)
    notes = [PHANTOM_NOTE] if run.request.phantom else []
    previewed, _ = snapshot.as_if_split(run.workspace)
    write_validation_report(previewed, run.folder / "validation.html", run.workspace.cache, notes)
    snapshot.raise_errors()
    kinds = Counter(finding.code for finding in snapshot.findings)
    found = ", ".join(f"{count} {code}" for code, count in kinds.items()) or "none"
    progress.say(f"Checked {len(snapshot.samples):,} samples. Warnings: {found}.")
    return _keep(run, "snapshot", snapshot.samples)


@Step
def split(run: Run, snapshot: str) -> str:
    """Always runs, since other runs add to the stored assignments that it must respect."""
    from polypflow.data.splits.assignment import assign_splits

    config = run.recipe.splits
    samples, findings = assign_splits(
        samples_of(run, snapshot), run.workspace, fractions=config.fractions, seed=config.seed
    )
    counts = Counter(sample.split for sample in samples)
    left_out = sum(finding.action == "left out" for finding in findings)
    progress.say(
        f"Split into {', '.join(f'{counts[name]:,} {name}' for name in SPLITS)}"
        + (f"; left out {left_out:,} that would leak." if left_out else ".")
    )
    return _keep(run, "splits", samples)


@Step
def sample_negatives(run: Run, splits: str) -> str:
    selection = part_of(run.request.task, "selection")

    def build(folder: Path) -> None:
        samples = selection.select(samples_of(run, splits), run.recipe, run.workspace)
        write_manifest(samples, folder / MANIFEST_FILE)

    registry = Registry(run.workspace)
    models = [
        registry.open(name).description.checksums for name in selection.models_used(run.recipe)
    ]
    return build_once(run, result_folder(run, "negatives", splits, models), build)


@Step
def augment(run: Run, selected: str) -> str:
    samples = samples_of(run, selected)

    def build(folder: Path) -> None:
        preparation = part_of(run.request.task, "preparation")
        preparation.prepare(samples, run.recipe, folder, run.workspace.cache)

    version = data_version(samples) if run.recipe.PREPARES_TEST_DATA else learned_version(samples)
    return build_once(run, result_folder(run, "augment", version), build)


def _keep(run: Run, kind: str, samples: list[Sample]) -> str:
    """Store a manifest under its own hash, so that equal ones lead to the same later steps."""
    draft = run.folder / f"{kind}.parquet"
    write_manifest(samples, draft)
    folder = run.workspace.steps / f"{kind}-{hash_file(draft)[:20]}"
    folder.mkdir(parents=True, exist_ok=True)
    draft.replace(folder / MANIFEST_FILE)
    return folder.name
