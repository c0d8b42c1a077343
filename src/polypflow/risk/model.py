"""A risk model: a picture's features, joined with its context, to one logit."""

from pathlib import Path

import torch
from torch import Tensor, nn

from polypflow.risk.context import Vocabulary
from polypflow.risk.networks import FrozenFeatures, MaskedAutoencoder, standardised, trunk
from polypflow.risk.recipe import Recipe

# Weight decay treats all inputs alike, so one number among a thousand needs a louder voice.
_SIZE_GAIN = 4.0
_TYPICAL_LOG_SIZE = -3.0
_BIONNICA_HIDDEN = 128


class Classifier(nn.Module):
    """Maps pictures and context to (N, 1 + F): the logit, then features that tell strangeness.

    Pictures are uint8 (N, S, S, 3) or, where the network is frozen, its features for them.
    """

    feature_mean: Tensor
    feature_spread: Tensor

    def __init__(self, recipe: Recipe, vocabulary: Vocabulary, weights: Path | None) -> None:
        super().__init__()
        config = recipe.model
        self.use_size = config.use_size
        self.trunk, width = _trunk_and_width(recipe, weights)
        if isinstance(self.trunk, FrozenFeatures):
            self.register_buffer("feature_mean", torch.zeros(width))
            self.register_buffer("feature_spread", torch.ones(width))

        latent_size = config.autoencoder.latent_size if config.autoencoder else 0
        self.autoencoder = MaskedAutoencoder(latent_size) if latent_size else None
        self.counts = [count for count in (len(vocabulary.user), len(vocabulary.item)) if count]
        # On flags, a linear layer is a table of embeddings, and no flag at all is the zero one.
        self.embeddings = nn.ModuleList(
            nn.Sequential(nn.Dropout(0.1), nn.Linear(count, config.embedding_size, bias=False))
            for count in self.counts
        )
        width += 1 + latent_size + len(self.counts) * config.embedding_size

        self.hidden: nn.Module = nn.Identity()
        if config.network == "bionnica":
            self.hidden = nn.Sequential(
                nn.Linear(width, _BIONNICA_HIDDEN), nn.ReLU(), nn.Dropout(0.5)
            )
            width = _BIONNICA_HIDDEN
        self.classes = nn.Linear(width, 2)

    def forward(self, pictures: Tensor, context: Tensor) -> Tensor:
        size = (context[:, :1] - _TYPICAL_LOG_SIZE) * (_SIZE_GAIN if self.use_size else 0)
        parts = [size, *self._seen_in(pictures)]
        if self.counts:
            flags = context[:, 1:].split(self.counts, dim=1)
            parts += [embed(own) for embed, own in zip(self.embeddings, flags, strict=True)]
        features = self.hidden(torch.cat(parts, dim=1))
        classes = self.classes(features).float()
        # The softmax of two classes is the sigmoid of their difference.
        return torch.cat([classes[:, 1:] - classes[:, :1], features.float()], dim=1)

    def _seen_in(self, pictures: Tensor) -> list[Tensor]:
        parts = [self.autoencoder.latent(pictures)] if self.autoencoder else []
        if isinstance(self.trunk, FrozenFeatures):
            features = pictures if pictures.ndim == 2 else self.trunk(pictures)
            parts.append((features - self.feature_mean) / self.feature_spread)
        elif self.trunk is not None:
            parts.append(self.trunk(standardised(pictures)))
        return parts


def _trunk_and_width(recipe: Recipe, weights: Path | None) -> tuple[nn.Module | None, int]:
    config, size = recipe.model, recipe.image_size
    if config.network == "none":
        return None, 0
    if config.network == "dinov2":
        frozen = FrozenFeatures(config.backbone, size, weights)
        return frozen, frozen.width
    network = trunk(config.network).eval()
    with torch.no_grad():
        return network, network(torch.zeros(1, 3, size, size)).shape[1]
