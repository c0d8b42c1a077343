"""An append-only log in the artifact store, a JSON file an entry."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from pydantic import BaseModel, ValidationError

from polypflow.errors import PolypflowError
from polypflow.store.artifacts import Store


class NumberedLog[Entry: BaseModel]:
    """Entries that are never changed. Two writers cannot both take the next number."""

    def __init__(self, store: Store, prefix: str, entry_type: type[Entry]) -> None:
        self._store, self._prefix, self._entry_type = store, prefix, entry_type

    def numbers(self) -> list[int]:
        stems = (PurePosixPath(key).stem for key in self._store.list(self._prefix))
        return [int(stem) for stem in stems if stem.isdecimal()]

    def read(self, number: int) -> Entry:
        try:
            return self._entry_type.model_validate_json(self._store.read(self._key(number)))
        except ValidationError as error:
            raise PolypflowError(
                f"{self._store.address}/{self._key(number)} is damaged. Restore it from a backup."
            ) from error

    def entries(self) -> dict[int, Entry]:
        return {number: self.read(number) for number in self.numbers()}

    def append(self, entry: Entry, seen: Iterable[int]) -> bool:
        """Add an entry after those `seen`. False if another writer has done so since."""
        key = self._key(max(seen, default=0) + 1)
        try:
            self._store.create(key, entry.model_dump_json(indent=2).encode())
        except FileExistsError:
            return False
        return True

    def _key(self, number: int) -> str:
        return f"{self._prefix}/{number:06}.json"
