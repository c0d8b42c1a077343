"""The steps that decide: whether to train at all, and whether the result becomes champion."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from polypflow import progress
from polypflow.data.manifest import Sample, data_version
from polypflow.data.splits.gate import TrustedLabels
from polypflow.errors import InputError
from polypflow.evaluation.gate import Check, checks_on, harm_check, main_figure, margins_of
from polypflow.evaluation.scores import Scores
from polypflow.evaluation.seen import were_seen
from polypflow.files import hash_values
from polypflow.runtime.finder import predictor_of
from polypflow.steps.data import samples_of, with_files
from polypflow.steps.frame import Step, heavy
from polypflow.steps.run import Run
from polypflow.store.bundles import Bundle
from polypflow.store.decisions import Decision
from polypflow.store.promotions import ChampionChangedError
from polypflow.store.registry import Registry
from polypflow.tasks import part_of

_ATTEMPTS = 3


def _inputs(run: Run, splits: str) -> str:
    return hash_values(data_version(samples_of(run, splits)), run.request.recipe)[:20]


@Step
def look_for_changes(run: Run, splits: str) -> str:
    """`changed`, unless the run is to stop here."""
    task, registry = run.request.task, Registry(run.workspace)
    margins_of(task, run.recipe.gate)  # A mistyped one stops the run before it trains.
    decisions = registry.decisions(task)
    last = next((one for one in decisions.newest_first() if one.outcome != "failed"), None)
    if not (run.request.if_changed and last and last.inputs == _inputs(run, splits)):
        return "changed"
    reasons = ["Neither the data nor the recipe has changed."]
    skipped = Decision(task=task, run=run.id, outcome="skipped", reasons=reasons)
    skipped.inputs, skipped.best = last.inputs, last.best
    _conclude(run, registry, skipped)
    return "unchanged"


@heavy
def gate(run: Run, splits: str, model: str) -> str:
    """Always runs. If another run promotes meanwhile, this one is judged against that champion."""
    task, registry = run.request.task, Registry(run.workspace)
    candidate, labels = registry.open(model), TrustedLabels(run.workspace, task)
    assert candidate.version is not None
    kept = [labels.applied_to(one) for one in samples_of(run, splits) if one.split == "gate"]
    kept = with_files(run, kept)
    decision = Decision(task=task, run=run.id, outcome="rejected", reasons=[])
    decision.version, decision.inputs = candidate.version, _inputs(run, splits)
    for _ in range(_ATTEMPTS):
        champion = registry.champion(task)
        hearing = _Hearing(run, registry, candidate, labels, best=registry.best(task))
        checks = hearing.objections(champion, decision.inputs) or hearing.checks(champion, kept)
        decision.best, failed = hearing.best, [one for one in checks if not one.passed]
        decision.reasons = [one.reason for one in sorted(checks, key=lambda one: one.passed)]
        if failed and champion == candidate.version:
            decision.outcome = "skipped"
        if failed:
            break
        with suppress(ChampionChangedError):
            registry.promote(task, candidate.version, champion, _reason_of(run))
            decision.outcome = "promoted"
            labels.add(kept)
            break
        decision.reasons = ["The champion kept changing while it was judged."]
    _conclude(run, registry, decision)
    return decision.outcome


def _reason_of(run: Run) -> str:
    return f"The gate, in run {run.id}."


def _conclude(run: Run, registry: Registry, decision: Decision) -> None:
    task = decision.task
    decision.champion = registry.champion(task)
    registry.decisions(task).record(decision)
    ending = {
        "run": run.id,
        "promoted": decision.outcome == "promoted",
        "champion": decision.champion and f"{task}:{decision.champion}",
        "decision": decision.model_dump(mode="json"),
    }
    run.write("summary", run.read("registered") | ending)


@dataclass
class _Hearing:
    run: Run
    registry: Registry
    candidate: Bundle
    labels: TrustedLabels
    best: int | None
    _notes: list[Check] = field(default_factory=list)

    @property
    def _task(self) -> str:
        return self.run.request.task

    def objections(self, champion: int | None, inputs: str) -> list[Check]:
        """Those that need no test."""
        if champion == self.candidate.version:
            if self.registry.history(self._task)[-1].reason == _reason_of(self.run):
                return [Check(True, "It passed, and this run was then broken off.")]
            return [Check(False, "It is the champion already.")]
        withdrawn = self.registry.rolled_back(self._task)
        if self.candidate.version in withdrawn:
            return [Check(False, "It was rolled back, so only a person may promote it again.")]
        earlier = self.registry.decisions(self._task).newest_first() if withdrawn else ()
        if twin := next(
            (d for d in earlier if d.version in withdrawn and d.inputs == inputs), None
        ):
            same = f"{self._task}:{twin.version}, which was rolled back"
            return [Check(False, f"It has the same data and recipe as {same}.")]
        return []

    def checks(self, champion: int | None, kept: Sequence[Sample]) -> list[Check]:
        task, config = self._task, self.run.recipe.gate
        rivals = self._rivals(champion)
        if champion and champion not in rivals:
            return self._notes
        samples = self._fair_to_all(kept, [self.candidate, *rivals.values()])
        if not samples:
            return checks_on(task, None, {}, config)
        progress.say("Judging it at the gate.")
        scores = self._scores(self.candidate, samples)
        ours = scores.resampled()
        if not (champion and (main := main_figure(task, ours))):
            return checks_on(task, ours, {}, config)

        others = {version: self._scores(one, samples) for version, one in rivals.items()}
        self.best = max(others, key=lambda version: others[version].whole[main])
        judged = {
            rivals[v].name: others[v].resampled() for v in dict.fromkeys([champion, self.best])
        }
        checks = checks_on(task, ours, judged, config)
        # New samples bring labels that nobody has vouched for, and could outvote the others.
        trusted, theirs = (one.only(self.labels.has) for one in (scores, others[champion]))
        if 0 < len(trusted.samples) < len(scores.samples) and main in trusted.whole:
            what, margin = "On the samples that earlier gates used", margins_of(task, config)[main]
            checks.append(harm_check(what, main, trusted.resampled(), theirs.resampled(), margin))
        return checks + self._notes

    def _rivals(self, champion: int | None) -> dict[int, Bundle]:
        rivals = {}
        for version in self.registry.contenders(self._task):
            try:
                rivals[version] = self.registry.open(f"{self._task}:{version}")
            except InputError:
                reason = f"{self._task}:{version} is damaged or pruned, and cannot be compared."
                self._notes.append(Check(version != champion, reason))
        return rivals

    def _fair_to_all(self, kept: Sequence[Sample], bundles: Sequence[Bundle]) -> list[Sample]:
        workspace, selection = self.run.workspace, part_of(self._task, "selection")
        usable = [one for one in kept if selection.is_usable(one) and not one.model_labelled]
        seen = np.any([were_seen(usable, one, workspace, at_gate=True) for one in bundles], axis=0)
        unseen = [one for one, was_seen in zip(usable, seen, strict=True) if not was_seen]
        return selection.for_testing(unseen, self.run.recipe, workspace) if unseen else []

    def _scores(self, bundle: Bundle, samples: Sequence[Sample]) -> Scores:
        evaluation = part_of(self._task, "evaluation")
        return evaluation.score(predictor_of(bundle), samples, self.run.workspace.cache)
