"""Which captures a risk model learns from and is judged on. Each leaves here with a box."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from polypflow import progress
from polypflow.data.manifest import SPLITS, Lesion, Sample
from polypflow.data.media.frames import load_pictures
from polypflow.data.pathology import with_histology
from polypflow.errors import InputError
from polypflow.risk.captures import DECODE_SIDE, captures_of
from polypflow.risk.recipe import Recipe
from polypflow.runtime.finder import finder_of, open_predictor
from polypflow.workspace import Workspace

labelled = with_histology

_WHOLE_VIEW = "whole view"


def select(samples: Sequence[Sample], recipe: Recipe, workspace: Workspace) -> list[Sample]:
    chosen = for_testing(samples, recipe, workspace)
    if any(map(shows_whole_view, chosen)) and not all(map(shows_whole_view, chosen)):
        # Otherwise the framing alone would tell the sources, and perhaps the classes, apart.
        progress.say("Some captures have no box, so all are judged whole. See captures.find_with.")
        chosen = [*map(as_whole_view, chosen)]
    for split in SPLITS:
        found = {c.lesion.diagnosis for c in captures_of(chosen) if c.sample.split == split}
        if missing := {"benign", "premalignant"} - found:
            raise InputError(
                f"The {split} split has no {min(missing)} lesion. Risk needs both classes in each "
                "of train, val and test: add lesions with histology, or correct --splits."
            )
    return chosen


def is_usable(sample: Sample) -> bool:
    return bool(sample.lesions or sample.diagnosis)


def for_testing(samples: Sequence[Sample], recipe: Recipe, workspace: Workspace) -> list[Sample]:
    pictures = [frame for sample in samples for frame in _frames(sample, recipe)]
    marked = [sample for sample in pictures if sample.lesions]
    unmarked = [sample for sample in pictures if not sample.lesions]
    if not (recipe.captures.find_with and unmarked):
        return [*marked, *map(as_whole_view, unmarked)]

    find = finder_of(open_predictor("detection", recipe.captures.find_with, workspace))
    loaded = load_pictures(unmarked, DECODE_SIDE, workspace.cache)
    found = [
        replace(sample, lesions=(Lesion(boxes[0], diagnosis=sample.diagnosis),))
        for sample, picture in progress.track(
            "Finding lesions", zip(unmarked, loaded, strict=True), len(unmarked)
        )
        if (boxes := find(picture, sample.view_xyxy))
    ]
    progress.say(f"Left out {len(unmarked) - len(found):,} captures in which no lesion was found.")
    return marked + found


def models_used(recipe: Recipe) -> list[str]:
    return [recipe.captures.find_with] if recipe.captures.find_with else []


def shows_whole_view(sample: Sample) -> bool:
    return sample.lesions[0].category == _WHOLE_VIEW


def as_whole_view(sample: Sample) -> Sample:
    """The picture as one capture, which is premalignant if any lesion in it is."""
    worst = max(sample.lesions, key=lambda lesion: lesion.diagnosis == "premalignant", default=None)
    lesion = worst or Lesion(sample.view_xyxy, diagnosis=sample.diagnosis)
    return replace(
        sample,
        lesions=(replace(lesion, box_xyxy=sample.view_xyxy, outline_xy=(), category=_WHOLE_VIEW),),
    )


def _frames(sample: Sample, recipe: Recipe) -> Iterator[Sample]:
    if not sample.is_whole_video:
        yield sample
        return
    count = recipe.captures.per_video
    for index in range(count):
        yield replace(sample, time_s=(index + 0.5) / count * (sample.duration_s or 0))
