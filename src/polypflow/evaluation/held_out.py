"""Which of the user's samples may fairly test a model."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from polypflow.data.manifest import Sample
from polypflow.data.snapshot import Snapshot
from polypflow.errors import InputError
from polypflow.evaluation.seen import were_seen
from polypflow.store.bundles import Bundle
from polypflow.tasks import part_of
from polypflow.workspace import Workspace


@dataclass(frozen=True)
class HeldOut:
    unthinned: list[Sample]
    """All that may test it, before the task has picked frames from them."""
    samples: list[Sample]
    left_out: dict[str, list[str]]
    """Files, by the reason that completes "Left out 3 samples that ..."."""

    @property
    def notes(self) -> list[str]:
        return [
            f"Left out {len(files):,} samples that {why}." for why, files in self.left_out.items()
        ]


def held_out(
    snapshot: Snapshot, bundles: Sequence[Bundle], workspace: Workspace, *, only_test_split: bool
) -> HeldOut:
    """What none of the models has seen, picked as the first one's recipe says."""
    bundle = bundles[0]
    task = bundle.description.task
    selection = part_of(task, "selection")
    samples = [s for s in snapshot.samples if s.split == "test" or not only_test_split]
    kept, left_out = [], defaultdict(list)
    seen = np.any([were_seen(samples, one, workspace) for one in bundles], axis=0)
    for sample, was_seen in zip(samples, seen, strict=True):
        if was_seen:
            left_out["the model saw in training, or that share a patient with one"].append(
                sample.file
            )
        elif sample.model_labelled:
            left_out["a model labelled"].append(sample.file)
        elif not selection.is_usable(sample):
            left_out[f"lack the labels for {task}"].append(sample.file)
        else:
            kept.append(sample)
    usable = {sample.file for sample in snapshot.samples}
    if unusable := sorted({sample.file for sample in snapshot.readable} - usable):
        left_out["lack usable labels, as `polypflow validate` shows"] = unusable

    recipe = part_of(task, "recipe").Recipe.model_validate(bundle.description.recipe)
    test = HeldOut(kept, selection.for_testing(kept, recipe, workspace), dict(left_out))
    if not test.samples:
        raise InputError(" ".join(["Nothing is left to test on.", *test.notes, "Give other data."]))
    return test
