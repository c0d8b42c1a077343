"""The steps of a study, after its data is split."""

import math
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

from polypflow import progress
from polypflow.compute.local_ray import machine
from polypflow.compute.resources import WorkerPlan, plan_trials
from polypflow.data.manifest import data_version
from polypflow.errors import InputError, PolypflowError
from polypflow.evaluation.outcome import independence_notes
from polypflow.files import hash_values
from polypflow.steps.data import PHANTOM_NOTE, samples_of
from polypflow.steps.forecast import trial_seconds
from polypflow.steps.frame import Step, last_line
from polypflow.steps.reuse import code_version
from polypflow.steps.run import Run
from polypflow.steps.trials import (
    Comparing,
    Searching,
    prepared_for,
    read_trial,
    record_of,
    write_trial,
)
from polypflow.studies.results import Trial
from polypflow.studies.study import Range, Study

RECIPE_FILE = "recipe.yaml"


@Step
def prepare_arms(run: Run, splits: str) -> str:
    """Also checks that they are judged alike, and says how long they will take."""
    study, runs = _study(run), _runs(run)
    prepared = {}
    with progress.without_sentences():
        for key, one in progress.track("Preparing the arms", runs.items(), len(runs)):
            prepared[key] = prepared_for(one, splits)
    _check_judged_alike(run, {selected: arm for (arm, _), (selected, _) in prepared.items()})

    left = {key: one for key, one in runs.items() if not _is_done(record_of(one, splits))}
    if search := study.search:
        count = search.trials
        done = sum(map(_is_done, _search_folder(run, splits).glob("*.json")))
        left = dict([next(iter(runs.items()))])
    else:
        count, done = len(runs), len(runs) - len(left)
    plan = _plan(count - done)
    seconds = sum(trial_seconds(one, prepared[key][1], plan) for key, one in left.items())
    seconds *= count - done if search else 1
    sentence = (
        f"{count} trials, of which {done} are done. The rest, {plan.workers} at a time, will take "
        f"{'at most ' * bool(search)}about {math.ceil(seconds / plan.workers / 60):,} min."
    )
    progress.say(sentence)
    run.write(
        "plan",
        {
            "plan": sentence,
            "trials_left": count - done,
            "seconds_each": seconds / max(1, count - done),
        },
    )
    return splits


@Step
def run_trials(run: Run, splits: str) -> str:
    if run.request.dry_run:
        return splits
    from polypflow.training import tuning

    study, folder = _study(run), run.folder / "tune"
    shutil.rmtree(folder, ignore_errors=True)
    if study.search:
        plan, kept = _plan(study.search.trials), _search_folder(run, splits)
        kept.mkdir(parents=True, exist_ok=True)
        space = {
            key: (one.low, one.high, one.log) if isinstance(one, Range) else one
            for key, one in study.factors.items()
        }
        earlier = [_point(study, trial) for _, trial in _records(run, splits)]
        work = Searching(run, study, splits, plan, kept)
        tuning.search(work, space, earlier, study.search, plan, folder)
        return splits

    # Arms that come to the same recipe are one trial.
    left = {
        path: one for one in _runs(run).values() if not _is_done(path := record_of(one, splits))
    }
    if left:
        for path in left:
            path.unlink(missing_ok=True)
        plan = _plan(len(left))
        names = {
            record_of(one, splits): f"{arm}, seed {seed}" for (arm, seed), one in _runs(run).items()
        }
        errors = tuning.run_all(
            Comparing([*left.values()], splits, plan), [names[path] for path in left], plan, folder
        )
        for number, path in enumerate(left):
            if not path.exists():
                error = errors.get(number)
                cause = last_line(error) if error else "It did not run."
                write_trial(path, Trial(arm="", status="failed", error=cause))
    return splits


@Step
def report(run: Run, splits: str) -> str:
    summary: dict[str, Any] = {"run": run.id, "task": run.request.task} | run.read("plan")
    if not run.request.dry_run:
        summary |= _report(run, splits)
    run.write("summary", summary)
    return run.id


def _report(run: Run, splits: str) -> dict[str, Any]:
    from polypflow.studies.report import report_comparison, report_search

    study, records = _study(run), list(_records(run, splits))
    notes = [PHANTOM_NOTE] * run.request.phantom + independence_notes(samples_of(run, splits))
    try:
        for path, trial in records:
            _track(run, study, path, trial)
    except PolypflowError as error:
        notes.append(f"{error} Run the study again to log the rest: no trial is repeated.")
    trials = [trial for _, trial in records]
    if not (whole := [trial for trial in trials if trial.status == "finished"]):
        cause = next((trial.error for trial in trials if trial.error), f"See {run.log}")
        raise PolypflowError(f"No trial finished. {cause}")
    if not study.search:
        return report_comparison(study, trials, notes, run.folder)
    winner = max(whole, key=lambda trial: trial.validation(study.task))
    recipe = study.recipe_for(run.recipe, winner.changes).model_dump(mode="json")
    (path := run.folder / RECIPE_FILE).write_text(yaml.safe_dump(recipe, sort_keys=False))
    return report_search(study, trials, winner, notes, run.folder) | {"recipe": str(path)}


def _track(run: Run, study: Study, path: Path, trial: Trial) -> None:
    from polypflow.store.tracking import log_run

    if not trial.tracked:
        trial.tracked = log_run(
            run.workspace,
            task=study.task,
            name=f"{run.id} trial {path.stem[:8]}",
            parameters=study.recipe_for(run.recipe, trial.changes, trial.seed).model_dump(
                mode="json"
            ),
            history=trial.history,
            metrics=trial.test.values if trial.test else {},
            tags={"study": run.id, "arm": trial.arm if "/" not in trial.arm else path.stem},
            status={"finished": "FINISHED", "stopped": "KILLED", "failed": "FAILED"}[trial.status],
        )
        write_trial(path, trial)


def _study(run: Run) -> Study:
    return Study.model_validate(run.request.study)


def _runs(run: Run) -> dict[tuple[str, int], Run]:
    trials = _study(run).trials(run.recipe)
    return {k: replace(run, trial_recipe=one.model_dump(mode="json")) for k, one in trials.items()}


def _plan(trials: int) -> WorkerPlan:
    return plan_trials(max(1, trials), *machine())


def _is_done(record: Path) -> bool:
    return (trial := read_trial(record)) is not None and trial.status != "failed"


def _search_folder(run: Run, splits: str) -> Path:
    """More trials go on from those that a shorter search has made."""
    study = _study(run).model_dump(exclude={"search": {"trials"}})
    digest = hash_values(study, run.request.recipe, splits, code_version())
    run.note_use(name := f"search-{digest[:20]}")
    return run.workspace.steps / name


def _records(run: Run, splits: str) -> Iterator[tuple[Path, Trial]]:
    study = _study(run)
    if study.search:
        trials = {path: read_trial(path) for path in _search_folder(run, splits).glob("*.json")}
        found = [(path, trial) for path, trial in trials.items() if trial]
        yield from sorted(found, key=lambda pair: pair[1].started)
        return
    arms = study.all_arms()
    for (arm, seed), one in _runs(run).items():
        if trial := read_trial(path := record_of(one, splits)):
            named = {"arm": arm, "seed": seed, "changes": arms[arm].changes}
            yield path, trial.model_copy(update=named)


def _point(study: Study, trial: Trial) -> dict[str, Any]:
    return {
        key: values.index(trial.changes[key]) if isinstance(values, list) else trial.changes[key]
        for key, values in study.factors.items()
    }


def _check_judged_alike(run: Run, arms_by_selection: dict[str, str]) -> None:
    versions = {
        data_version(one for one in samples_of(run, selected) if one.split != "train"): arm
        for selected, arm in arms_by_selection.items()
    }
    if len(versions) > 1:
        first, second, *_ = versions.values()
        raise InputError(
            f"The arms {first} and {second} would be judged on different frames. Put the keys "
            "that pick frames under `base`."
        )
