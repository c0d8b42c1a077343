"""From trained weights to a bundle with its one threshold."""

import shutil
import tempfile
from pathlib import Path

import cv2
import numpy as np

from polypflow.data.shards import Shards
from polypflow.detection.decoding import STRIDES
from polypflow.detection.metrics import Results, choose_threshold
from polypflow.detection.model import build_model
from polypflow.detection.predictor import Predictor
from polypflow.detection.recipe import Recipe
from polypflow.evaluation.drift import score_reference
from polypflow.runtime.export import Trained, blank_picture, export_network, quantize
from polypflow.store.bundles import Bundle, Description, Int8

_CALIBRATION_PICTURES = 200
_SCORE_TIE = 0.005


def export(recipe: Recipe, trained: Trained, folder: Path) -> Description:
    """Size and threshold are chosen with the exported network, which is the one that is served."""
    with tempfile.TemporaryDirectory() as scratch:
        tried = {size: _at_size(recipe, trained, size, Path(scratch)) for size in _sizes(recipe)}
        best = max(_score(results) for _, results in tried.values())
        # Near-ties go to the larger size, which sees small polyps better.
        size = max(size for size, (_, its) in tried.items() if _score(its) >= best - _SCORE_TIE)
        bundle, results = tried[size]
        shutil.copytree(bundle.folder, folder, dirs_exist_ok=True)
    description = bundle.description
    if recipe.export.int8:
        results = _with_int8(recipe, trained, Bundle(folder, description), results)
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


def _sizes(recipe: Recipe) -> set[int]:
    stride, fractions = max(STRIDES), recipe.export.size_fractions
    return {stride * max(2, round(one * recipe.image_size / stride)) for one in fractions}


def _at_size(recipe: Recipe, trained: Trained, size: int, parent: Path) -> tuple[Bundle, Results]:
    (folder := parent / str(size)).mkdir()
    export_network(build_model(recipe), trained.weights, folder, blank_picture(size))
    description = Description(
        task="detection",
        recipe=recipe.model_dump(mode="json"),
        preprocessing={"crop": "field of view", "image_size": size},
        thresholds={},
    )
    bundle = Bundle(folder, description)
    validation = [sample for sample in trained.samples if sample.split == "val"]
    predictor = Predictor(bundle, many=True)
    return bundle, Results.of(predictor, validation, trained.cache, f"Validating at {size} px")


def _score(results: Results) -> float:
    return results.matches.average_precision()["map50_95"]


def _with_int8(recipe: Recipe, trained: Trained, bundle: Bundle, in_float: Results) -> Results:
    """The validation results of whichever graph is kept."""
    pictures = Shards(trained.prepared / "train")
    rows = np.linspace(0, len(pictures) - 1, min(len(pictures), _CALIBRATION_PICTURES), dtype=int)
    with tempfile.TemporaryDirectory() as name:
        trial = Bundle(Path(name), bundle.description)
        size = bundle.description.preprocessing["image_size"]
        quantize(bundle.folder, trial.folder, [cv2.resize(pictures[r], (size, size)) for r in rows])
        predictor = Predictor(trial, many=True, on_cpu=True)
        in_int8 = Results.of(predictor, in_float.samples, trained.cache, "Trying int8")
        before, after = _score(in_float), _score(in_int8)
        is_kept = before - after <= recipe.export.max_int8_loss
        bundle.description.int8 = Int8(kept=is_kept, float_score=before, int8_score=after)
        if is_kept:
            shutil.copytree(trial.folder, bundle.folder, dirs_exist_ok=True)
    return in_int8 if is_kept else in_float
