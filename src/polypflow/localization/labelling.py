"""`polypflow label`: from video-level labels to frames with boxes and outlines."""

from collections.abc import Iterator, Sequence

import numpy as np

from polypflow.data.label_sets import LabelledFrame
from polypflow.data.manifest import Lesion, Sample
from polypflow.data.media.masks import outline_of_mask
from polypflow.localization.clips import bags_of, sample_clips
from polypflow.localization.predictor import MAP_ONLY, Located, Predictor
from polypflow.localization.recipe import Clips
from polypflow.localization.scanning import scan


def label_frames(
    predictor: Predictor, samples: Sequence[Sample], max_per_video: int, *, quick: bool
) -> Iterator[LabelledFrame]:
    """A frame of a positive video in which nothing is found is unknown, and so left out."""
    length = predictor.recipe.clips.length
    frames = sample_clips(
        samples, Clips(length=length, max_per_video=max(1, max_per_video // length))
    )
    alone = {bag[0] for bag in bags_of(frames) if len(bag) == 1}
    method = MAP_ONLY if quick else predictor.method
    for rows, look in scan(predictor, frames, "Labelling"):
        is_free = frames[rows[0]].presence == "none"
        # A lone still's label says that the polyp is there, however faint it looks. Most frames of
        # a video show none, so there it takes what polyp-free videos hardly ever reach.
        least = 0 if rows[0] in alone else predictor.bundle.description.thresholds["video"]
        located = look.locate(method, np.inf if is_free else least)
        for row, picture, found, confidence in zip(
            rows, look.pictures, located, look.confidences, strict=True
        ):
            if found or is_free:
                certainty = 1 - confidence if is_free else confidence
                yield LabelledFrame(frames[row], picture, _lesions(found), float(certainty))


def _lesions(found: Located | None) -> tuple[Lesion, ...]:
    """In shares of the field of view."""
    if not found:
        return ()
    outline = np.reshape(outline_of_mask(found.mask), (-1, 2)) / len(found.mask)
    (x1, y1), (x2, y2) = outline.min(axis=0).tolist(), outline.max(axis=0).tolist()
    return (Lesion((x1, y1, x2, y2), tuple(outline.ravel().tolist())),)
