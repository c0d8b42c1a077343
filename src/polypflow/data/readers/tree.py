"""One quick listing of a folder tree, in natural order. Paths are strings, as pathlib is slow."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from natsort import natsort_key

from polypflow.data.readers import names
from polypflow.errors import InputError

_CLUTTER = {"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir", "polypflow-workspace"}
_WORKSPACE_FOLDERS = {"artifacts", "cache", "reports", "runs", "steps"}


@dataclass(frozen=True, eq=False)
class Folder:
    root: Path
    """The DATA path that led here."""
    path: str
    parts: tuple[str, ...]
    """The folders from the top of the tree down to this one."""

    @cached_property
    def location(self) -> Path:
        return Path(self.path)

    @cached_property
    def role(self) -> names.Role | None:
        return next(filter(None, map(names.role_of, reversed(self.parts))), None)

    @cached_property
    def place(self) -> tuple[str, ...]:
        return place_of(self.parts)


@dataclass(frozen=True, slots=True)
class File:
    folder: Folder
    name: str
    stem: str
    suffix: str
    """In lower case, with its dot."""

    @classmethod
    def named(cls, folder: Folder, name: str) -> File:
        stem, dot, suffix = name.rpartition(".")
        return (
            cls(folder, name, stem, dot + suffix.lower()) if stem else cls(folder, name, name, "")
        )

    @property
    def path(self) -> str:
        return f"{self.folder.path}/{self.name}"

    @property
    def location(self) -> Path:
        return self.folder.location / self.name


def place_of(parts: Iterable[str]) -> tuple[str, ...]:
    """Where a file lies once folders like `images` and `labels` are disregarded."""
    return tuple(filter(None, map(names.without_role, parts)))


def _natural_key(name: str) -> tuple[object, str]:
    """The name itself breaks the tie between `01` and `1`."""
    return natsort_key(name.casefold()), name


def list_files(top: Folder, boundary: Path | None = None) -> Iterator[File]:
    """Follow links, unless they loop or lead out of `boundary`."""
    pending: list[tuple[Folder, tuple[str, ...]]] = [(top, ())]
    while pending:
        folder, ancestors = pending.pop()
        real = os.path.realpath(folder.path)
        if real in ancestors:
            continue
        file_names, folder_names = _list_folder(folder, boundary)
        if folder.parts and _is_workspace(file_names, folder_names):
            continue
        for name in sorted(file_names, key=_natural_key):
            yield File.named(folder, name)
        for name in sorted(folder_names, key=_natural_key, reverse=True):
            child = Folder(top.root, f"{folder.path}/{name}", (*folder.parts, name))
            pending.append((child, (*ancestors, real)))


def lies_within(path: Path | str, boundary: Path | None) -> bool:
    return boundary is None or Path(os.path.realpath(path)).is_relative_to(boundary)


def _is_workspace(file_names: list[str], folder_names: list[str]) -> bool:
    """The key is made only when first needed; until then, a workspace's folders give it away."""
    only_state = "cache" in folder_names and _WORKSPACE_FOLDERS.issuperset(folder_names)
    return only_state or "pseudonym.key" in file_names


def _list_folder(folder: Folder, boundary: Path | None) -> tuple[list[str], list[str]]:
    files: list[str] = []
    folders: list[str] = []
    try:
        with os.scandir(folder.path) as listing:
            for item in listing:
                if item.name.startswith((".", "~$")) or item.name.casefold() in _CLUTTER:
                    continue
                if item.is_symlink() and not lies_within(item.path, boundary):
                    continue
                (folders if item.is_dir() else files).append(item.name)
    except OSError as error:
        raise InputError(f"Cannot list {folder.path}: {error.strerror}.") from error
    return files, folders
