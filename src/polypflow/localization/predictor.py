"""The one localizer behind evaluation, `predict`, `label` and the server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from polypflow.data.field_of_view import crop_view, from_view, to_view
from polypflow.data.manifest import Box
from polypflow.data.media.images import Picture
from polypflow.data.media.masks import outline_of_mask
from polypflow.evaluation.classification import sigmoid
from polypflow.localization import maps, refinement
from polypflow.localization.canvas import placed
from polypflow.localization.recipe import Recipe
from polypflow.runtime.engines import open_engine
from polypflow.store.bundles import Bundle

if TYPE_CHECKING:
    from torch import nn

    from polypflow.localization.segmenter import Encoded, Segmenter

SEGMENTER_FILE = "segmenter.safetensors"

_MIN_BOX_FILL = 0.5


class Method(NamedTuple):
    five_views: bool
    refined: bool


MAP_ONLY = Method(five_views=False, refined=False)


@dataclass(frozen=True)
class Located:
    """A frame's polyp. The mask is square, and spans the field of view."""

    mask: np.ndarray
    view: Box

    @property
    def box_xyxy(self) -> np.ndarray:
        return from_view(maps.box_of(self.mask), self.view, len(self.mask))

    @property
    def outline_xy(self) -> np.ndarray:
        """(K, 2), in the original's pixels."""
        return from_view(np.reshape(outline_of_mask(self.mask), (-1, 2)), self.view, len(self.mask))

    def full_mask(self, width: int, height: int) -> np.ndarray:
        """In the original's pixels."""
        x1, y1, x2, y2 = map(round, self.view)
        full = np.zeros((height, width), bool)
        full[y1:y2, x1:x2] = cv2.resize(self.mask.view(np.uint8) * 255, (x2 - x1, y2 - y1)) > 127
        return full


class Predictor:
    def __init__(self, bundle: Bundle, *, many: bool = False) -> None:
        self.bundle, self.recipe = bundle, Recipe.model_validate(bundle.description.recipe)
        # A video network's five views come one after another, and each needs every core.
        many = many and not self.recipe.is_video_network
        self.engine = open_engine(bundle, self.build_model, many=many)
        config = self.recipe.segmenter
        self.method = Method(self.recipe.maps.five_views, refined=config is not None)
        self.decode_side = max(self.recipe.image_size, config.image_size if config else 0)

    @cached_property
    def segmenter(self) -> Segmenter:
        from polypflow.localization.segmenter import Segmenter

        assert self.recipe.segmenter
        return Segmenter(self.bundle.folder / SEGMENTER_FILE, self.recipe.segmenter.image_size)

    def look_at(self, pictures: Sequence[Picture], view: Box) -> Look:
        return Look(self, pictures, view)

    def build_model(self) -> nn.Module:
        from polypflow.localization.model import build_model

        return build_model(self.recipe)


class Look:
    """One clip. What several methods need is worked out once, and only when one asks."""

    def __init__(self, predictor: Predictor, pictures: Sequence[Picture], view: Box) -> None:
        self._predictor, self._recipe = predictor, predictor.recipe
        self.pictures, self.view, self._size = pictures, view, predictor.recipe.image_size
        self._frames = np.stack([crop_view(picture, view, self._size) for picture in pictures])
        self._filled: tuple[slice, slice] = np.s_[:, :]
        if self._recipe.is_video_network:
            self._frames, self._filled = placed(self._frames, view, self._size)
        self._activations = self._activate(self._frames)
        self._encoded: Callable[[int], Encoded] = cache(_encoder(predictor, pictures, view))

    @cached_property
    def confidences(self) -> np.ndarray:
        """(T,): that each frame shows a polyp."""
        cells = self._activations.astype(float).reshape(len(self._activations), -1)
        return sigmoid(cells.mean(axis=1) if self._recipe.is_video_network else cells.max(axis=1))

    @property
    def probability(self) -> float:
        """That the clip does."""
        if self._recipe.is_video_network:
            return float(sigmoid(self._activations.mean()))
        return float(self.confidences.max())

    def maps(self, *, five_views: bool = False) -> np.ndarray:
        """(T, S, S), spanning the field of view."""
        scored = maps.score_maps if self._recipe.is_video_network else np.asarray
        whole = maps.enlarged(scored(self._activations), self._size)
        if five_views:
            whole = maps.fuse_five_views(
                self._frames, whole, lambda part: scored(self._activate(part))
            )
        return self._of_view(whole)

    def locate(self, method: Method, min_confidence: float) -> list[Located | None]:
        shown = self.confidences >= min_confidence
        if not shown.any():
            return [None] * len(shown)
        config = self._recipe.segmenter
        if method.refined and config and config.prompts == "tracks":
            its_maps = self.maps(five_views=method.five_views)
            masks = list(
                refinement.masks_by_tracks(self._predictor.segmenter, self._encoded, its_maps)
            )
        else:
            masks = self._rough_masks(method)
            for index in np.flatnonzero(shown).tolist() if method.refined else ():
                if masks[index].any():
                    masks[index] = refinement.sharpened(
                        self._predictor.segmenter, self._encoded(index), masks[index]
                    )
        return [
            Located(m, self.view) if s and m.any() else None
            for m, s in zip(masks, shown, strict=True)
        ]

    def outline(self, index: int, box_xyxy: Box) -> Located | None:
        """Of a polyp that a detector has found: SAM's mask for its box, else the map within it.

        None where that fills too little of the box, or all of it, to be the polyp's shape.
        """
        x1, y1, x2, y2 = to_view(np.array(box_xyxy), self.view, self._size).clip(0, self._size - 1)
        box = np.s_[int(y1) : int(y2) + 1, int(x1) : int(x2) + 1]
        mask = np.zeros((self._size, self._size), bool)
        mask[box] = True
        if self._recipe.segmenter:
            mask = refinement.sharpened(self._predictor.segmenter, self._encoded(index), mask)
        else:
            heights = maps.relative_heights(self.maps()[index])[box]
            mask[box] = maps.part_with_peak(heights, self._recipe.maps.mask_level)
        return Located(mask, self.view) if _MIN_BOX_FILL <= mask[box].mean() < 1 else None

    def _rough_masks(self, method: Method) -> list[np.ndarray]:
        level = self._recipe.maps.mask_level
        if self._recipe.is_video_network and not method.five_views:
            activations = self._of_view(maps.enlarged(self._activations, self._size))
            return [maps.activation_mask(one, level) for one in activations]
        heights = map(maps.relative_heights, self.maps(five_views=method.five_views))
        return [maps.part_with_peak(one, level) for one in heights]

    def _activate(self, frames: np.ndarray) -> np.ndarray:
        """(T, h, w), also where the network has fewer steps in time."""
        engine, count = self._predictor.engine, len(frames)
        if not self._recipe.is_video_network:
            return np.concatenate([engine(frame[None]) for frame in frames])
        length = maps.padded_length(count, self._recipe)
        activations = engine(frames[np.arange(length) % count])
        return activations[np.arange(count) * len(activations) // length]

    def _of_view(self, on_canvas: np.ndarray) -> np.ndarray:
        return maps.enlarged(on_canvas[:, *self._filled], self._size)


def _encoder(
    predictor: Predictor, pictures: Sequence[Picture], view: Box
) -> Callable[[int], Encoded]:
    # Not a method: a cache of one would tie the Look to itself, and keep its frames alive.
    def encode(index: int) -> Encoded:
        segmenter = predictor.segmenter
        return segmenter.encode(crop_view(pictures[index], view, segmenter.image_size))

    return encode
