"""What reading and checking data has to tell the user."""

from dataclasses import dataclass
from typing import Literal

from polypflow.data.manifest import Box


@dataclass(frozen=True, slots=True)
class Finding:
    """An error stops training. A warning's `action` says what was done about it."""

    code: str
    file: str
    message: str
    action: Literal["error", "repaired", "left out", "noted"] = "error"
    picture: str | None = None
    """The image or video to show beside it, where that is not `file`."""
    boxes_xyxy: tuple[Box, ...] = ()
