"""What is kept of a trial."""

import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from polypflow.evaluation.scores import Resampled

SCORE_NAMES = {"detection": "map50_95", "localization": "roc_auc", "risk": "roc_auc"}
"""The validation figure that each task maximises."""


class Trial(BaseModel):
    model_config = Resampled.model_config

    arm: str
    seed: int = 0
    changes: dict[str, Any] = {}
    status: Literal["finished", "stopped", "failed"]
    error: str | None = None
    history: list[dict[str, float]] = []
    started: float = Field(default_factory=time.time)
    seconds: float = 0
    test: Resampled | None = None
    """A search never looks at test data."""
    tracked: str | None = None
    """Its run in MLflow."""

    def validation(self, task: str) -> float:
        return max(entry[SCORE_NAMES[task]] for entry in self.history)

    @property
    def images(self) -> int:
        """How many it trained on, repeats included: its compute, on any machine."""
        return int(self.history[-1]["images"]) if self.history else 0
