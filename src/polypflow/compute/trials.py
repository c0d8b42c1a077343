"""Independent trainings, packed onto the run's Ray."""

from collections.abc import Callable, Iterator, Sequence

from polypflow import progress
from polypflow.compute.cluster import on_cluster
from polypflow.compute.local_ray import machine
from polypflow.compute.resources import plan_trials, worker_environment


def map_trials[T, R](function: Callable[[T], R], trials: Sequence[T], label: str) -> Iterator[R]:
    """Yield each trial's result, in order."""
    if on_cluster():  # Their data lies on this node alone.
        yield from progress.track(label, map(function, trials), len(trials))
        return
    import ray

    plan = plan_trials(len(trials), *machine())
    task = ray.remote(
        num_cpus=plan.threads,
        num_gpus=int(plan.use_gpu),
        runtime_env={"env_vars": worker_environment(plan)},
    )(function)
    references = [task.remote(trial) for trial in trials]
    progress.advance(label, 0, len(trials))
    try:
        yield from progress.track(label, map(ray.get, references), len(trials))
    except ray.exceptions.RayTaskError as error:
        raise error.cause from error
