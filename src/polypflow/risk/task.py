"""Risk as the training loop sees it, and the autoencoder that is trained before it."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from polypflow.evaluation.classification import roc_auc
from polypflow.risk.context import Vocabulary
from polypflow.risk.judge import Measures
from polypflow.risk.model import Classifier
from polypflow.risk.preparation import Prepared
from polypflow.risk.recipe import Recipe
from polypflow.training.job import Batch, Draw, Forward
from polypflow.training.loop import Loop


class Task:
    score_name = "roc_auc"
    is_replayable = False

    def __init__(
        self,
        recipe: Recipe,
        prepared: Path,
        weights: Path | None,
        *,
        fold: tuple[np.ndarray, np.ndarray] | None = None,
        pretrain: bool = True,
    ) -> None:
        """`fold` names the training and validation captures, in place of the manifest's splits."""
        self.recipe, self.data = recipe, Prepared(prepared)
        data = self.data
        self.training, self.validation = fold or (data.in_split("train"), data.in_split("val"))
        self.vocabulary = Vocabulary.of([data.captures[i] for i in self.training], recipe.model)
        self.model = Classifier(recipe, self.vocabulary, weights)
        captures = _balanced(self.training, data.labels) if recipe.model.resample else self.training
        self._plan = (data.copies * captures[:, None] + np.arange(data.copies)).ravel()

        self._features = data.features() if recipe.model.network == "dinov2" else None
        if self._features is not None:
            known = torch.from_numpy(self._features[data.copies * self.training]).float()
            self.model.feature_mean, self.model.feature_spread = known.mean(0), known.std(0) + 1e-4
        if pretrain and self.model.autoencoder and recipe.model.autoencoder:
            self._pretrain(self.model.autoencoder, recipe.model.autoencoder.epochs)

    def __len__(self) -> int:
        return len(self._plan)

    def __getitem__(self, draw: Draw) -> Batch:
        crops = self._plan[list(draw.indices)]
        pictures, context = self._inputs(crops, draw.random(self.recipe.training.seed))
        labels = torch.from_numpy(self.data.labels[crops // self.data.copies]).float()
        return {"pictures": pictures, "context": context, "labels": labels}

    def learning_rate_factor(self, parameter_name: str) -> float:
        return 1

    def loss(self, forward: Forward, batch: Batch) -> Tensor:
        logits = forward(batch["pictures"], batch["context"])[:, 0]
        return F.binary_cross_entropy_with_logits(logits, batch["labels"])

    def validate(self, forward: Forward) -> dict[str, float]:
        logits = self.measure(forward, self.validation).logits
        return {"roc_auc": roc_auc(self.data.labels[self.validation], logits)}

    @torch.inference_mode()
    def measure(self, forward: Forward, captures: np.ndarray, copy: int = 0) -> Measures:
        crops = self.data.copies * captures + copy
        outputs = [forward(*self._inputs(part)) for part in _in_batches(crops, self.recipe)]
        return Measures.of(torch.cat(outputs).cpu().numpy(), self.data.qualities[crops])

    def _inputs(
        self, crops: np.ndarray, random: np.random.Generator | None = None
    ) -> tuple[Tensor, Tensor]:
        data = self.data
        context = [
            self.vocabulary.encode(data.areas[crop], data.captures[crop // data.copies].columns)
            for crop in crops
        ]
        if self._features is not None:
            pictures = torch.from_numpy(self._features[crops]).float()
        elif self.model.trunk is None and not self.model.autoencoder:
            pictures = torch.empty(len(crops), 0)
        else:
            pictures = data.pictures(crops, random)
        return pictures, torch.from_numpy(np.stack(context))

    def _pretrain(self, autoencoder: nn.Module, epochs: int) -> None:
        """On this fold's training captures alone. Afterwards it stays as it is."""
        schedule = {"epochs": epochs, "minutes": None, "validations": 1, "learning_rate": 1e-3}
        config = self.recipe.training.model_copy(update=schedule)
        Loop(_Reconstruction(autoencoder, self), config, label="Autoencoder").run()
        autoencoder.requires_grad_(False)


class _Reconstruction:
    score_name = "score"
    is_replayable = False

    def __init__(self, autoencoder: nn.Module, task: Task) -> None:
        self.model, self._task = autoencoder, task

    def __len__(self) -> int:
        return len(self._task.training)

    def __getitem__(self, draw: Draw) -> Batch:
        task, random = self._task, draw.random(self._task.recipe.training.seed)
        crops = task.data.copies * task.training[list(draw.indices)]
        colours = torch.from_numpy(random.integers(2, size=len(crops)))
        return {"pictures": task.data.pictures(crops, random), "colours": colours}

    def learning_rate_factor(self, parameter_name: str) -> float:
        return 1

    def loss(self, forward: Forward, batch: Batch) -> Tensor:
        return forward(batch["pictures"], batch["colours"]).mean()

    def validate(self, forward: Forward) -> dict[str, float]:
        task = self._task
        errors = [
            forward(task.data.pictures(part), torch.zeros(len(part)))
            for part in _in_batches(task.data.copies * task.validation, task.recipe)
        ]
        return {"score": 1 - torch.cat(errors).mean().item()}


def _in_batches(crops: np.ndarray, recipe: Recipe) -> Iterator[np.ndarray]:
    size = recipe.training.batch_size
    return (crops[start : start + size] for start in range(0, len(crops), size))


def _balanced(captures: np.ndarray, labels: np.ndarray) -> np.ndarray:
    classes = [captures[labels[captures] == label] for label in (False, True)]
    return np.concatenate([np.resize(one, max(map(len, classes))) for one in classes])
