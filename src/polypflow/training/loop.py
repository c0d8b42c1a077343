"""The one training loop. It runs alone, or as each worker of a process group."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader

from polypflow import progress
from polypflow.errors import PolypflowError
from polypflow.recipes import Training
from polypflow.runtime.cuda_graphs import replay_predictions, replay_training
from polypflow.runtime.devices import best_device, mixed_precision, place, send
from polypflow.training.job import Batch, Draw, Forward, Job, Referee, go_on
from polypflow.training.state import TrainingState

_TIMED_STEPS = 5


class Loop:
    def __init__(
        self,
        job: Job,
        config: Training,
        device: torch.device | None = None,
        *,
        label: str = "Training",
        loader_processes: int = 0,
        resume_from: Path | None = None,
    ) -> None:
        device = device or best_device()
        self.job, self.config, self.device, self.label = job, config, device, label
        self.loader_processes = loader_processes
        self.is_shared = distributed.is_initialized() and distributed.get_world_size() > 1
        self.rank = distributed.get_rank() if self.is_shared else 0
        self.steps_per_epoch = math.ceil(len(job) / config.batch_size)

        model = place(job.model, device).train()
        replays = device.type == "cuda" and job.is_replayable
        wrapped: Forward = model
        if self.is_shared:
            # This copies the first worker's weights to all, so it precedes the average's copy.
            wrapped = DistributedDataParallel(model, find_unused_parameters=True)
        elif replays:
            wrapped = replay_training(model)
        self.state = TrainingState(job, config)
        if resume_from:
            self.state.load(resume_from)
        self.forward = mixed_precision(wrapped, device, config.precision)
        self.forward_average = mixed_precision(self.state.average, device, config.precision)
        if replays:
            self.forward_average = replay_predictions(self.forward_average)

    def run(
        self, save: Callable[[TrainingState], None] = lambda state: None, referee: Referee = go_on
    ) -> TrainingState:
        """Train to the schedule's end. Every worker calls `save` when a checkpoint is due."""
        position = self.state.position
        started = time.monotonic() - position.seconds
        saved_at = position.seconds
        losses = []
        batches = self._batches()
        while not self._is_finished():
            before = self.progress
            losses.append(self._step(next(batches), before))
            position.seconds = self._first_workers(time.monotonic() - started)

            if self._validation_is_due(before):
                self._validate(torch.stack(losses).mean().item())
                losses.clear()
                if not self._first_workers(self.rank == 0 and referee(position.history[-1])):
                    break
            if position.seconds - saved_at >= self.config.checkpoint_seconds:
                save(self.state)
                # From its end, or a slow store would get a checkpoint after every step.
                saved_at = self._first_workers(time.monotonic() - started)
            self._show_progress()
        return self.state

    @property
    def progress(self) -> float:
        position, config = self.state.position, self.config
        if config.minutes:
            return min(1, position.seconds / (60 * config.minutes))
        return position.step / self.total_steps

    @property
    def total_steps(self) -> int:
        return self.config.steps or self.config.epochs * self.steps_per_epoch

    def time_a_step(self) -> float:
        """In seconds, from a few steps in the middle of the schedule. They spoil the model."""
        times = []
        for draw in itertools.islice(self._draws(), _TIMED_STEPS):
            started, batch = time.perf_counter(), self.job[draw._replace(progress=0.6)]
            self._step(batch, 0).item()  # A GPU has only now finished.
            times.append(time.perf_counter() - started)
        return float(np.median(times[2:]))

    def _step(self, batch: Batch, at: float) -> Tensor:
        loss = self.job.loss(self.forward, {k: send(one, self.device) for k, one in batch.items()})
        loss.backward()
        self.state.update(at)
        return loss.detach()

    def _is_finished(self) -> bool:
        patience = self.config.patience
        return self.progress >= 1 or (patience is not None and self._since_best() >= patience)

    def _since_best(self) -> int:
        scores = [entry[self.job.score_name] for entry in self.state.position.history]
        return int(np.argmax(scores[::-1])) if scores else 0

    def _validation_is_due(self, before: float) -> bool:
        if count := self.config.validations:
            return int(self.progress * count) > int(before * count)
        return self.progress >= 1 or self.state.position.step % self.steps_per_epoch == 0

    def _validate(self, loss: float) -> None:
        with torch.inference_mode():
            figures = self.job.validate(self.forward_average) if self.rank == 0 else {}
        position = self.state.position
        images = position.step * self.config.batch_size
        entry = {"epoch": position.step / self.steps_per_epoch, "seconds": position.seconds}
        entry = self._first_workers(
            entry | {"progress": self.progress, "images": images, "loss": loss} | figures
        )
        if not math.isfinite(entry["loss"]):
            raise PolypflowError("The loss is no longer finite. Lower training.learning_rate.")
        position.history.append(entry)
        if self._since_best() == 0:
            self.state.keep_as_best()

    def _batches(self) -> Iterator[Batch]:
        """`send` pins them. The loader's thread for that would spoil a CUDA graph's recording."""
        loader: DataLoader[Batch] = DataLoader(
            self.job,  # type: ignore[arg-type]
            batch_size=None,
            sampler=self._draws(),
            num_workers=self.loader_processes,
        )
        yield from loader

    def _draws(self) -> Iterator[Draw]:
        """This worker's share of every batch from here on. An epoch's last one is topped up."""
        config = self.config
        first_epoch, skipped = divmod(self.state.position.step, self.steps_per_epoch)
        for epoch in itertools.count(first_epoch):
            order = np.random.default_rng([config.seed, epoch]).permutation(len(self.job))
            batches = np.resize(order, (self.steps_per_epoch, config.batch_size))
            for indices in batches[skipped:, self.rank :: config.workers]:
                yield Draw(indices.tolist(), epoch, self.progress)
            skipped = 0

    def _first_workers[Value](self, value: Value) -> Value:
        """Workers must agree on the time and the score, or they would stop at different steps."""
        shared: list[Any] = [value]
        if self.is_shared:
            distributed.broadcast_object_list(shared)
        return shared[0]

    def _show_progress(self) -> None:
        position, name = self.state.position, self.job.score_name
        note = f"epoch {math.ceil(position.step / self.steps_per_epoch)}"
        note += f", {position.step * self.config.batch_size / position.seconds:.0f} images/s"
        if position.history:
            note += f", validation {name} {position.history[-1][name]:.3f}"
        if self.rank == 0:
            progress.advance(self.label, 1 if self._is_finished() else self.progress, 1, note)
