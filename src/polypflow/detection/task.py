"""Detection as the training loop sees it: a model, batches, a loss and a validation score."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from polypflow.data.outlines import visible_boxes
from polypflow.data.overlays import draw_overlay
from polypflow.detection.augmentation import Augmenter, Example
from polypflow.detection.decoding import LOWEST_SCORE, STRIDES, decode
from polypflow.detection.loss import DetectionLoss
from polypflow.detection.mixing import mosaic, transplant
from polypflow.detection.model import build_model
from polypflow.detection.preparation import Examples, read_plan
from polypflow.detection.recipe import Recipe
from polypflow.evaluation.matching import Matches, Scored
from polypflow.training.job import Batch, Draw, Forward

_FULL_SIZE_FROM = 0.75
_MOSAIC_UNTIL = 0.85


class Task:
    score_name = "map50_95"
    is_replayable = True

    def __init__(self, recipe: Recipe, prepared: Path, weights: Path | None) -> None:
        self.recipe = recipe
        self.model = build_model(recipe, weights)
        self._plan = read_plan(prepared)
        self._training, self._validation = Examples(prepared / "train"), Examples(prepared / "val")
        self._is_partial = self._training.is_partial[self._plan[:, 0]]
        self._fully_labelled = np.flatnonzero(~self._is_partial)
        self._augmenter = Augmenter(recipe.augmentation, recipe.image_size)
        self._loss = DetectionLoss(recipe.loss)

    def __len__(self) -> int:
        return len(self._plan)

    def __getitem__(self, draw: Draw) -> Batch:
        random = draw.random(self.recipe.training.seed)
        self._augmenter.seed(int(random.integers(2**31)))
        config, size = self.recipe.augmentation, self._size_at(draw.progress)
        images = np.empty((len(draw.indices), size, size, 3), np.uint8)
        boxes, known = [], np.tile(np.array([0, 0, size, size], np.float32), (len(images), 1))
        for image, its_known, row in zip(images, known, draw.indices, strict=True):
            may_mix = draw.progress < _MOSAIC_UNTIL and not self._is_partial[row]
            if may_mix and random.random() < config.mosaic_probability:
                rows = random.permutation([row, *random.choice(self._fully_labelled, 3)])
                example = mosaic([self._example(one, size // 2, random) for one in rows])
            else:
                example = self._example(row, size, random)
            image[:] = example.rgb
            boxes.append(visible_boxes(example.outlines, size))
            if example.reviewed:
                its_known[:] = visible_boxes(example.reviewed, size).sum(axis=0)  # one, or none
            elif random.random() < config.overlay_probability:
                draw_overlay(image, boxes[-1], random)
        padded = pad_sequence([torch.from_numpy(one) for one in boxes], batch_first=True)
        return {
            "images": torch.from_numpy(images),
            "boxes_xyxy": padded,
            "known_xyxy": torch.from_numpy(known),
        }

    def learning_rate_factor(self, parameter_name: str) -> float:
        in_backbone = ".backbone." in parameter_name
        return self.recipe.model.backbone_learning_rate_factor if in_backbone else 1

    def loss(self, forward: Forward, batch: Batch) -> Tensor:
        images = batch["images"]
        return self._loss(
            forward(images), batch["boxes_xyxy"], images.shape[1], batch["known_xyxy"]
        )

    def validate(self, forward: Forward) -> dict[str, float]:
        """Polyp-free frames take part, so weights that alarm on them score lower."""
        size, batch_size = self.recipe.image_size, self.recipe.training.batch_size
        scored = []
        for start in range(0, len(self._validation), batch_size):
            stop = min(start + batch_size, len(self._validation))
            examples = [self._validation[index] for index in range(start, stop)]
            logits = forward(torch.from_numpy(np.stack([one.rgb for one in examples])))
            for example, its_logits in zip(examples, logits.cpu().numpy(), strict=True):
                found = decode(its_logits, size, LOWEST_SCORE)
                truth = visible_boxes(example.outlines, size)
                scored.append(Scored(truth, found.boxes_xyxy, found.scores, size**2))
        return Matches.of(scored).average_precision()

    def _example(self, row: int, size: int, random: np.random.Generator) -> Example:
        picture, view = self._plan[row]
        example = self._training[picture]
        if (
            not (example.outlines or example.reviewed)
            and random.random() < self.recipe.augmentation.transplant_probability
        ):
            donor = self._training[int(random.choice(self._training.with_polyps))]
            example = transplant(donor, example, random)
        return self._augmenter.vary(self._augmenter.view(example, view).resized(size))

    def _size_at(self, progress: float) -> int:
        start = self.recipe.augmentation.start_size_fraction
        fraction = np.interp(progress, (0, _FULL_SIZE_FROM), (start, 1))
        stride = max(STRIDES)
        return stride * max(2, round(fraction * self.recipe.image_size / stride))
