"""What a task gives the training loop."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np
from torch import Tensor, nn

Batch = dict[str, Tensor]
Forward = Callable[..., Tensor]
"""The model, on its device and in its precision. It returns float32."""


class Draw(NamedTuple):
    """One batch to make. The same draw always gives the same batch."""

    indices: Sequence[int]
    epoch: int
    progress: float
    """How much of the schedule has passed, from 0 to 1."""

    def random(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, self.epoch, *self.indices])


class Job(Protocol):
    score_name: str
    """The validation figure to maximise."""
    is_replayable: bool
    """The model takes one tensor, of a shape that seldom changes, and never looks at its values."""

    @property
    def model(self) -> nn.Module: ...

    def __len__(self) -> int:
        """Training examples in an epoch."""

    def __getitem__(self, draw: Draw) -> Batch: ...

    def learning_rate_factor(self, parameter_name: str) -> float: ...

    def loss(self, forward: Forward, batch: Batch) -> Tensor: ...

    def validate(self, forward: Forward) -> dict[str, float]: ...


Referee = Callable[[dict[str, float]], bool]
"""It is shown each validation's figures, and says whether training goes on."""


def go_on(figures: dict[str, float]) -> bool:
    return True
