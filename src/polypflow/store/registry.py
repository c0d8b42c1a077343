"""Each task's versions and champion. The artifact store is the record; MLflow mirrors it."""

import atexit
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from polypflow import progress
from polypflow.errors import InputError, PolypflowError
from polypflow.files import atomic, hash_file
from polypflow.store import tracking
from polypflow.store.artifacts import FolderStore, open_store
from polypflow.store.bundles import DESCRIPTION_FILE, Bundle, Estimate, Pin, open_bundle
from polypflow.store.decisions import Decisions
from polypflow.store.numbered_log import NumberedLog
from polypflow.store.promotions import Promotion, Promotions
from polypflow.tasks import TASKS
from polypflow.workspace import Workspace

KEPT_CHAMPIONS = 4


class Registration(BaseModel):
    digest: str
    """The hash of the bundle's description, which holds the hashes of its other files."""
    run_id: str | None
    metrics: dict[str, Estimate]
    at: datetime


class Registry:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._store = open_store(workspace.artifacts)

    def register(self, bundle_folder: Path, run_id: str | None = None) -> Bundle:
        """Store a sealed bundle as its task's next version, unless it already is one."""
        description = open_bundle(bundle_folder).description
        task, log = description.task, self._registrations(description.task)
        digest = hash_file(bundle_folder / DESCRIPTION_FILE)
        entry = Registration(
            digest=digest, run_id=run_id, metrics=description.metrics, at=datetime.now(UTC)
        )
        # The files count for nothing until the one conditional write that gives them a number.
        self._store.upload(bundle_folder, _bundle_prefix(task, digest))
        while True:
            known = log.entries()
            for version, registration in known.items():
                if registration.digest == digest:
                    self._store.delete(_pruned_key(task, version))
                    self._mirror(task)
                    return self._open_version(task, version)
            log.append(entry, known)

    def versions(self, task: str) -> list[int]:
        return self._registrations(task).numbers()

    def registrations(self, task: str) -> dict[int, Registration]:
        return self._registrations(task).entries()

    def champion(self, task: str) -> int | None:
        return self._promotions(task).champion()

    def history(self, task: str) -> list[Promotion]:
        return self._promotions(task).history()

    def decisions(self, task: str) -> Decisions:
        return Decisions(self._store, _known(task))

    def rolled_back(self, task: str) -> set[int | None]:
        return {one.previous for one in self.history(task) if one.action == "rollback"}

    def best(self, task: str) -> int | None:
        """Of the champions, when the gate last compared them."""
        return next((one.best for one in self.decisions(task).newest_first() if one.best), None)

    def contenders(self, task: str) -> list[int]:
        """The champion, those that rollbacks would restore, and the best one before them."""
        line, best = self._promotions(task).line(), self.best(task)
        return list(dict.fromkeys([v for v in line if v == best] + line[-KEPT_CHAMPIONS:]))

    def prune(self, task: str, version: int) -> None:
        """Delete its files. Its number, figures and decisions stay."""
        digest = self._registrations(task).read(version).digest
        self._store.write(_pruned_key(task, version), b"pruned")
        self._store.delete(_bundle_prefix(task, digest))

    def pruned(self, task: str) -> set[int]:
        return {int(key.rpartition("/")[2]) for key in self._store.list(f"models/{task}/pruned")}

    def promote(self, task: str, version: int, expected: int | None, reason: str) -> None:
        """Raises ChampionChangedError unless `expected` is still the champion."""
        self._open_version(task, version)  # A damaged bundle never becomes champion.
        self._promotions(task).record("promote", version, expected, reason)
        self._mirror(task)

    def rollback(self, task: str, reason: str = "") -> int:
        """Restore the champion before this one, and return its version."""
        champion, earlier = self._promotions(task).rollback_target()
        self._open_version(task, earlier)
        self._promotions(task).record("rollback", earlier, champion, reason)
        self._mirror(task)
        return earlier

    def open(self, model: str) -> Bundle:
        """TASK (its champion), TASK:VERSION or a bundle folder, with its checksums verified."""
        task, colon, version = model.partition(":")
        if task in TASKS and not colon:
            return self._open_version(task, self._required_champion(task))
        if task in TASKS and version.isdecimal():
            return self._open_version(task, int(version))
        if model and Path(model).expanduser().is_dir():
            return open_bundle(Path(model).expanduser().resolve())
        raise InputError(
            f"{model!r} is not a model. Give a task ({', '.join(TASKS)}), TASK:VERSION or a "
            "bundle folder; `polypflow models list` shows what there is."
        )

    def open_pinned(self, pin: Pin) -> Bundle:
        """From this machine's copy, if it has one, so that the store's being down is no harm."""
        if Path(pin.folder).is_dir() or pin.version is None:
            return open_bundle(Path(pin.folder), pin.version)
        return self._open_version(pin.task, pin.version)

    def open_as(self, task: str, model: str) -> Bundle:
        bundle = self.open(model)
        if bundle.description.task != task:
            raise InputError(f"{bundle.name} is not a {task} model.")
        return bundle

    def choose(self, models: Sequence[str]) -> dict[str, Bundle]:
        """By task: the named models, and the champion of each other task that has one."""
        named = {bundle.description.task: bundle for bundle in map(self.open, models)}
        return {t: named.get(t) or self.open(t) for t in TASKS if t in named or self.champion(t)}

    def _required_champion(self, task: str) -> int:
        if (champion := self.champion(task)) is not None:
            return champion
        if versions := self.versions(task):
            raise InputError(
                f"{task} has no champion yet. "
                f"Choose one with `polypflow models promote {task}:{versions[-1]}`."
            )
        raise InputError(
            f"There is no {task} model in {self._store.address}. "
            f"Make one with `polypflow train {task} --data DATA`, or name another --workspace."
        )

    def _open_version(self, task: str, version: int) -> Bundle:
        try:
            digest = self._registrations(task).read(version).digest
        except FileNotFoundError:
            raise InputError(
                f"There is no {task}:{version} in {self._store.address}. "
                f"`polypflow models list {task}` shows the versions."
            ) from None
        if version in self.pruned(task):
            raise InputError(f"{task}:{version} was deleted by `polypflow runs prune`.")
        prefix = _bundle_prefix(task, digest)
        if isinstance(self._store, FolderStore):
            return _verified(self._store.root / prefix, version, digest)
        folder = self._copies / digest
        with FileLock(self._copies / f"{digest}.lock"):
            with suppress(InputError):
                return _verified(folder, version, digest)
            shutil.rmtree(folder, ignore_errors=True)
            with atomic(folder) as draft:
                draft.mkdir()
                self._store.download(prefix, draft)
            try:
                return _verified(folder, version, digest)
            except InputError as error:
                raise InputError(
                    f"{task}:{version} is damaged in {self._store.address}/{prefix}. "
                    "Restore it, or use another version."
                ) from error

    @cached_property
    def _copies(self) -> Path:
        """Where bundles from S3 are kept. Merely reading a model does not make a workspace."""
        if self._workspace.root.is_dir():
            return self._workspace.cache / "bundles"
        folder = tempfile.mkdtemp(prefix="polypflow-bundles-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def _mirror(self, task: str) -> None:
        """Bring MLflow up to date. Its being down must not stand in the way of a rollback."""
        try:
            with tracking.session(self._workspace) as client:
                versions = {
                    version: tracking.ModelVersion(
                        entry.digest, self._source(task, entry.digest), entry.run_id
                    )
                    for version, entry in self.registrations(task).items()
                }
                tracking.mirror_models(client, task, versions, self.champion(task))
        except PolypflowError as error:
            progress.say(f"{error} The registry is whole; MLflow catches up at its next change.")

    def _source(self, task: str, digest: str) -> str:
        # A folder's path would tell of the user's machine, and go stale when the workspace moves.
        root = (
            "polypflow://artifacts" if isinstance(self._store, FolderStore) else self._store.address
        )
        return f"{root}/{_bundle_prefix(task, digest)}"

    def _registrations(self, task: str) -> NumberedLog[Registration]:
        return NumberedLog(self._store, f"models/{_known(task)}/versions", Registration)

    def _promotions(self, task: str) -> Promotions:
        return Promotions(self._store, _known(task))


def _known(task: str) -> str:
    if task not in TASKS:
        raise InputError(f"{task!r} is not a task. Use one of {', '.join(TASKS)}.")
    return task


def _bundle_prefix(task: str, digest: str) -> str:
    return f"models/{task}/bundles/{digest[:16]}"


def _pruned_key(task: str, version: int) -> str:
    return f"models/{task}/pruned/{version}"


def _verified(folder: Path, version: int, digest: str) -> Bundle:
    bundle = open_bundle(folder, version)
    if hash_file(folder / DESCRIPTION_FILE) != digest:
        raise InputError(
            f"The bundle in {folder} is damaged: {DESCRIPTION_FILE} has changed since it was "
            "registered. Restore it, or use another version."
        )
    return bundle
