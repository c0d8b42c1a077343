"""The one risk model behind evaluation, `predict` and the server."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from polypflow import progress
from polypflow.data.field_of_view import crop_view
from polypflow.data.manifest import Box
from polypflow.data.media.frames import load_pictures
from polypflow.data.media.images import Picture
from polypflow.evaluation.degradation import Alter, unaltered
from polypflow.risk.captures import DECODE_SIDE, Capture, area_share, crop_box, quality_of
from polypflow.risk.context import Vocabulary
from polypflow.risk.judge import JUDGE_FILE, Judge, Measures
from polypflow.risk.recipe import Recipe
from polypflow.runtime.engines import map_predictions, open_engine
from polypflow.store.bundles import Bundle

if TYPE_CHECKING:
    from torch import nn

Columns = Mapping[str, str | None]
Reading = tuple[np.ndarray, tuple[float, float]]
"""The network's output for a capture, and the capture's quality."""

_HEAT_CELLS = 6


class Predictor:
    def __init__(self, bundle: Bundle, *, many: bool = False) -> None:
        self.bundle, description = bundle, bundle.description
        self.recipe = Recipe.model_validate(description.recipe)
        self.judges_whole_views = description.preprocessing["crop"] == "field of view"
        self._vocabulary = Vocabulary.model_validate(description.preprocessing["vocabulary"])
        self._engine = open_engine(bundle, self.build_model, many=many)

    @cached_property
    def judge(self) -> Judge:
        return Judge.model_validate_json((self.bundle.folder / JUDGE_FILE).read_bytes())

    def read(self, picture: Picture, view: Box, box: Box, columns: Columns) -> Reading:
        crop, context = self._inputs(picture, view, box, columns)
        return self._engine(crop, context), quality_of(crop, picture, view)

    def measure(
        self, captures: Sequence[Capture], cache: Path, label: str, alter: Alter = unaltered
    ) -> Measures:
        def read(pair: tuple[Capture, Picture]) -> Reading:
            one, picture = pair
            picture = alter(picture)
            return self.read(picture, one.sample.view_xyxy, one.lesion.box_xyxy, one.columns)

        pictures = load_pictures([capture.sample for capture in captures], DECODE_SIDE, cache)
        readings = map_predictions(read, zip(captures, pictures, strict=True))
        return measures_of(list(progress.track(label, readings, len(captures))))

    def heat_map(self, picture: Picture, view: Box, box: Box, columns: Columns) -> np.ndarray:
        """The crop, redder where blurring it out makes premalignancy less likely."""
        crop, context = self._inputs(picture, view, box, columns)
        size = len(crop)
        blurred, edges = (
            cv2.blur(crop, (size // 4,) * 2),
            np.linspace(0, size, _HEAT_CELLS + 2, dtype=int),
        )
        drops = np.full((_HEAT_CELLS, _HEAT_CELLS), self._engine(crop, context)[0])
        for row, column in np.ndindex(drops.shape):
            hidden, cell = (
                crop.copy(),
                np.s_[edges[row] : edges[row + 2], edges[column] : edges[column + 2]],
            )
            hidden[cell] = blurred[cell]
            drops[row, column] -= self._engine(hidden, context)[0]
        heat = cv2.resize(
            np.pad(drops * self.judge.slope, 1, mode="edge"),
            (size, size),
            interpolation=cv2.INTER_CUBIC,
        )
        levels = (127.5 + 127.5 * heat / (np.abs(heat).max() + 1e-6)).astype(np.uint8)
        colours = cv2.applyColorMap(levels, cv2.COLORMAP_JET)[..., ::-1]
        return cv2.addWeighted(crop, 0.6, colours, 0.4, 0)

    def _inputs(
        self, picture: Picture, view: Box, box: Box, columns: Columns
    ) -> tuple[np.ndarray, np.ndarray]:
        box = view if self.judges_whole_views else box
        region = crop_box(box, self.recipe.captures.margin, picture, view)
        context = self._vocabulary.encode(area_share(box, view), columns)
        return crop_view(picture, region, self.recipe.image_size), context

    def build_model(self) -> nn.Module:
        from polypflow.risk.model import Classifier

        return Classifier(self.recipe, self._vocabulary, None)


def measures_of(readings: Sequence[Reading]) -> Measures:
    outputs, qualities = zip(*readings, strict=True)
    return Measures.of(np.stack(outputs), np.array(qualities))
