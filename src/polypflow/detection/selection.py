"""Which samples a detector learns from and is judged on."""

from collections.abc import Sequence

import numpy as np

from polypflow import progress
from polypflow.data.manifest import SPLITS, Sample
from polypflow.data.negatives import Alarm, spread_frames, training_negatives
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import Snapshot
from polypflow.detection.recipe import Recipe
from polypflow.errors import InputError
from polypflow.runtime.finder import open_predictor
from polypflow.workspace import Workspace


def labelled(snapshot: Snapshot, request: DataRequest, workspace: Workspace) -> Snapshot:
    return snapshot


def select(samples: Sequence[Sample], recipe: Recipe, workspace: Workspace) -> list[Sample]:
    """Every image with boxes, and polyp-free frames. The ratio bears on training alone."""
    unmarked = sum(not is_usable(sample) for sample in samples)
    if unmarked:
        progress.say(f"Left out {unmarked:,} files whose polyps have no box or mask.")
    can_be_tested = any(sample.lesions and not sample.model_labelled for sample in samples)
    chosen = []
    for split in SPLITS:
        # A picture of which one box is known can teach, but cannot measure.
        members = [
            s for s in samples if s.split == split and (split == "train" or not s.reviewed_xyxy)
        ]
        if not any(sample.lesions for sample in members) and (split != "test" or can_be_tested):
            raise InputError(
                f"The {split} split has no image with a box or mask. Detection needs some in each "
                "of train, val and test: add patients or sequences, or correct --splits."
            )
        if split == "train":
            chosen += _for_training(members, recipe, workspace)
        else:
            chosen += for_testing(members, recipe, workspace)
    return chosen


def is_usable(sample: Sample) -> bool:
    return bool(sample.lesions) or sample.presence == "none" or bool(sample.reviewed_xyxy)


def for_testing(samples: Sequence[Sample], recipe: Recipe, workspace: Workspace) -> list[Sample]:
    positives, negatives = _partition(samples)
    return positives + spread_frames(negatives, recipe.negatives.max_held_out)


def models_used(recipe: Recipe) -> list[str]:
    return [recipe.negatives.mine_with] if recipe.negatives.mine_with else []


def _for_training(samples: Sequence[Sample], recipe: Recipe, workspace: Workspace) -> list[Sample]:
    positives, negatives = _partition(samples)
    wanted = round(recipe.negatives.ratio * len(positives))
    miner = recipe.negatives.mine_with
    alarm = _alarm_of(miner, workspace) if miner else None
    taken = training_negatives(negatives, wanted, workspace.cache, alarm)
    if negatives and len(taken) < wanted:
        progress.say(
            f"Only {len(taken):,} of the {wanted:,} polyp-free frames wanted are distinct."
        )
    return positives + taken + [s for s in samples if s.reviewed_xyxy and not s.lesions]


def _partition(samples: Sequence[Sample]) -> tuple[list[Sample], list[Sample]]:
    return [s for s in samples if s.lesions], [s for s in samples if s.presence == "none"]


def _alarm_of(model: str, workspace: Workspace) -> Alarm:
    predictor = open_predictor("detection", model, workspace)

    def alarm(frames: Sequence[Sample]) -> np.ndarray:
        found = predictor.scan(frames, workspace.cache, "Finding hard negatives")
        return np.array([detections.scores.max(initial=0) for detections in found])

    return alarm
