"""The part of the validation split that is kept for the promotion gate, and its labels."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from polypflow.data.manifest import Sample, read_manifest, write_manifest
from polypflow.data.splits.assignment import assign_splits
from polypflow.store.artifacts import open_store
from polypflow.workspace import Workspace


def with_gate_split(samples: Sequence[Sample], workspace: Workspace, share: float) -> list[Sample]:
    """Dealt as splits are, and stored as they are, so that a patient who is in it stays in it."""
    rows = [row for row, sample in enumerate(samples) if sample.split == "val"]
    # Each is told apart by its row. In this ledger `train` is validation, and `test` the gate.
    unsplit = [replace(samples[row], split=None, name=str(row)) for row in rows]
    dealt, _ = assign_splits(unsplit, workspace, fractions=(1 - share, 0, share), ledger="gate")
    sides = {int(one.name): one.split for one in dealt}
    # A class that validation would lack stays there: without it, no model could be made.
    has_val = {_kind(one) for one in dealt if one.split == "train"}
    return [
        replace(one, split="gate") if sides.get(row) == "test" and _kind(one) in has_val else one
        for row, one in enumerate(samples)
        if one.split != "val" or row in sides
    ]


def _kind(sample: Sample) -> tuple[object, ...]:
    return sample.presence, frozenset(
        [sample.diagnosis, *(one.diagnosis for one in sample.lesions)]
    )


class TrustedLabels:
    """The gate's labels as they were when a model was promoted on them.

    Labels that are spoilt later would otherwise spoil the very test that should catch them.
    """

    def __init__(self, workspace: Workspace, task: str) -> None:
        self._workspace, self._store = workspace, open_store(workspace.artifacts)
        self._key = f"models/{task}/gate-labels.parquet"
        self._known: dict[tuple[str, int | None], Sample] = {}
        with tempfile.TemporaryDirectory() as folder, suppress(FileNotFoundError):
            stored = read_manifest(self._store.get(self._key, Path(folder, "labels")))
            self._known = {_identity(one): one for one in stored}

    def has(self, sample: Sample) -> bool:
        return any((sample.content_hash, frame) in self._known for frame in (sample.frame, None))

    def applied_to(self, sample: Sample) -> Sample:
        known = self._known.get(_identity(sample), sample)
        return replace(
            sample, presence=known.presence, lesions=known.lesions, diagnosis=known.diagnosis
        )

    def add(self, samples: Sequence[Sample]) -> None:
        self._known = {_identity(one): self._nameless(one) for one in samples} | self._known
        self._save()

    def forget(self, patient: str) -> int:
        pseudonym, count = self._workspace.pseudonym(patient), len(self._known)
        self._known = {key: one for key, one in self._known.items() if one.patient != pseudonym}
        if forgotten := count - len(self._known):
            self._save()
        return forgotten

    def _nameless(self, sample: Sample) -> Sample:
        kept = ("content_hash", "frame", "width", "height", "view_xyxy", "presence", "diagnosis")
        return Sample(
            source="",
            name="",
            file="",
            **{name: getattr(sample, name) for name in kept},
            lesions=sample.lesions,
            patient=sample.patient and self._workspace.pseudonym(sample.patient),
        )

    def _save(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            write_manifest([*self._known.values()], Path(folder, "labels"))
            self._store.put(self._key, Path(folder, "labels"))


def _identity(sample: Sample) -> tuple[str, int | None]:
    return sample.content_hash, sample.frame
