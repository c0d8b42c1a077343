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
from polypflow.steps.data import PHANTOM_NOTE, learned_version, samples_of
from polypflow.steps.frame import Step
from polypflow.steps.reuse import build_once, code_version, result_folder
from polypflow.steps.run import Run
from polypflow.store.bundles import HISTORY_FILE, WEIGHTS_FILE, open_bundle, seal_bundle
from polypflow.store.registry import Registry
from polypflow.tasks import part_of

_REPORT_FILE = "report.html"
_OUTCOME_FILE = "outcome.json"


@Step
def train(run: Run, prepared: str, plan: WorkerPlan | None = None) -> str:
    """With a `plan` it is one trial of many, and shows no progress of its own."""
    result = result_folder(run, "train", prepared)
    checkpoints = run.workspace.steps / "checkpoints" / result.name

    def build(folder: Path) -> None:
        from polypflow.training import launch

        progress.say("Starting the training workers.")
        listener = progress.ignore if plan else run.events.write
        make_job = job_maker(run, prepared)
        launch.train(make_job, run.recipe.training, checkpoints, folder, listener, plan)

    build_once(run, result, build)
    shutil.rmtree(checkpoints, ignore_errors=True)
    return result.name


def job_maker(run: Run, prepared: str) -> Callable[[], Any]:
    inputs = run.recipe, run.workspace.steps / prepared, run.starting_weights()
    return partial(_make_job, run.request.task, *inputs)


def _make_job(task: str, *inputs: object) -> Any:
    return part_of(task, "task").Task(*inputs)


@Step
def export(run: Run, selected: str, prepared: str, trained: str) -> str:
    samples, source = samples_of(run, selected), run.workspace.steps / trained
    learned = learned_version(samples)

    def build(folder: Path) -> None:
        from polypflow.runtime.export import Trained

        progress.say("Exporting the model.")
        given = Trained(
            source / WEIGHTS_FILE, samples, run.workspace.steps / prepared, run.workspace.cache
        )
        description = part_of(run.request.task, "export").export(run.recipe, given, folder)
        shutil.copyfile(source / HISTORY_FILE, folder / HISTORY_FILE)
        record_seen(samples, run.workspace, folder)
        description.reference |= picture_reference(samples, run.workspace.cache)
        if run.request.phantom:
            description.notes.insert(0, PHANTOM_NOTE)
        description.lineage = {
            "polypflow": polypflow.__version__,
            "code": code_version(),
            "training_data": learned,
        }
        seal_bundle(folder, description)

    inputs = trained, learned, run.request.phantom
    return build_once(run, result_folder(run, "export", *inputs), build)


@Step
def evaluate(run: Run, selected: str, exported: str) -> str:
    """Its result holds the report, and the finished bundle with its figures."""
    samples = samples_of(run, selected)
    test = [sample for sample in samples if sample.split == "test"]
    tested = data_version(test)

    def build(folder: Path) -> None:
        from polypflow.reports.card import write_card
        from polypflow.reports.sections import slice_sections

        bundle = open_bundle(run.workspace.steps / exported)
        description = bundle.description
        evaluated = part_of(run.request.task, "evaluation").evaluate(
            bundle, test, run.workspace.cache, description.notes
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


@Step
def compare(run: Run, prepared: str) -> str:
    """Cross-validation, where the recipe asks for it. Its models are measured, then dropped."""
    if not run.recipe.cross_validates:
        return ""

    def build(folder: Path) -> None:
        outcomes = part_of(run.request.task, "comparison").compare(
            run.recipe,
            run.workspace.steps / prepared,
            folder / _REPORT_FILE,
            run.workspace.cache,
            [PHANTOM_NOTE] if run.request.phantom else [],
        )
        arms = {name: outcome.model_dump() for name, outcome in outcomes.items()}
        (folder / _OUTCOME_FILE).write_text(json.dumps(arms))

    return build_once(run, result_folder(run, "compare", prepared, run.request.phantom), build)


@Step
def register(run: Run, evaluated: str, compared: str) -> str:
    """Always runs. A task's first model becomes its champion."""
    from polypflow.store.tracking import log_run

    progress.say("Registering the model.")
    task, folder = run.request.task, run.workspace.steps / evaluated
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
    registry = Registry(run.workspace)
    bundle = registry.register(folder / "bundle", tracked)
    assert bundle.version is not None
    is_first = registry.champion(task) is None
    if is_first:
        registry.promote(task, bundle.version, None, "The task's first model.")
    summary = {
        "run": run.id,
        "model": bundle.name,
        "promoted": is_first,
        "champion": f"{task}:{registry.champion(task)}",
        "thresholds": description.thresholds,
        **Outcome.model_validate_json((folder / _OUTCOME_FILE).read_bytes()).model_dump(),
        "report": str(shutil.copy(folder / _REPORT_FILE, run.folder)),
        "validation_report": str(run.folder / "validation.html"),
        "bundle": str(bundle.folder),
    }
    if compared:
        source = run.workspace.steps / compared
        summary["cross_validation"] = {
            "arms": json.loads((source / _OUTCOME_FILE).read_bytes()),
            "report": str(shutil.copy(source / _REPORT_FILE, run.folder / "cross-validation.html")),
        }
    run.write("summary", summary)
    return bundle.name
