"""Localization as the training loop sees it: bags of frozen features, or WSPolypNet's clips."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from polypflow.data.manifest import read_manifest
from polypflow.data.shards import Shards
from polypflow.evaluation.classification import roc_auc
from polypflow.localization.canvas import placed
from polypflow.localization.clips import Rows, bags_of, clips_of
from polypflow.localization.maps import padded_length
from polypflow.localization.model import PatchScorer, VideoClassifier
from polypflow.localization.recipe import Recipe
from polypflow.training.job import Batch, Draw, Forward, Job

_FRAMES_FOR_STATISTICS = 200
_TOP_FRAME_SHARE = 0.03
_NARROWED_BY = 0.7
_MIN_BAGS_AN_EPOCH = 800  # A few long videos need as many steps as many stills do.
_MAX_BAG_FRAMES_A_BATCH = 400


def Task(recipe: Recipe, prepared: Path, weights: Path | None) -> Job:  # noqa: N802
    return (ClipJob if recipe.is_video_network else BagJob)(recipe, prepared, weights)


class _Frames:
    score_name = "roc_auc"
    is_replayable = False

    def __init__(self, recipe: Recipe, prepared: Path) -> None:
        self.recipe, self.frames = recipe, read_manifest(prepared / "manifest.parquet")

    def learning_rate_factor(self, parameter_name: str) -> float:
        return 1

    def _of(self, units: list[Rows], split: str) -> list[Rows]:
        return [rows for rows in units if self.frames[rows[0]].split == split]

    def _labels(self, units: list[Rows]) -> np.ndarray:
        return np.array([self.frames[rows[0]].presence == "polyp" for rows in units])


class BagJob(_Frames):
    """Each bag with a polyp is set against as many polyp-free frames.

    Only a bag's best patches, in its best frames, must look like a polyp. At first all its frames
    count: an untrained head's best ones are chance, and it would learn those by heart.
    """

    def __init__(self, recipe: Recipe, prepared: Path, weights: Path | None) -> None:
        super().__init__(recipe, prepared)
        self.model = PatchScorer(recipe, weights)
        features = np.load(prepared / "features.npy", mmap_mode="r")
        self._features = features.reshape(len(self.frames), -1, *features.shape[1:])
        bags = bags_of(self.frames)
        training, self._validation = self._of(bags, "train"), self._of(bags, "val")
        labels = self._labels(training)
        self._positives = [bag for bag, label in zip(training, labels, strict=True) if label]
        self._negatives = np.concatenate(
            [b for b, label in zip(training, labels, strict=True) if not label]
        )
        rows = np.concatenate(training)
        some = self._read(rows[:: 1 + len(rows) // _FRAMES_FOR_STATISTICS]).flatten(0, 2).float()
        self.model.feature_mean, self.model.feature_spread = some.mean(0), some.std(0) + 1e-4

    def __len__(self) -> int:
        return max(len(self._positives), _MIN_BAGS_AN_EPOCH)

    def __getitem__(self, draw: Draw) -> Batch:
        drawn = [self._positives[index % len(self._positives)] for index in draw.indices]
        fitting = np.cumsum([*map(len, drawn)]) <= _MAX_BAG_FRAMES_A_BATCH
        positives = drawn[: max(1, int(fitting.sum()))]
        rows = np.concatenate(positives)
        random = draw.random(self.recipe.training.seed)
        rows = np.append(rows, random.choice(self._negatives, len(rows)))
        copies = random.integers(self._features.shape[1], size=len(rows))
        sizes = torch.tensor([len(bag) for bag in positives])
        share = torch.tensor(_TOP_FRAME_SHARE ** min(1, draw.progress / _NARROWED_BY))
        return {"features": self._read(rows, copies), "sizes": sizes, "share": share}

    def loss(self, forward: Forward, batch: Batch) -> Tensor:
        maps = forward(batch["features"])
        bags = self._frame_scores(maps).split(2 * batch["sizes"].tolist())
        scores = torch.stack([_bag_score(bag, batch["share"].item()) for bag in bags])
        positives, negatives = scores.chunk(2)
        return F.softplus(-positives).mean() + F.softplus(negatives).mean()

    def validate(self, forward: Forward) -> dict[str, float]:
        maps = (forward(self._read(np.array(bag))) for bag in self._validation)
        scores = np.array([_bag_score(self._frame_scores(one)).item() for one in maps])
        return {"roc_auc": roc_auc(self._labels(self._validation), scores)}

    def _frame_scores(self, maps: Tensor) -> Tensor:
        return maps.flatten(1).topk(self.recipe.model.top_patches).values.mean(dim=1)

    def _read(self, rows: np.ndarray, copies: np.ndarray | int = 0) -> Tensor:
        return torch.from_numpy(self._features[rows, copies])


def _bag_score(frame_scores: Tensor, share: float = _TOP_FRAME_SHARE) -> Tensor:
    return frame_scores.topk(math.ceil(share * len(frame_scores))).values.mean()


class ClipJob(_Frames):
    """As published: each clip takes its video's label."""

    def __init__(self, recipe: Recipe, prepared: Path, weights: Path | None) -> None:
        super().__init__(recipe, prepared)
        self.model = VideoClassifier(recipe.model.network, weights)
        self._crops = Shards(prepared / "frames")
        clips = clips_of(self.frames, recipe.clips.length)
        self._training, self._validation = self._of(clips, "train"), self._of(clips, "val")

    def __len__(self) -> int:
        return len(self._training)

    def __getitem__(self, draw: Draw) -> Batch:
        clips = [self._training[index] for index in draw.indices]
        return {
            "clips": self._pixels(clips, draw.random(self.recipe.training.seed)),
            "labels": torch.from_numpy(self._labels(clips)).float(),
            "is_frozen": torch.tensor(draw.progress < self.recipe.model.frozen_fraction),
        }

    def loss(self, forward: Forward, batch: Batch) -> Tensor:
        logits = forward(batch["clips"], batch["is_frozen"]).mean(dim=(1, 2, 3))
        return F.binary_cross_entropy_with_logits(logits, batch["labels"])

    def validate(self, forward: Forward) -> dict[str, float]:
        clips, size = self._validation, self.recipe.training.batch_size
        batches = (self._pixels(clips[at : at + size]) for at in range(0, len(clips), size))
        logits = torch.cat([forward(batch).mean(dim=(1, 2, 3)) for batch in batches])
        return {"roc_auc": roc_auc(self._labels(clips), logits.cpu().numpy())}

    def _pixels(self, clips: list[Rows], random: np.random.Generator | None = None) -> Tensor:
        """Shorter clips repeat until they are as long as the longest."""
        length = padded_length(max(map(len, clips)), self.recipe)
        batch = []
        for rows in clips:
            crops = np.stack([self._crops[row] for row in rows])
            canvases, _ = placed(
                crops, self.frames[rows[0]].view_xyxy, self.recipe.image_size, random
            )
            batch.append(canvases[np.arange(length) % len(rows)])
        return torch.from_numpy(np.stack(batch))
