"""Which frames a localizer learns from and is judged on."""

from collections.abc import Sequence
from dataclasses import replace

from polypflow.data.manifest import SPLITS, Sample
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import Snapshot
from polypflow.errors import InputError
from polypflow.localization.clips import sample_clips
from polypflow.localization.recipe import Recipe
from polypflow.workspace import Workspace


def labelled(snapshot: Snapshot, request: DataRequest, workspace: Workspace) -> Snapshot:
    return snapshot


def select(samples: Sequence[Sample], recipe: Recipe, workspace: Workspace) -> list[Sample]:
    """Boxes and masks are dropped here from all but test data, so no later step can learn one."""
    for split in SPLITS:
        if missing := {"polyp", "none"} - {s.presence for s in samples if s.split == split}:
            kind = "with" if "polyp" in missing else "without"
            raise InputError(
                f"The {split} split has nothing {kind} a polyp. Localization needs both in each of "
                "train, val and test: add videos or --negatives, or correct --splits."
            )
    blind = [s if s.split == "test" else replace(s, lesions=()) for s in samples if is_usable(s)]
    return [
        frame
        for split in SPLITS
        for frame in sample_clips([s for s in blind if s.split == split], recipe.clips)
    ]


def is_usable(sample: Sample) -> bool:
    return sample.presence != "unknown"


def for_testing(samples: Sequence[Sample], recipe: Recipe, workspace: Workspace) -> list[Sample]:
    return sample_clips(samples, recipe.clips)


def models_used(recipe: Recipe) -> list[str]:
    return []
