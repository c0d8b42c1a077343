"""From trained weights to a bundle with its calibration and thresholds."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch

from polypflow.data.manifest import Sample
from polypflow.risk.captures import captures_of
from polypflow.risk.context import Vocabulary
from polypflow.risk.judge import JUDGE_FILE, MAX_FAMILIAR_CAPTURES, Judge
from polypflow.risk.model import Classifier
from polypflow.risk.predictor import Predictor
from polypflow.risk.recipe import Recipe
from polypflow.risk.selection import shows_whole_view
from polypflow.runtime.export import blank_picture, export_network
from polypflow.store.bundles import Bundle, Description


def export(
    recipe: Recipe, weights: Path, samples: Sequence[Sample], folder: Path, cache: Path
) -> Description:
    """It is calibrated with the exported network, which is the one that will be served."""
    training, validation = (
        captures_of([sample for sample in samples if sample.split == split])
        for split in ("train", "val")
    )
    vocabulary = Vocabulary.of(training, recipe.model)
    examples = blank_picture(recipe.image_size), torch.from_numpy(vocabulary.encode(1, {})[None])
    export_network(Classifier(recipe, vocabulary, None), weights, folder, *examples)
    description = Description(
        task="risk",
        recipe=recipe.model_dump(mode="json"),
        preprocessing={
            "crop": "field of view" if all(map(shows_whole_view, samples)) else "lesion",
            "image_size": recipe.image_size,
            "vocabulary": vocabulary.model_dump(),
        },
        thresholds={},
    )
    predictor = Predictor(Bundle(folder, description), many=True)
    some = training[:: math.ceil(len(training) / MAX_FAMILIAR_CAPTURES)]
    judge = Judge.fit(
        recipe.decision,
        lambda: predictor.measure(some, cache, "Learning the familiar"),
        predictor.measure(validation, cache, "Calibrating"),
        validation,
    )
    (folder / JUDGE_FILE).write_text(judge.model_dump_json())
    description.thresholds = judge.model_dump(
        include={"benign_below", "premalignant_from", "cutoff"}
    )
    return description
