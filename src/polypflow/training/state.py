"""Everything that training changes, and so everything that a checkpoint holds."""

import copy
import math
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from polypflow.recipes import Training
from polypflow.training.job import Job

_FINAL_RATE_FRACTION = 0.01
_MAX_GRADIENT_NORM = 10.0


@dataclass
class Position:
    step: int = 0
    seconds: float = 0
    history: list[dict[str, float]] = field(default_factory=list)
    """One entry a validation."""


class TrainingState:
    def __init__(self, job: Job, config: Training) -> None:
        self.model, self.config = job.model, config
        self.average = copy.deepcopy(job.model).eval().requires_grad_(False)
        self.best_weights: dict[str, Tensor] = {}
        self.position = Position()
        optimizer = torch.optim.AdamW if config.optimizer == "adamw" else torch.optim.Adam
        self.optimizer = optimizer(_parameter_groups(job, config), fused=True)
        self._trained = [one for one in job.model.parameters() if one.requires_grad]
        self._live, self._averaged = _changing(self.model, self.average)

    def update(self, progress: float) -> None:
        """Apply the gradients at the schedule's rate, and move the average after the weights."""
        for group in self.optimizer.param_groups:
            group["lr"] = group["peak_rate"] * rate_fraction(progress, self.config)
        nn.utils.clip_grad_norm_(self._trained, _MAX_GRADIENT_NORM, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        self.position.step += 1
        # A short memory at first, or the random start would linger.
        decay = min(self.config.ema_decay, self.position.step / (self.position.step + 9))
        with torch.no_grad():
            torch._foreach_lerp_(self._averaged, self._live, 1 - decay)

    def keep_as_best(self) -> None:
        self.best_weights = {
            name: value.cpu().clone(memory_format=torch.contiguous_format)
            for name, value in self.average.state_dict().items()
        }

    def save(self, path: Path) -> None:
        parts = {name: getattr(self, name).state_dict() for name in _STATEFUL}
        torch.save(parts | {"best": self.best_weights, "position": asdict(self.position)}, path)

    def load(self, path: Path) -> None:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        for name in _STATEFUL:
            getattr(self, name).load_state_dict(saved[name])
        self.best_weights, self.position = saved["best"], Position(**saved["position"])


_STATEFUL = ("model", "average", "optimizer")


def rate_fraction(progress: float, config: Training) -> float:
    if progress < config.warmup_fraction:
        return max(progress / config.warmup_fraction, _FINAL_RATE_FRACTION)
    if config.schedule == "constant":
        return 1
    decayed = (progress - config.warmup_fraction) / (1 - config.warmup_fraction)
    cosine = (1 + math.cos(math.pi * decayed)) / 2
    return _FINAL_RATE_FRACTION + (1 - _FINAL_RATE_FRACTION) * cosine


def _parameter_groups(job: Job, config: Training) -> list[dict[str, Any]]:
    groups = defaultdict(list)
    for name, parameter in job.model.named_parameters():
        if parameter.requires_grad:
            is_bias_or_norm = parameter.ndim <= 1
            decay = 0 if is_bias_or_norm else config.weight_decay
            groups[config.learning_rate * job.learning_rate_factor(name), decay].append(parameter)
    return [
        {"params": parameters, "peak_rate": rate, "weight_decay": decay}
        for (rate, decay), parameters in groups.items()
    ]


def _changing(model: nn.Module, average: nn.Module) -> tuple[list[Tensor], list[Tensor]]:
    """The trained parameters and running statistics of the model, and their twins."""
    live, twins = dict(model.named_buffers()), average.state_dict(keep_vars=True)
    live |= {name: one for name, one in model.named_parameters() if one.requires_grad}
    names = [name for name in live if name in twins and live[name].is_floating_point()]
    return [live[name] for name in names], [twins[name] for name in names]
