"""Trials under Ray Tune, packed onto the machine. Each is a Ray Train run of its own."""

import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.util.queue import Queue

from polypflow import progress
from polypflow.compute.resources import WorkerPlan
from polypflow.training.job import Referee, go_on

Work = Callable[[dict[str, Any], Referee], None]
"""One trial, given its part of the space. It shows the referee each validation, as `score`."""

_DRIVER = {"memory": 2.0**20}
"""A trial's own process mostly waits. With a CPU, it would take one from the workers."""


def run_all(
    work: Work, names: Sequence[str], plan: WorkerPlan, folder: Path
) -> dict[int, Exception]:
    """Run `work({"trial": n})` for each name's n. Returns the errors, by that number."""
    space = {"trial": tune.grid_search(range(len(names)))}
    config = tune.TuneConfig(trial_name_creator=lambda trial: names[trial.config["trial"]])
    return _fit(work, space, config, len(names), plan, folder, is_refereed=False)


def search(
    work: Work,
    space: Mapping[str, Sequence[Any] | tuple[float, float, bool]],
    earlier: list[dict[str, Any]],
    settings: Any,
    plan: WorkerPlan,
    folder: Path,
) -> None:
    """`earlier` points come first, so that a search that is begun again learns them again."""
    import optuna
    from ray.tune.search.optuna import OptunaSearch

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    is_asha = settings.method == "asha"
    sampler = (
        optuna.samplers.TPESampler(
            n_startup_trials=max(4, settings.trials // 2), seed=settings.seed + len(earlier)
        )
        if is_asha
        else optuna.samplers.RandomSampler(settings.seed + len(earlier))
    )
    config = tune.TuneConfig(
        metric="score",
        mode="max",
        num_samples=settings.trials,
        search_alg=OptunaSearch(sampler=sampler, points_to_evaluate=earlier),
        scheduler=ASHAScheduler(
            max_t=settings.reduction**settings.rungs, reduction_factor=settings.reduction
        )
        if is_asha
        else None,
    )
    domains = {key: _domain(values) for key, values in space.items()}
    _fit(work, domains, config, settings.trials, plan, folder, is_refereed=True)


def _domain(values: Sequence[Any] | tuple[float, float, bool]) -> Any:
    """A list is searched by its places, since Optuna takes only plain values."""
    if isinstance(values, list):
        return tune.choice(list(range(len(values))))
    low, high, is_log = values
    if isinstance(low, int) and isinstance(high, int):
        return (tune.lograndint if is_log else tune.randint)(low, high + 1)
    return (tune.loguniform if is_log else tune.uniform)(low, high)


def _fit(
    work: Work,
    space: dict[str, Any],
    config: tune.TuneConfig,
    count: int,
    plan: WorkerPlan,
    folder: Path,
    *,
    is_refereed: bool,
) -> dict[int, Exception]:
    os.environ.update(TUNE_DISABLE_AUTO_CALLBACK_LOGGERS="1", TUNE_DISABLE_SIGINT_HANDLER="1")
    config.max_concurrent_trials, config.reuse_actors = plan.workers, True
    config.trial_dirname_creator = lambda trial: trial.trial_id
    trainable = tune.with_parameters(_Trial, work=work, is_refereed=is_refereed)
    tuner = tune.Tuner(
        tune.with_resources(trainable, _DRIVER),
        param_space=space,
        tune_config=config,
        run_config=tune.RunConfig(
            name=folder.name,
            storage_path=str(folder.parent),
            checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            callbacks=[_Bar(count)],
            verbose=0,
        ),
    )
    results: Any = tuner.fit()
    return {one.config.get("trial"): one.error for one in results if one.error}


class _Trial(tune.Trainable):
    """A step lasts to the next validation, where the workers wait to hear whether to go on.

    So a trial that is stopped ends its Ray Train run in good order, and frees what that holds.
    """

    def setup(self, config: dict[str, Any], work: Work, is_refereed: bool) -> None:  # type: ignore[override]
        self._work, self._thread = work, ThreadPoolExecutor(1)
        self._queues = [Queue(actor_options={"num_cpus": 0}) for _ in range(2 * is_refereed)]
        self._running: Future[None] | None = None
        self._is_waiting, self._score = False, 0.0

    def step(self) -> dict[str, Any]:
        if not self._queues:
            self._work(self.config, go_on)
            return {"done": True}
        scores, rulings = self._queues
        if not self._running:
            self._running = self._thread.submit(self._work, self.config, _referee(scores, rulings))
            self._running.add_done_callback(lambda _: scores.put(None))
        if not self._to_next_validation(goes_on=True):
            self._running.result()
        return {"score": self._score, "done": not self._is_waiting}

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self.cleanup()
        self._running, self._score = None, 0.0
        return True

    def cleanup(self) -> None:
        while self._is_waiting:
            self._to_next_validation(goes_on=False)

    def _to_next_validation(self, *, goes_on: bool) -> bool:
        scores, rulings = self._queues
        if self._is_waiting:
            rulings.put(goes_on)
        score = scores.get()
        self._is_waiting = score is not None
        self._score = score if self._is_waiting else self._score
        return self._is_waiting


def _referee(scores: Queue, rulings: Queue) -> Referee:
    def ask(figures: dict[str, float]) -> bool:
        scores.put(figures["score"])
        return rulings.get()

    return ask


class _Bar(tune.Callback):
    def __init__(self, count: int) -> None:
        self._count, self._done = count, 0
        progress.advance("Trials", 0, count)

    def on_trial_complete(self, *_: Any, **__: Any) -> None:
        self._done += 1
        progress.advance("Trials", self._done, self._count, f"{self._done} of {self._count}")

    on_trial_error = on_trial_complete
