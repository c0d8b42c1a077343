"""Run the training loop under Ray Train, on one worker or several."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import cv2
import torch
from pyarrow.fs import S3FileSystem
from ray import train as ray_train
from ray.train.torch import get_device
from ray.train.v2.api.config import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
from ray.train.v2.torch.torch_trainer import TorchTrainer
from safetensors.torch import save_file

from polypflow import progress
from polypflow.compute.cluster import join_cluster, on_cluster
from polypflow.compute.local_ray import machine
from polypflow.compute.local_trainer import LocalTorchTrainer
from polypflow.compute.resources import (
    WorkerPlan,
    plan_on_cluster,
    plan_workers,
    worker_environment,
)
from polypflow.errors import PolypflowError
from polypflow.recipes import Training
from polypflow.store.bundles import HISTORY_FILE, WEIGHTS_FILE
from polypflow.training.job import Job, Referee, go_on
from polypflow.training.loop import Loop
from polypflow.training.state import TrainingState

_STATE_FILE = "state.pt"
_CHECKPOINT_LISTING = "checkpoint_manager_snapshot.json"
_MAX_LOST_WORKERS = 5


def train(
    make_job: Callable[[], Job],
    config: Training,
    checkpoints: str,
    result: Path,
    listener: Callable[[progress.Event], None],
    plan: WorkerPlan | None = None,
    referee: Referee = go_on,
) -> None:
    """Write the best weights and the history into `result`, going on from any checkpoint.

    `checkpoints` is a folder or an s3:// address. Without a `plan`, it takes the whole machine.
    """
    if on_cluster():
        plan = plan_on_cluster(config.workers, join_cluster())
    plan = plan or plan_workers(config.workers, *machine())
    files, (storage, _, name) = (
        _file_system(checkpoints),
        checkpoints.removeprefix("s3://").rpartition("/"),
    )
    listing = Path(checkpoints, _CHECKPOINT_LISTING)
    if not files and listing.exists() and not listing.stat().st_size:
        listing.unlink()  # Ray rewrites it in place, and never starts again if killed meanwhile.
    trainer = (TorchTrainer if on_cluster() else LocalTorchTrainer)(
        _Worker(make_job, config, plan, listener, referee).run,
        scaling_config=ScalingConfig(
            num_workers=plan.workers,
            use_gpu=plan.use_gpu,
            resources_per_worker={"CPU": plan.threads},
        ),
        run_config=RunConfig(
            name=name,
            storage_path=storage,
            storage_filesystem=files,
            failure_config=FailureConfig(max_failures=_MAX_LOST_WORKERS if on_cluster() else 0),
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
    with last.as_directory() as folder:
        for file in (WEIGHTS_FILE, HISTORY_FILE):
            shutil.copyfile(Path(folder, file), result / file)


def _file_system(checkpoints: str) -> S3FileSystem | None:
    """Left to itself, Arrow would ask Amazon for the bucket's region, whoever holds it."""
    if not checkpoints.startswith("s3://"):
        return None
    endpoint = os.environ.get("AWS_ENDPOINT_URL") or None
    region = os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return S3FileSystem(endpoint_override=endpoint, region=region)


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
        with (
            progress.listening(self.listener),
            earlier.as_directory() if earlier else nullcontext("") as folder,
        ):
            loop = Loop(
                self.make_job(),
                self.config,
                get_device(),
                loader_processes=loader_processes,
                resume_from=Path(folder, _STATE_FILE) if earlier else None,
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
