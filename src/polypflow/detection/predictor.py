"""The one detector behind evaluation, `predict` and the server."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from polypflow import progress
from polypflow.data.field_of_view import crop_view, from_view, picture_view
from polypflow.data.manifest import Box, Sample
from polypflow.data.media.frames import load_pictures
from polypflow.data.media.images import Picture
from polypflow.detection.decoding import LOWEST_SCORE, Detections, decode
from polypflow.detection.recipe import Recipe
from polypflow.evaluation.degradation import Alter, unaltered
from polypflow.runtime.engines import map_predictions, open_engine
from polypflow.store.bundles import Bundle

if TYPE_CHECKING:
    from torch import nn

LETTERBOX = "letterbox"
_PADDING_GREY = 114


class Predictor:
    def __init__(self, bundle: Bundle, *, many: bool = False, on_cpu: bool = False) -> None:
        self.bundle = bundle
        self.image_size: int = bundle.description.preprocessing["image_size"]
        self._engine = open_engine(bundle, None if on_cpu else self.build_model, many=many)

    @property
    def threshold(self) -> float:
        return self.bundle.description.thresholds["confidence"]

    def detect(self, picture: Picture, min_score: float, view: Box | None = None) -> Detections:
        """Boxes in the original's pixels. The field of view is found here unless it is given."""
        size = self.image_size
        if self.bundle.description.preprocessing["crop"] == LETTERBOX:
            square, view = letterboxed(picture, size)
        else:
            view = view or picture_view(picture)
            square = crop_view(picture, view, size)
        found = decode(self._engine(square), size, min_score)
        limits = np.array([picture.width, picture.height] * 2, np.float32)
        return Detections(from_view(found.boxes_xyxy, view, size).clip(0, limits), found.scores)

    def answer(self, picture: Picture, view: Box | None = None) -> dict[str, Any]:
        """What `predict` prints and the server returns: detections at the bundle's threshold."""
        found = self.detect(picture, self.threshold, view)
        boxes, scores = found.boxes_xyxy.astype(float).round(1), found.scores.astype(float).round(4)
        detections = [
            {"box": box, "score": score}
            for box, score in zip(boxes.tolist(), scores.tolist(), strict=True)
        ]
        return {"width": picture.width, "height": picture.height, "detections": detections}

    def scan(
        self, samples: Sequence[Sample], cache: Path, label: str, alter: Alter = unaltered
    ) -> Iterator[Detections]:
        """Every detection, however faint, in each sample."""

        def detect(pair: tuple[Sample, Picture]) -> Detections:
            sample, picture = pair
            view = sample.view_xyxy if sample.media == "video" else None
            return self.detect(alter(picture), LOWEST_SCORE, view)

        pairs = zip(samples, load_pictures(samples, self.image_size, cache), strict=True)
        return progress.track(label, map_predictions(detect, pairs), len(samples))

    def build_model(self) -> nn.Module:
        from polypflow.detection.model import Detector, Foreign, build_model

        if architecture := self.bundle.description.preprocessing.get("architecture"):
            return Detector(Foreign(**architecture))
        return build_model(Recipe.model_validate(self.bundle.description.recipe))


def letterboxed(picture: Picture, size: int) -> tuple[np.ndarray, Box]:
    """The whole picture in a grey square, as Ultralytics trains, and what that square spans."""
    scale = size / max(picture.width, picture.height)
    width, height = (max(1, round(side * scale)) for side in (picture.width, picture.height))
    left, top = (size - width) // 2, (size - height) // 2
    square = np.full((size, size, 3), _PADDING_GREY, np.uint8)
    square[top : top + height, left : left + width] = cv2.resize(picture.rgb, (width, height))
    return square, (-left / scale, -top / scale, (size - left) / scale, (size - top) / scale)
