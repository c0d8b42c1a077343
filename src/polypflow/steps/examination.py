"""`polypflow evaluate`: the task's own report, and all that can be asked of any model besides."""

from collections.abc import Sequence
from pathlib import Path

from polypflow.data.manifest import Sample
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import take_snapshot
from polypflow.evaluation.degradation import DEGRADATIONS, unaltered
from polypflow.evaluation.held_out import held_out
from polypflow.evaluation.outcome import Outcome
from polypflow.evaluation.paired import Difference, differences
from polypflow.evaluation.scores import KEY_METRICS, Scores
from polypflow.procedure.policy import Policy
from polypflow.procedure.recordings import recordings_of
from polypflow.reports.sections import Section, difference_section, figures_table, slice_sections
from polypflow.runtime.finder import predictor_of
from polypflow.store.bundles import Bundle, Estimate
from polypflow.tasks import part_of
from polypflow.workspace import Workspace

MAX_DEGRADED_SAMPLES = 300
_RUN_LENGTH = 30

Figures = dict[str, Estimate]


class Examination(Outcome):
    left_out: dict[str, list[str]]
    by: dict[str, dict[str, Figures]]
    """As in `by["centre"]["C1"]`."""
    degraded: dict[str, Figures]
    differences: list[Difference]


def examine_model(
    bundle: Bundle,
    rival: Bundle | None,
    request: DataRequest,
    workspace: Workspace,
    policy: Policy,
    report: Path,
    *,
    degraded: bool,
) -> Examination:
    task, cache = bundle.description.task, workspace.cache
    bundles = [bundle, rival] if rival else [bundle]
    snapshot = take_snapshot(request, workspace)
    snapshot.raise_errors()
    snapshot = part_of(task, "selection").labelled(snapshot, request, workspace)
    test = held_out(snapshot, bundles, workspace, only_test_split=bool(request.splits))
    notes = [note for one in bundles for note in one.description.notes] + test.notes
    evaluation = part_of(task, "evaluation")
    evaluated = evaluation.evaluate(bundle, test.samples, cache, list(dict.fromkeys(notes)))

    sections, found = [], []
    if rival:
        theirs = evaluation.score(predictor_of(rival), test.samples, cache)
        found = _compared(bundle, evaluated.scores, rival, theirs)
        sections.append(difference_section(found))
    if task == "detection":
        sections += _add_video(evaluated.outcome, bundle, test.unthinned, policy)
    slices = evaluated.scores.by_setting()
    sections += slice_sections(slices)
    worse = _degraded(bundle, test.samples, cache) if degraded else {}
    if worse:
        text = f"On up to {MAX_DEGRADED_SAMPLES} samples, at the model's own thresholds."
        sections.append(figures_table("In worse pictures", worse, text))
    evaluated.write(report, sections)
    return Examination(
        **dict(evaluated.outcome),
        left_out=test.left_out,
        by={key: {name: one.metrics for name, one in own.items()} for key, own in slices.items()},
        degraded=worse,
        differences=found,
    )


def _compared(bundle: Bundle, ours: Scores, rival: Bundle, theirs: Scores) -> list[Difference]:
    names = bundle.name, rival.name + " (the other)" * (rival.name == bundle.name)
    arms = dict(zip(names, ([ours.resampled()], [theirs.resampled()]), strict=True))
    return differences(arms, [names], KEY_METRICS[bundle.description.task], needs_seeds=False)


def _add_video(
    outcome: Outcome, bundle: Bundle, samples: Sequence[Sample], policy: Policy
) -> list[Section]:
    if not (recordings := recordings_of(samples)):
        if any(sample.sequence for sample in samples):
            outcome.notes.append("If its sequences are consecutive frames, give --frame-rate.")
        return []
    from polypflow.procedure.evaluation import evaluate_recordings

    if not (result := evaluate_recordings(bundle, recordings, policy)):
        return []
    video, section = result
    outcome.metrics |= video.metrics
    outcome.counts |= video.counts
    outcome.curves |= video.curves
    outcome.notes += video.notes
    return [section]


def _degraded(bundle: Bundle, samples: Sequence[Sample], cache: Path) -> dict[str, Figures]:
    # Neighbours stay together, since a localizer sees clips.
    is_clip = bundle.description.recipe.get("clips", {}).get("length", 1) > 1
    length, stride = _RUN_LENGTH if is_clip else 1, -(-len(samples) // MAX_DEGRADED_SAMPLES)
    some = [sample for row, sample in enumerate(samples) if row // length % stride == 0]
    predictor, evaluation = predictor_of(bundle), part_of(bundle.description.task, "evaluation")
    alterations = {"as they are": unaltered} | DEGRADATIONS
    return {
        name: evaluation.score(predictor, some, cache, alter).estimates()
        for name, alter in alterations.items()
    }
