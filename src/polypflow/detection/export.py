"""From trained weights to a bundle with its one threshold."""

from pathlib import Path

import numpy as np

from polypflow.detection.metrics import Results, choose_threshold
from polypflow.detection.model import build_model
from polypflow.detection.predictor import Predictor
from polypflow.detection.recipe import Recipe
from polypflow.evaluation.drift import score_reference
from polypflow.runtime.export import Trained, blank_picture, export_network
from polypflow.store.bundles import Bundle, Description


def export(recipe: Recipe, trained: Trained, folder: Path) -> Description:
    """The threshold is chosen with the exported network, which is the one that will be served."""
    export_network(build_model(recipe), trained.weights, folder, blank_picture(recipe.image_size))
    description = Description(
        task="detection",
        recipe=recipe.model_dump(mode="json"),
        preprocessing={"crop": "field of view", "image_size": recipe.image_size},
        thresholds={},
    )
    validation = [sample for sample in trained.samples if sample.split == "val"]
    predictor = Predictor(Bundle(folder, description), many=True)
    results = Results.of(predictor, validation, trained.cache, "Choosing the threshold")
    limit = recipe.threshold.max_false_alert_rate
    threshold = description.thresholds["confidence"] = choose_threshold(results, limit)
    scores = np.concatenate([image.scores for image in results.images])
    description.reference = score_reference(scores[scores >= threshold])
    if not results.alarm_scores.size:
        description.notes.append("The threshold was chosen without polyp-free frames.")
    elif (rate := (results.alarm_scores >= threshold).mean()) > limit:
        description.notes.append(
            f"No useful threshold keeps false alerts on validation frames within {limit:.0%}: "
            f"this one alerts on {rate:.0%}. Train longer, or on more polyp-free frames."
        )
    return description
