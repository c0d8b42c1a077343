"""Run the training loop under Ray Train, on one worker or several."""

import json
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import cv2
import torch
from ray import train as ray_train
from ray.train.torch import get_device
from ray.train.v2.api.config import CheckpointConfig, RunConfig
from safetensors.torch import save_file

from polypflow import progress
from polypflow.compute.local_ray import machine
from polypflow.compute.local_trainer import LocalTorchTrainer
from polypflow.compute.resources import WorkerPlan, plan_workers, worker_environment
from polypflow.errors import PolypflowError
from polypflow.recipes import Training
from polypflow.store.bundles import HISTORY_FILE, WEIGHTS_FILE
from polypflow.training.job import Job, Referee, go_on
from polypflow.training.loop import Loop
from polypflow.training.state import TrainingState

_STATE_FILE = "state.pt"


def train(
    make_job: Callable[[], Job],
    config: Training,
    checkpoints: Path,
    result: Path,
    listener: Callable[[progress.Event], None],
    plan: WorkerPlan | None = None,
    referee: Referee = go_on,
) -> None:
    """Write the best weights and the history into `result`, going on from any checkpoint.

    Without a `plan`, it takes the whole machine.
    """
    plan = plan or plan_workers(config.workers, *machine())
    trainer = LocalTorchTrainer(
        _Worker(make_job, config, plan, listener, referee).run,
        scaling_config=ray_train.ScalingConfig(
            num_workers=plan.workers,
            use_gpu=plan.use_gpu,
            resources_per_worker={"CPU": plan.threads},
        ),
        run_config=RunConfig(
            name=checkpoints.name,
            storage_path=str(checkpoints.parent),
            checkpoint_config=CheckpointConfig(num_to_keep=2),
            worker_runtime_env={"env_vars": worker_environment(plan)},
        ),
    )
    try:
        last = trainer.fit().checkpoint
    except ray_train.WorkerGroupError as failure:
        for error in failure.worker_failures.values():
            if isinstance(error, PolypflowError):
                raise error from failure
        raise
    assert last is not None, "Every run ends with a checkpoint."
    for name in (WEIGHTS_FILE, HISTORY_FILE):
        shutil.copyfile(Path(last.path, name), result / name)


@dataclass(frozen=True)
class _Worker:
    make_job: Callable[[], Job]
    config: Training
    plan: WorkerPlan
    listener: Callable[[progress.Event], None]
    referee: Referee

    def run(self) -> None:
        loader_processes = self.plan.loader_processes
        torch.set_num_threads(max(1, self.plan.threads - loader_processes))
        cv2.setNumThreads(0)
        torch.manual_seed(self.config.seed)
        earlier = ray_train.get_checkpoint()
        with progress.listening(self.listener):
            loop = Loop(
                self.make_job(),
                self.config,
                get_device(),
                loader_processes=loader_processes,
                resume_from=Path(earlier.path, _STATE_FILE) if earlier else None,
            )
            if earlier and loop.rank == 0:
                progress.say(f"Resuming training from its checkpoint at {loop.progress:.0%}.")
            _checkpoint(loop.run(_checkpoint, self.referee), is_last=True)


def _checkpoint(state: TrainingState, *, is_last: bool = False) -> None:
    """Every worker reports, and the first brings the files."""
    if ray_train.get_context().get_world_rank() > 0:
        ray_train.report({})
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        state.save(folder / _STATE_FILE)
        if is_last:
            save_file(state.best_weights, folder / WEIGHTS_FILE)
            (folder / HISTORY_FILE).write_text(json.dumps(state.position.history))
        ray_train.report({"step": state.position.step}, ray_train.Checkpoint.from_directory(folder))
