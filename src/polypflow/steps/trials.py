"""One trial of a study, in its own process under Ray Tune. What has run before is not run again."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from polypflow import progress
from polypflow.compute.resources import WorkerPlan, limit_cores
from polypflow.errors import PolypflowError
from polypflow.files import atomic, hash_values
from polypflow.runtime.finder import predictor_of
from polypflow.steps import data, model
from polypflow.steps.frame import last_line
from polypflow.steps.reuse import code_version
from polypflow.steps.run import Run
from polypflow.store.bundles import HISTORY_FILE, open_bundle
from polypflow.studies.results import SCORE_NAMES, Trial
from polypflow.studies.study import Changes, Study, label
from polypflow.tasks import part_of
from polypflow.training.job import Referee


def prepared_for(run: Run, splits: str) -> tuple[str, str]:
    """Its selected samples and its prepared data. Trials share those that are alike."""
    selected = data.sample_negatives.work(run, splits)
    return selected, data.augment.work(run, selected)


def record_of(run: Run, splits: str) -> Path:
    """Where the trial with this run's recipe is kept."""
    weights = run.starting_weights()
    inputs = run.request.recipe, splits, weights and weights.stat().st_mtime_ns, code_version()
    run.note_use(name := hash_values(run.request.task, inputs)[:20])
    return run.workspace.steps / "trials" / f"{name}.json"


def read_trial(path: Path) -> Trial | None:
    return Trial.model_validate_json(path.read_bytes()) if path.exists() else None


def write_trial(path: Path, trial: Trial) -> None:
    with atomic(path) as draft:
        draft.write_text(trial.model_dump_json())


@contextmanager
def _recorded(path: Path, trial: Trial) -> Iterator[None]:
    """A failure is a result too."""
    try:
        yield
    except Exception as error:
        trial.status = "failed"
        trial.error = str(error) if isinstance(error, PolypflowError) else last_line(error)
        raise
    finally:
        trial.seconds = time.time() - trial.started
        write_trial(path, trial)


@dataclass(frozen=True)
class Comparing:
    runs: list[Run]
    splits: str
    plan: WorkerPlan

    def __call__(self, point: dict[str, Any], referee: Referee) -> None:
        limit_cores(self.plan.threads)
        run, trial = self.runs[point["trial"]], Trial(arm="", status="finished")
        with _recorded(record_of(run, self.splits), trial):
            selected, prepared = prepared_for(run, self.splits)
            trained = model.train.work(run, prepared, self.plan)
            bundle = open_bundle(
                run.workspace.steps / model.export.work(run, selected, prepared, trained)
            )
            test = [sample for sample in data.samples_of(run, selected) if sample.split == "test"]
            evaluation = part_of(run.request.task, "evaluation")
            trial.test = evaluation.score(
                predictor_of(bundle), test, run.workspace.cache
            ).resampled()
            trial.history = json.loads((bundle.folder / HISTORY_FILE).read_bytes())


@dataclass(frozen=True)
class Searching:
    run: Run
    study: Study
    splits: str
    plan: WorkerPlan
    folder: Path

    def run_for(self, changes: Changes) -> Run:
        recipe = self.study.recipe_for(self.run.recipe, changes)
        return replace(self.run, trial_recipe=recipe.model_dump(mode="json"))

    def __call__(self, point: dict[str, Any], referee: Referee) -> None:
        limit_cores(self.plan.threads)
        factors, name = self.study.factors, SCORE_NAMES[self.study.task]
        changes = {
            key: values[point[key]] if isinstance(values, list) else point[key]
            for key, values in factors.items()
        }

        def ask(figures: dict[str, float]) -> bool:
            return referee({"score": figures[name]})

        path = self.folder / f"{hash_values(changes)[:20]}.json"
        with FileLock(path.with_suffix(".lock")):  # Two trials may draw the same point at once.
            if (earlier := read_trial(path)) and earlier.status != "failed":
                all(map(ask, earlier.history))
                return
            trial = Trial(arm=label(changes), changes=changes, status="finished")
            with _recorded(path, trial):
                self._train(self.run_for(changes), ask, trial, path.with_suffix(""))

    def _train(self, run: Run, referee: Referee, trial: Trial, scratch: Path) -> None:
        from polypflow.training import launch

        shutil.rmtree(scratch, ignore_errors=True)  # ASHA must see it from its start.
        scratch.mkdir()
        config, make_job = (
            run.recipe.training,
            model.job_maker(run, prepared_for(run, self.splits)[1]),
        )
        launch.train(
            make_job,
            config,
            str(scratch / scratch.name),
            scratch,
            progress.ignore,
            self.plan,
            referee,
        )
        trial.history = json.loads((scratch / HISTORY_FILE).read_bytes())
        trial.status = "finished" if trial.history[-1]["progress"] >= 1 else "stopped"
        shutil.rmtree(scratch)
