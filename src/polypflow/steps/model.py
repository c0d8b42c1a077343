"""The steps from prepared data to a registered model."""

import json
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import polypflow
from polypflow import progress
from polypflow.compute.resources import WorkerPlan
from polypflow.data.manifest import data_version
from polypflow.evaluation.drift import picture_reference
from polypflow.evaluation.outcome import Outcome
from polypflow.evaluation.seen import record_seen
from polypflow.steps.data import GATE_FILE, PHANTOM_NOTE, learned_version, samples_of, with_files
from polypflow.steps.frame import Step, heavy, on_head
from polypflow.steps.reuse import build_once, code_version, result, result_folder
from polypflow.steps.run import SHARED, Run
from polypflow.store.artifacts import FolderStore
from polypflow.store.bundles import HISTORY_FILE, WEIGHTS_FILE, open_bundle, seal_bundle
from polypflow.store.registry import Registry
from polypflow.tasks import part_of
from polypflow.workspace import Workspace

_REPORT_FILE = "report.html"
_OUTCOME_FILE = "outcome.json"


@on_head
def train(run: Run, prepared: str, plan: WorkerPlan | None = None) -> str:
    """With a `plan` it is one trial of many, and shows no progress of its own."""
    target = result_folder(run, "train", prepared)
    key = f"steps/checkpoints/{target.name}"
    store = run.store if run.is_shared else FolderStore(run.workspace.root)
    key = f"{SHARED}/{key}" if run.is_shared else key

    def build(folder: Path) -> None:
        from polypflow.training import launch

        progress.say("Starting the training workers.")
        listener, checkpoints = progress.ignore if plan else run.listener, f"{store.address}/{key}"
        make_job = job_maker(run, prepared)
        launch.train(make_job, run.recipe.training, checkpoints, folder, listener, plan)

    build_once(run, target, build)
    store.delete(key)
    return target.name


def job_maker(run: Run, prepared: str) -> Callable[[], Any]:
    return partial(_make_job, run, prepared)


def _make_job(run: Run, prepared: str) -> Any:
    """On a worker, which on a cluster has a workspace of its own."""
    run = Run.open(Workspace.of_process(), run.id) if run.is_shared else run
    task = part_of(run.request.task, "task")
    return task.Task(run.recipe, result(run, prepared), run.starting_weights())


@heavy
def export(run: Run, selected: str, prepared: str, trained: str) -> str:
    samples, at_gate = samples_of(run, selected), samples_of(run, selected, GATE_FILE)
    learned = learned_version(samples)

    def build(folder: Path) -> None:
        from polypflow.runtime.export import Trained

        progress.say("Exporting the model.")
        source, local = result(run, trained), with_files(run, samples)
        given = Trained(source / WEIGHTS_FILE, local, result(run, prepared), run.workspace.cache)
        description = part_of(run.request.task, "export").export(run.recipe, given, folder)
        shutil.copyfile(source / HISTORY_FILE, folder / HISTORY_FILE)
        record_seen([*samples, *at_gate], run.workspace, folder)
        description.reference |= picture_reference(local, run.workspace.cache)
        if run.request.phantom:
            description.notes.insert(0, PHANTOM_NOTE)
        description.lineage = {
            "polypflow": polypflow.__version__,
            "code": code_version(),
            "training_data": learned,
        }
        seal_bundle(folder, description)

    inputs = trained, learned, [sample.content_hash for sample in at_gate], run.request.phantom
    return build_once(run, result_folder(run, "export", *inputs), build)


@heavy
def evaluate(run: Run, selected: str, exported: str) -> str:
    """Its result holds the report, and the finished bundle with its figures."""
    samples = samples_of(run, selected)
    test = [sample for sample in samples if sample.split == "test"]
    tested = data_version(test)

    def build(folder: Path) -> None:
        from polypflow.reports.card import write_card
        from polypflow.reports.sections import slice_sections

        bundle = open_bundle(result(run, exported))
        description = bundle.description
        evaluated = part_of(run.request.task, "evaluation").evaluate(
            bundle, with_files(run, test), run.workspace.cache, description.notes
        )
        evaluated.write(folder / _REPORT_FILE, slice_sections(evaluated.scores.by_setting()))
        outcome = evaluated.outcome
        (folder / _OUTCOME_FILE).write_text(outcome.model_dump_json())
        description.metrics = outcome.metrics
        description.test_notes = outcome.notes[len(description.notes) :]
        description.lineage["test_data"] = tested
        finished = shutil.copytree(bundle.folder, folder / "bundle")
        write_card(finished, description, samples, run.workspace)
        seal_bundle(finished, description)

    return build_once(run, result_folder(run, "evaluate", exported, tested), build)


@heavy
def compare(run: Run, prepared: str) -> str:
    """Cross-validation, where the recipe asks for it. Its models are measured, then dropped."""
    if not run.recipe.cross_validates:
        return ""

    def build(folder: Path) -> None:
        outcomes = part_of(run.request.task, "comparison").compare(
            run.recipe,
            result(run, prepared),
            folder / _REPORT_FILE,
            run.workspace.cache,
            [PHANTOM_NOTE] if run.request.phantom else [],
        )
        arms = {name: outcome.model_dump() for name, outcome in outcomes.items()}
        (folder / _OUTCOME_FILE).write_text(json.dumps(arms))

    return build_once(run, result_folder(run, "compare", prepared, run.request.phantom), build)


@Step
def register(run: Run, evaluated: str, compared: str) -> str:
    """Always runs. Whether the model becomes champion is for the gate to say."""
    from polypflow.store.tracking import log_run

    progress.say("Registering the model.")
    task, folder = run.request.task, result(run, evaluated)
    description = open_bundle(folder / "bundle").description
    tracked = log_run(
        run.workspace,
        task=task,
        name=run.id,
        parameters=description.recipe,
        history=json.loads((folder / "bundle" / HISTORY_FILE).read_bytes()),
        metrics={name: estimate.value for name, estimate in description.metrics.items()},
        tags=description.lineage,
    )
    bundle = Registry(run.workspace).register(folder / "bundle", tracked)
    summary = {
        "model": bundle.name,
        "thresholds": description.thresholds,
        **Outcome.model_validate_json((folder / _OUTCOME_FILE).read_bytes()).model_dump(),
        "report": run.address_of(shutil.copy(folder / _REPORT_FILE, run.folder)),
        "validation_report": run.address_of(run.folder / "validation.html"),
        "bundle": str(bundle.folder),
    }
    if compared:
        source = result(run, compared)
        summary["cross_validation"] = {
            "arms": json.loads((source / _OUTCOME_FILE).read_bytes()),
            "report": run.address_of(
                shutil.copy(source / _REPORT_FILE, run.folder / "cross-validation.html")
            ),
        }
    run.write("registered", summary)
    return bundle.name
