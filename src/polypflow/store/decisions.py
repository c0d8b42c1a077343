"""What came of each training, and why. Nothing here names a file or a patient."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel, Field

from polypflow import progress
from polypflow.store.artifacts import Store
from polypflow.store.numbered_log import NumberedLog

WEBHOOK_VARIABLE = "POLYPFLOW_WEBHOOK"


class Decision(BaseModel):
    task: str
    run: str
    outcome: Literal["promoted", "rejected", "skipped", "failed"]
    reasons: list[str]
    version: int | None = None
    champion: int | None = None
    """After it."""
    best: int | None = None
    """The best of the champions so far."""
    inputs: str | None = None
    """A hash of the data and the recipe."""
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @property
    def text(self) -> str:
        subject = f"{self.task}:{self.version}" if self.version else f"Retraining {self.task}"
        return " ".join(
            [
                f"{subject} {'' if self.outcome == 'failed' else 'was '}{self.outcome}.",
                *self.reasons,
            ]
        )


class Decisions:
    def __init__(self, store: Store, task: str) -> None:
        self._log = NumberedLog(store, f"models/{task}/decisions", Decision)

    def newest_first(self) -> Iterator[Decision]:
        return map(self._log.read, reversed(self._log.numbers()))

    def record(self, decision: Decision) -> None:
        while not self._log.append(decision, self._log.numbers()):
            pass
        if address := os.environ.get(WEBHOOK_VARIABLE):
            _announce(decision, address)


def _announce(decision: Decision, address: str) -> None:
    import requests

    document = decision.model_dump(mode="json") | {"text": decision.text}
    try:
        requests.post(address, json=document, timeout=10, allow_redirects=False).raise_for_status()
    except requests.RequestException as error:  # Its text holds the address, which is a secret.
        progress.say(f"The webhook failed ({type(error).__name__}). The decision is recorded.")
