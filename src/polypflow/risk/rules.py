"""The rule layer: from the verdicts on captures to one on a lesion or a patient."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

Verdict = Literal["benign", "uncertain", "premalignant"]
VERDICTS: tuple[Verdict, ...] = ("benign", "uncertain", "premalignant")
NO_LESION = "no lesion found"
NO_LESION_RULE = "The detector found no lesion, which is not benign."


class Ruling(NamedTuple):
    verdict: Verdict
    rule: str
    """Why, in words."""


def rule_on_captures(verdicts: Sequence[Verdict], cutoff: float) -> Ruling:
    """An uncertain capture can make the whole uncertain. It never counts towards benign."""
    total, sure = len(verdicts), verdicts.count("premalignant")
    possible, limit = sure + verdicts.count("uncertain"), f"the cut-off of {100 * cutoff:.3g}%"
    if sure / total > cutoff:
        return Ruling("premalignant", f"Premalignant captures: {sure} of {total}, over {limit}.")
    counted = f"Premalignant or uncertain captures: {possible} of {total}"
    if possible / total > cutoff or possible == total:
        return Ruling("uncertain", f"{counted}, but premalignant alone: {sure}, within {limit}.")
    return Ruling("benign", f"{counted}, within {limit}.")


def rule_on_lesions[Key: Hashable](
    verdicts: Sequence[Verdict], lesions: Sequence[Key], cutoff: float
) -> dict[Key, Ruling]:
    """`lesions` says which lesion each capture shows."""
    return {
        lesion: rule_on_captures([verdicts[row] for row in rows], cutoff)
        for lesion, rows in rows_by_key(lesions).items()
    }


def rule_on_patient(
    verdicts: Sequence[Verdict], lesions: Sequence[Hashable], cutoff: float, scope: str
) -> Ruling:
    """With the scope `patient`, all captures are pooled, as in the paper."""
    if scope == "patient":
        return rule_on_captures(verdicts, cutoff)
    return rule_on_worst(
        [one.verdict for one in rule_on_lesions(verdicts, lesions, cutoff).values()]
    )


def rule_on_worst(found: Sequence[Verdict]) -> Ruling:
    """From the verdicts on a patient's lesions."""
    worst = max(found, key=VERDICTS.index)
    counted = f"{worst.capitalize()} lesions: {found.count(worst)} of {len(found)}."
    return Ruling(worst, f"{counted} A patient takes the verdict of their worst lesion.")


def rows_by_key[Key: Hashable](keys: Sequence[Key]) -> dict[Key, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows
