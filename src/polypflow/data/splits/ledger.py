"""Stored split assignments: numbered pages in the artifact store that are only ever added."""

from collections.abc import Iterable, Mapping

from pydantic import BaseModel

from polypflow.data.manifest import Split
from polypflow.errors import InputError
from polypflow.store.artifacts import open_store
from polypflow.store.numbered_log import NumberedLog
from polypflow.workspace import Workspace


class _Page(BaseModel):
    key_check: str
    splits: dict[str, Split]


class SplitLedger:
    """Patients and contents appear as keyed pseudonyms. A later page wins over an earlier one."""

    def __init__(self, workspace: Workspace, name: str = "splits") -> None:
        self._workspace = workspace
        self._log = NumberedLog(open_store(workspace.artifacts), name, _Page)
        self._numbers = self._log.numbers()
        self._splits: dict[str, Split] = {}
        for page in map(self._log.read, self._numbers):
            if page.key_check != self._key_check():
                raise InputError(
                    f"The splits in {workspace.artifacts} were stored with another pseudonym key. "
                    "Restore pseudonym.key: in the workspace or, with POLYPFLOW_ARTIFACTS, there."
                )
            self._splits |= page.splits

    def splits_of(self, names: Iterable[str]) -> set[Split]:
        if not self._splits:
            return set()
        pseudonyms = map(self._workspace.pseudonym, names)
        return {self._splits[one] for one in pseudonyms if one in self._splits}

    def add(self, splits: Mapping[str, Split]) -> bool:
        """Store what is not stored. False if another run added a page since we read them."""
        keyed = {self._workspace.pseudonym(name): split for name, split in splits.items()}
        new = {key: split for key, split in keyed.items() if self._splits.get(key) != split}
        if not new:
            return True
        return self._log.append(_Page(key_check=self._key_check(), splits=new), self._numbers)

    def _key_check(self) -> str:
        return self._workspace.pseudonym("split ledger")
