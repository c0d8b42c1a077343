"""How long a trial will take, from a few of its steps on this machine."""

from polypflow import progress
from polypflow.compute.resources import WorkerPlan
from polypflow.files import hash_values
from polypflow.steps.model import job_maker
from polypflow.steps.run import Run

_OVERHEAD_S = 25
"""Starting a worker, validating, exporting and testing, for a small model."""

_timed: dict[str, tuple[float, int]] = {}


def trial_seconds(run: Run, prepared: str, plan: WorkerPlan) -> float:
    import torch

    from polypflow.training.loop import Loop

    recipe, config = run.request.recipe, run.recipe.training
    key = hash_values(prepared, recipe["model"], config.batch_size, config.precision)
    if key not in _timed:
        torch.set_num_threads(plan.threads)
        try:
            with progress.without_sentences():
                loop = Loop(job_maker(run, prepared)(), config)
                _timed[key] = loop.time_a_step(), loop.total_steps
        except Exception:  # Its trial will fail too, and say why, while the others go on.
            _timed[key] = 0, 0
    seconds, steps = _timed[key]
    return _OVERHEAD_S + seconds * steps
