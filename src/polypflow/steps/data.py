"""The steps that turn the user's files into what training reads."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from polypflow import progress
from polypflow.data.manifest import SPLITS, Sample, data_version, read_manifest, write_manifest
from polypflow.data.sources.downloads import without_secrets
from polypflow.data.sources.fetching import fetch
from polypflow.files import hash_file
from polypflow.steps.frame import Step, heavy
from polypflow.steps.reuse import build_once, publish, result, result_folder
from polypflow.steps.run import Run
from polypflow.store.registry import Registry
from polypflow.tasks import part_of

MANIFEST_FILE = "manifest.parquet"
GATE_FILE = "gate.parquet"
PHANTOM_NOTE = "The data is phantom: these figures prove the plumbing, not accuracy on patients."


def samples_of(run: Run, name: str, file: str = MANIFEST_FILE) -> list[Sample]:
    return read_manifest(result(run, name) / file)


def with_files(run: Run, samples: list[Sample]) -> list[Sample]:
    """On a cluster, the machine that listed them is not this one, which fetches its own copies."""
    if not run.is_shared:
        return samples
    places = {without_secrets(place): place for place in (*run.data.data, *run.data.negatives)}
    roots = {one: fetch(places[one], run.workspace.cache) for one in {s.source for s in samples}}
    folders = {source: root if root.is_dir() else root.parent for source, root in roots.items()}
    return [replace(one, file=str(folders[one.source] / one.name)) for one in samples]


def learned_version(samples: list[Sample]) -> str:
    """A change to test data alone trains nothing again."""
    return data_version(sample for sample in samples if sample.split != "test")


@heavy
def validate(run: Run) -> str:
    """Always runs, since only looking tells whether a file has changed."""
    from polypflow.data.snapshot import take_snapshot
    from polypflow.reports.validation import write_validation_report

    if not run.request.study:  # Its arms may each have their own.
        run.starting_weights()  # Those that cannot be had stop the run at once.
    snapshot = take_snapshot(run.data, run.workspace)
    if not any(finding.action == "error" for finding in snapshot.findings):
        selection = part_of(run.request.task, "selection")
        snapshot = selection.labelled(snapshot, run.data, run.workspace)
    patients = {sample.patient for sample in snapshot.readable if sample.patient}
    run.write("patients", dict.fromkeys(map(run.workspace.pseudonym, patients)))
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
    from polypflow.data.splits.gate import with_gate_split

    config = run.recipe.splits
    samples, findings = assign_splits(
        samples_of(run, snapshot), run.workspace, fractions=config.fractions, seed=config.seed
    )
    samples = with_gate_split(samples, run.workspace, run.recipe.gate.share)
    counts = Counter(sample.split for sample in samples)
    left_out = sum(finding.action == "left out" for finding in findings)
    progress.say(
        f"Split into {', '.join(f'{counts[name]:,} {name}' for name in (*SPLITS, 'gate'))}"
        + (f"; left out {left_out:,} that would leak." if left_out else ".")
    )
    return _keep(run, "splits", samples)


@heavy
def sample_negatives(run: Run, splits: str) -> str:
    selection = part_of(run.request.task, "selection")

    def build(folder: Path) -> None:
        samples = with_files(run, samples_of(run, splits))
        others = [sample for sample in samples if sample.split != "gate"]
        write_manifest(selection.select(others, run.recipe, run.workspace), folder / MANIFEST_FILE)
        write_manifest([one for one in samples if one.split == "gate"], folder / GATE_FILE)

    registry = Registry(run.workspace)
    models = [
        registry.open(name).description.checksums for name in selection.models_used(run.recipe)
    ]
    return build_once(run, result_folder(run, "negatives", splits, models), build)


@heavy
def augment(run: Run, selected: str) -> str:
    samples = samples_of(run, selected)

    def build(folder: Path) -> None:
        preparation = part_of(run.request.task, "preparation")
        preparation.prepare(with_files(run, samples), run.recipe, folder, run.workspace.cache)

    version = data_version(samples) if run.recipe.PREPARES_TEST_DATA else learned_version(samples)
    return build_once(run, result_folder(run, "augment", version), build)


def _keep(run: Run, kind: str, samples: list[Sample]) -> str:
    """Store a manifest under its own hash, so that equal ones lead to the same later steps."""
    draft = run.folder / f"{kind}.parquet"
    write_manifest(samples, draft)
    folder = run.workspace.steps / f"{kind}-{hash_file(draft)[:20]}"
    folder.mkdir(parents=True, exist_ok=True)
    draft.replace(folder / MANIFEST_FILE)
    run.note_use(folder.name)
    publish(run, folder)
    return folder.name
