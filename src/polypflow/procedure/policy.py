"""When boxes become an alert."""

from typing import ClassVar

from pydantic import Field

from polypflow.recipes import Section


class Policy(Section):
    NOUN: ClassVar = "alert policy"

    confirm_s: float = Field(default=0.1, ge=0)
    """A track must last this long, and pass the threshold in three frames. 0 alerts at once."""
    gap_s: float = Field(default=2, ge=0)
    """A lesion that is back within this time is the same one."""
    check_outside: bool = True
    """Whether frames that seem to be outside the body are blanked, and raise no alert."""


def faintest_score(threshold: float) -> float:
    """Boxes down to this score keep a track going, but neither start nor confirm one."""
    return threshold / 3
