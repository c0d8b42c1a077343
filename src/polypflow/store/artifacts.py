"""The artifact store: keys and their bytes, in a folder or in S3."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from polypflow.errors import InputError, PolypflowError
from polypflow.files import atomic


class Store(Protocol):
    """Keys are relative paths with forward slashes. A reader never sees half of a value."""

    address: str

    def read(self, key: str) -> bytes:
        """Raises FileNotFoundError if there is no such key."""

    def write(self, key: str, data: bytes) -> None: ...

    def create(self, key: str, data: bytes) -> None:
        """Write a new key, or raise FileExistsError. Of two writers at once, one succeeds."""

    def list(self, prefix: str = "") -> Iterator[str]:
        """The whole keys under a folder-like prefix, in order."""

    def put(self, key: str, file: Path) -> None: ...

    def get(self, key: str, spare: Path) -> Path:
        """The value as a file to read: the store's own, or a copy at `spare`."""

    def delete(self, prefix: str) -> None:
        """The key, or all under it."""

    def upload(self, folder: Path, prefix: str) -> None: ...

    def download(self, prefix: str, folder: Path) -> None: ...


def open_store(address: str) -> Store:
    """Opening creates nothing and reaches nothing."""
    if address.startswith("s3://"):
        from polypflow.store.s3 import S3Store

        return S3Store(address)
    if "://" in address:
        raise InputError(f"Cannot keep artifacts at {address}. Give a folder or an s3:// address.")
    return FolderStore(Path(address).expanduser().absolute())


def path_under(root: Path, name: str) -> Path:
    """Where a key or an archive's member belongs. No name can lead out of `root`."""
    if name.startswith("/") or "\0" in name or ".." in name.split("/"):
        raise InputError(f"The name {name!r} leads outside its folder. Rename or remove it.")
    return root / name


def files_under(folder: Path) -> list[Path]:
    """By `os.walk`, which passes over what another process is deleting."""
    paths = (Path(place, name) for place, _, names in os.walk(folder) for name in names)
    return sorted(paths, key=str)


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.address = str(root)

    def read(self, key: str) -> bytes:
        with self._explained(but=FileNotFoundError):
            return path_under(self.root, key).read_bytes()

    def write(self, key: str, data: bytes) -> None:
        with self._explained(), atomic(path_under(self.root, key)) as draft:
            draft.write_bytes(data)

    def create(self, key: str, data: bytes) -> None:
        target = path_under(self.root, key)
        with self._explained():
            target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}")
        with self._explained(but=FileExistsError):
            try:
                with draft.open("wb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                os.link(draft, target)  # Unlike a rename, a link never replaces.
            finally:
                draft.unlink(missing_ok=True)

    def list(self, prefix: str = "") -> Iterator[str]:
        for path in files_under(path_under(self.root, prefix)):
            if not path.name.startswith("."):  # Drafts are hidden files.
                yield path.relative_to(self.root).as_posix()

    def put(self, key: str, file: Path) -> None:
        self._copy(file, path_under(self.root, key))

    def get(self, key: str, spare: Path) -> Path:
        if not (path := path_under(self.root, key)).is_file():
            raise FileNotFoundError(key)
        return path

    def delete(self, prefix: str) -> None:
        path = path_under(self.root, prefix)
        with self._explained(), suppress(FileNotFoundError):
            shutil.rmtree(path) if path.is_dir() else path.unlink()

    def upload(self, folder: Path, prefix: str) -> None:
        for path in files_under(folder):
            self._copy(path, path_under(self.root, prefix) / path.relative_to(folder))

    def download(self, prefix: str, folder: Path) -> None:
        for key in self.list(prefix):
            self._copy(self.root / key, folder / Path(key).relative_to(prefix))

    def _copy(self, source: Path, target: Path) -> None:
        with self._explained(), atomic(target) as draft:
            shutil.copyfile(source, draft)

    @contextmanager
    def _explained(self, but: type[OSError] | None = None) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if type(error) is but:
                raise
            raise PolypflowError(
                f"Cannot use the artifact folder {self.root}: {error.strerror}. "
                "Check its permissions and free space."
            ) from error
