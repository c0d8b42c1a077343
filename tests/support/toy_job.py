import time

import torch
from torch import nn


class ToyJob:
    """Linear regression. With a `folder`, each worker leaves there its weights and its examples."""

    score_name = "score"
    is_replayable = True

    def __init__(self, scores=None, step_seconds=0, folder=None):
        generator = torch.Generator().manual_seed(0)
        self.inputs = torch.randn(64, 4, generator=generator)
        self.targets = self.inputs @ torch.tensor([[1.0], [-2], [3], [0.5]])
        self.model = nn.Linear(4, 1)
        nn.init.zeros_(self.model.weight)
        nn.init.zeros_(self.model.bias)
        self.scores, self.step_seconds, self.folder = scores and iter(scores), step_seconds, folder
        self.draws = []

    def __len__(self):
        return len(self.inputs)

    def __getitem__(self, draw):
        self.draws.append(draw)
        return {"inputs": self.inputs[draw.indices], "targets": self.targets[draw.indices]}

    def learning_rate_factor(self, parameter_name):
        return 1

    def loss(self, forward, batch):
        time.sleep(self.step_seconds)
        if self.folder:
            seen = [draw.indices for draw in self.draws]
            path = self.folder / f"worker{torch.distributed.get_rank()}.pt"
            torch.save({"weights": self.model.state_dict(), "seen": seen}, path)
        return (forward(batch["inputs"]) - batch["targets"]).square().mean()

    def validate(self, forward):
        error = (forward(self.inputs) - self.targets).square().mean().item()
        return {"score": next(self.scores) if self.scores else -error}
