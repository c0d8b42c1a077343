"""Turn findings into what a person is told."""

from collections import defaultdict
from collections.abc import Iterable

from polypflow.data.findings import Finding
from polypflow.errors import InputError

WHOLE_SET = ""
"""The `file` of a finding that is about no one file."""

_GRAVEST_FIRST = ("error", "left out", "repaired", "noted")


def describe(finding: Finding) -> str:
    names_file = finding.file in finding.message
    return finding.message if names_file else f"{finding.file}: {finding.message}"


def by_kind(findings: Iterable[Finding]) -> list[list[Finding]]:
    """One list for each action and code, gravest first."""
    kinds = defaultdict(list)
    for finding in findings:
        kinds[_GRAVEST_FIRST.index(finding.action), finding.code].append(finding)
    return [kinds[key] for key in sorted(kinds)]


def raise_errors(findings: Iterable[Finding]) -> None:
    errors = [finding for finding in findings if finding.action == "error"]
    if not errors:
        return
    others = f"\n`polypflow validate` lists this error and {len(errors) - 1} more."
    raise InputError(describe(errors[0]) + (others if errors[1:] else ""))
