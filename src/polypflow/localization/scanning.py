"""A localizer's look at each clip of a manifest's frames."""

from collections.abc import Iterator, Sequence
from itertools import islice

from polypflow import progress
from polypflow.data.manifest import Sample
from polypflow.data.media.frames import load_pictures
from polypflow.evaluation.degradation import Alter, unaltered
from polypflow.localization.clips import Rows, clips_of
from polypflow.localization.predictor import Look, Predictor


def scan(
    predictor: Predictor, frames: Sequence[Sample], label: str, alter: Alter = unaltered
) -> Iterator[tuple[Rows, Look]]:
    clips = clips_of(frames, predictor.recipe.clips.length)
    pictures = map(alter, load_pictures(frames, predictor.decode_side))
    for rows in progress.track(label, clips, len(clips)):
        yield rows, predictor.look_at(list(islice(pictures, len(rows))), frames[rows[0]].view_xyxy)
