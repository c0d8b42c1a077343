"""The folder that holds all of polypflow's state."""

import hmac
import os
import secrets
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock

from polypflow.files import atomic
from polypflow.store.artifacts import open_store

WORKSPACE_VARIABLE = "POLYPFLOW_WORKSPACE"
REVIEWS = "reviews"
"""Where in the artifact store people's verdicts on lesions are kept."""


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def at(cls, root: Path | str) -> Workspace:
        return cls(Path(root).expanduser().resolve())

    @classmethod
    def of_process(cls) -> Workspace:
        """That of a step or a Ray worker, which is given no option."""
        return cls.at(os.environ.get(WORKSPACE_VARIABLE, "polypflow-workspace"))

    @property
    def cache(self) -> Path:
        """Whatever can be made again: downloads, unpacked archives, frames, what files showed."""
        return self.root / "cache"

    @property
    def steps(self) -> Path:
        return self.root / "steps"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def scratch(self) -> Path:
        """The server's uploads while they are at work, and its copies of what it sends."""
        return self.cache / "serving"

    @property
    def last_served(self) -> Path:
        return self.root / "last-served.json"

    @property
    def artifacts(self) -> str:
        """The folder or `s3://` address that holds bundles, promotions and split assignments."""
        return os.environ.get("POLYPFLOW_ARTIFACTS") or str(self.root / "artifacts")

    @property
    def reviews(self) -> str:
        return f"{self.artifacts.rstrip('/')}/{REVIEWS}"

    def pseudonym(self, identifier: str) -> str:
        """A stand-in for a file name or patient id that only holders of the key can reproduce."""
        return hmac.new(self._pseudonym_key, identifier.encode(), "sha256").hexdigest()[:16]

    @cached_property
    def _pseudonym_key(self) -> bytes:
        if os.environ.get("POLYPFLOW_ARTIFACTS"):  # All who share the store must share the key.
            store = open_store(self.artifacts)
            with suppress(FileNotFoundError):
                return store.read("pseudonym.key")
            with suppress(FileExistsError):
                store.create("pseudonym.key", secrets.token_bytes(32))
            return store.read("pseudonym.key")
        path = self.root / "pseudonym.key"
        with FileLock(self.root / ".pseudonym.lock"):
            if not path.exists():
                with atomic(path) as draft:
                    draft.touch(mode=0o600)
                    draft.write_bytes(secrets.token_bytes(32))
        return path.read_bytes()
