"""Who is a task's champion, and who was before."""

from datetime import UTC, datetime
from typing import Literal

from pydantic import BaseModel

from polypflow.errors import InputError, PolypflowError
from polypflow.store.artifacts import Store
from polypflow.store.numbered_log import NumberedLog


class ChampionChangedError(PolypflowError):
    """The champion is not the one that the decision was made against."""


class Promotion(BaseModel):
    action: Literal["promote", "rollback"]
    version: int
    """The champion from here on."""
    previous: int | None
    reason: str
    at: datetime


class Promotions:
    def __init__(self, store: Store, task: str) -> None:
        self._task = task
        self._log = NumberedLog(store, f"models/{task}/promotions", Promotion)

    def history(self) -> list[Promotion]:
        return list(self._log.entries().values())

    def champion(self) -> int | None:
        return self._champion_after(self._log.numbers())

    def line(self) -> list[int]:
        """The champions that were not rolled back, oldest first."""
        line: list[int] = []
        for promotion in self.history():
            line = [*line, promotion.version] if promotion.action == "promote" else line[:-1]
        return line

    def rollback_target(self) -> tuple[int, int]:
        """The champion, and the one that it replaced. Each rollback goes one further back."""
        line = self.line()
        if len(line) < 2:
            raise InputError(
                f"{self._task} has no earlier champion to go back to. "
                f"Choose a version with `polypflow models promote {self._task}:VERSION`."
            )
        return line[-1], line[-2]

    def record(
        self,
        action: Literal["promote", "rollback"],
        version: int,
        expected: int | None,
        reason: str,
    ) -> None:
        """Make `version` champion, if `expected` still is."""
        seen = self._log.numbers()
        if self._champion_after(seen) == expected:
            if version == expected:
                return
            entry = Promotion(
                action=action,
                version=version,
                previous=expected,
                reason=reason,
                at=datetime.now(UTC),
            )
            if self._log.append(entry, seen):
                return
        raise ChampionChangedError(
            f"The {self._task} champion changed in the meantime, so {self._task}:{version} did not "
            f"replace it. See `polypflow models list {self._task}`, and try again."
        )

    def _champion_after(self, numbers: list[int]) -> int | None:
        return self._log.read(numbers[-1]).version if numbers else None
