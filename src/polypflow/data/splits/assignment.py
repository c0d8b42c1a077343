"""Give every sample a split, with no group on two sides, in this run or across runs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from polypflow.data.checks.verdicts import raise_errors
from polypflow.data.findings import Finding
from polypflow.data.manifest import SPLITS, Sample, Split
from polypflow.data.splits.groups import lasting_names, rows_by_group
from polypflow.data.splits.ledger import SplitLedger
from polypflow.data.splits.stratify import deal_groups
from polypflow.errors import InputError
from polypflow.workspace import Workspace

DEFAULT_FRACTIONS = (0.7, 0.2, 0.1)


def assign_splits(
    samples: Sequence[Sample],
    workspace: Workspace,
    *,
    fractions: Sequence[float] = DEFAULT_FRACTIONS,
    seed: int = 0,
    ledger: str = "splits",
) -> tuple[list[Sample], list[Finding]]:
    """The samples that stay, in order and with their splits, and what was left out.

    New assignments are stored. `fractions` and `seed` only bear on groups never seen before.
    """
    while True:
        stored = SplitLedger(workspace, ledger)
        plan = _plan(samples, stored, fractions, seed)
        raise_errors(plan.findings)
        if stored.add(plan.to_store):
            return plan.samples, plan.findings


def preview_splits(
    samples: Sequence[Sample], workspace: Workspace
) -> tuple[list[Sample], list[Finding]]:
    """What `assign_splits` would do. It stores nothing, and returns errors among the findings."""
    plan = _plan(samples, SplitLedger(workspace), DEFAULT_FRACTIONS, seed=0)
    return plan.samples, plan.findings


@dataclass
class _Plan:
    samples: list[Sample] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    to_store: dict[str, Split] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class _Member:
    row: int
    sample: Sample
    names: list[str]
    stored: set[Split]

    @property
    def claims(self) -> set[Split]:
        """A table may move a sample between train and val, but never out of test."""
        if self.sample.split is None or "test" in self.stored:
            return self.stored
        return {self.sample.split}


def _plan(
    samples: Sequence[Sample], ledger: SplitLedger, fractions: Sequence[float], seed: int
) -> _Plan:
    if len(fractions) != 3 or min(fractions) < 0 or not math.isclose(sum(fractions), 1):
        raise InputError(f"Split fractions {fractions} must be three shares that add up to 1.")
    plan = _Plan()
    by_row: dict[int, Sample] = {}

    def place(members: list[_Member], split: Split) -> None:
        for member in members:
            if split == "test" and member.sample.model_labelled:
                message = "A model made its labels, and it belongs with the test split."
                plan.findings.append(_left_out("model-labelled-test", member, message))
            else:
                by_row[member.row] = replace(member.sample, split=split)
            plan.to_store.update(dict.fromkeys(member.names, split))

    new_groups: dict[str, list[_Member]] = {}
    for key, rows in rows_by_group(samples).items():
        names = lasting_names([samples[row] for row in rows])
        members = [
            _Member(row, samples[row], own, ledger.splits_of(own))
            for row, own in zip(rows, names, strict=True)
        ]
        if any(member.claims for member in members):
            place(*_settle(members, plan.findings))
        elif all(member.sample.model_labelled for member in members):
            place(members, "train")
        else:
            new_groups[key] = members

    to_deal = {
        key: [member.sample for member in members if not member.sample.model_labelled]
        for key, members in new_groups.items()
    }
    for key, split in deal_groups(to_deal, list(by_row.values()), fractions, seed).items():
        place(new_groups[key], split)
    plan.samples = [by_row[row] for row in sorted(by_row)]
    return plan


def _settle(members: list[_Member], findings: list[Finding]) -> tuple[list[_Member], Split]:
    """The members of a group that stay, and their split: test before val before train."""
    claimed = {split for member in members for split in member.claims}
    split = max(claimed, key=SPLITS.index)
    anchors = [
        one for one in members if one.claims == {split} and one.sample.split in (None, split)
    ]
    anchored = {name for member in anchors for name in member.names}
    if anchors:
        reason = f"shares a patient, sequence, lesion or picture with {anchors[0].sample.name} in"
    else:
        reason = "this workspace stored it or its patient as"

    staying = []
    for member in members:
        stated, former = member.sample.split, " and ".join(sorted(member.stored - {split}))
        if member.claims:
            belongs = member.claims == {split} and stated in (None, split)
        else:
            belongs = claimed == {split} or not anchored.isdisjoint(member.names)
        if stated == "test" and former:
            message = (
                f"It is stated to be test, but this workspace stored it or its patient as {former}"
                ", so models may have learnt from it. Correct the split, or use a new --workspace."
            )
            findings.append(Finding("split-contradiction", member.sample.file, message))
        elif not belongs:
            side = stated or former or " and ".join(sorted(claimed - {split}))
            message = f"It belongs with {side}, but {reason} {split}."
            findings.append(_left_out("split-leak", member, message))
        else:
            if former:
                message = f"It is stated to be {split}; this workspace stored it as {former}."
                findings.append(Finding("split-moved", member.sample.file, message, "noted"))
            staying.append(member)
    return staying, split


def _left_out(code: str, member: _Member, message: str) -> Finding:
    return Finding(code, member.sample.file, message, "left out")
