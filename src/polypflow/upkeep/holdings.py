"""Runs and their steps' results, which lie alike in a workspace and in a cluster's store."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from polypflow.steps.run import SHARED, USES, RunRequest
from polypflow.store.artifacts import FolderStore, Store, open_store
from polypflow.workspace import Workspace


@dataclass(frozen=True)
class HeldRun:
    id: str
    created: datetime
    files: list[str]

    @property
    def results(self) -> set[str]:
        return {file.rpartition("/")[2] for file in self.files if file.startswith(f"{USES}/")}


@dataclass(frozen=True)
class Holdings:
    store: Store
    root: str

    def runs(self) -> list[HeldRun]:
        files = defaultdict(list)
        for key in self.store.list(f"{self.root}runs"):
            run_id, _, name = key.removeprefix(f"{self.root}runs/").partition("/")
            files[run_id].append(name)
        return [
            HeldRun(run_id, RunRequest(**self.read(run_id, "request")).created, names)
            for run_id, names in files.items()
            if "request.json" in names
        ]

    def read(self, run_id: str, record: str) -> dict:
        return json.loads(self.store.read(f"{self.root}runs/{run_id}/{record}.json"))

    def delete_from_run(self, run_id: str, *name: str) -> None:
        self.store.delete("/".join([f"{self.root}runs", run_id, *name]))

    def delete_results(self, names: Iterable[str]) -> None:
        for name in names:
            # The mark that it is whole goes first.
            for key in (f"{name}.done", name, f"checkpoints/{name}", f"trials/{name}.json"):
                self.store.delete(f"{self.root}steps/{key}")


def holdings_of(workspace: Workspace) -> list[Holdings]:
    shared = Holdings(open_store(workspace.artifacts), f"{SHARED}/")
    return [Holdings(FolderStore(workspace.root), ""), shared]
