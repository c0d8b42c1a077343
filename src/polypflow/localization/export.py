"""From trained weights to a bundle, with its segmenter and its thresholds."""

from pathlib import Path

import numpy as np
from safetensors.torch import save_file

from polypflow.localization.clips import bags_of
from polypflow.localization.model import build_model
from polypflow.localization.predictor import SEGMENTER_FILE, Predictor
from polypflow.localization.recipe import Recipe
from polypflow.localization.sam_weights import read_sam_weights
from polypflow.localization.scanning import scan
from polypflow.localization.weights import fetch_segmenter
from polypflow.runtime.export import Trained, blank_picture, export_network
from polypflow.store.bundles import Bundle, Description

_MAX_THRESHOLD_FRAMES = 2000
_EVEN_ODDS = 0.5
_EXAMPLE_FRAMES = 16  # An axis that shrank to one would be exported as always being one.


def export(recipe: Recipe, trained: Trained, folder: Path) -> Description:
    length = _EXAMPLE_FRAMES if recipe.is_video_network else 1
    clip = blank_picture(recipe.image_size)[None].repeat(1, length, 1, 1, 1)
    free_axis = 1 if recipe.is_video_network else None
    export_network(build_model(recipe), trained.weights, folder, clip, free_axis=free_axis)
    if recipe.segmenter:
        segmenter = read_sam_weights(fetch_segmenter(recipe.segmenter, trained.cache))
        save_file(
            {key: value.contiguous() for key, value in segmenter.items()}, folder / SEGMENTER_FILE
        )
    description = Description(
        task="localization",
        recipe=recipe.model_dump(mode="json"),
        preprocessing={"crop": "field of view", "image_size": recipe.image_size},
        thresholds={"mask": 0, "clip": _EVEN_ODDS, "video": _EVEN_ODDS},
    )
    if (rate := recipe.maps.max_false_alert_rate) is not None:
        negatives = [
            one for one in trained.samples if one.split == "val" and one.presence == "none"
        ]
        negatives = negatives[:: 1 + len(negatives) // _MAX_THRESHOLD_FRAMES]
        predictor = Predictor(Bundle(folder, description), many=True)
        looks = scan(predictor, negatives, "Choosing the threshold")
        confidences = np.concatenate([look.confidences for _, look in looks])
        peaks = np.array([confidences[bag].max() for bag in bags_of(negatives)])
        by_frame = _rarely_passed(confidences, rate)
        by_video = max(by_frame, _rarely_passed(peaks, rate))
        description.thresholds = {"mask": by_frame, "clip": by_frame, "video": by_video}
    return description


def _rarely_passed(confidences: np.ndarray, rate: float) -> float:
    limit = np.quantile(confidences, 1 - rate, method="weibull")
    return max(_EVEN_ODDS, float(np.nextafter(limit, 1)))
