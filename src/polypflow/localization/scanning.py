"""A localizer's look at each clip of a manifest's frames."""

from collections.abc import Iterator, Sequence
from itertools import islice

from polypflow import progress
from polypflow.data.manifest import Sample
from polypflow.data.media.frames import load_pictures
from polypflow.evaluation.degradation import Alter, unaltered
from polypflow.localization.clips import Rows, clips_of
from polypflow.localization.predictor import Look, Predictor
from polypflow.runtime.engines import map_predictions


def scan(
    predictor: Predictor, frames: Sequence[Sample], label: str, alter: Alter = unaltered
) -> Iterator[tuple[Rows, Look]]:
    clips = clips_of(frames, predictor.recipe.clips.length)
    pictures = map(alter, load_pictures(frames, predictor.decode_side))
    loaded = ((list(islice(pictures, len(rows))), frames[rows[0]].view_xyxy) for rows in clips)
    looks = map_predictions(lambda clip: predictor.look_at(*clip), loaded)
    return progress.track(label, zip(clips, looks, strict=True), len(clips))
