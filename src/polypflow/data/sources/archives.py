"""Zip and tar archives, unpacked once. Only plain files are made, so nothing can lead outside."""

import os
import posixpath
import re
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rich.filesize import decimal

from polypflow import progress
from polypflow.data.sources.archive_members import Member, declared_member_count, opened
from polypflow.data.sources.disk import announce, exclusively
from polypflow.errors import InputError, LimitError
from polypflow.files import hash_values
from polypflow.store.artifacts import path_under

MAX_UNPACKED_BYTES = 2 * 10**12
MAX_MEMBERS = 1_000_000
MAX_DEPTH = 3
"""The archive itself, those in it, and those in them."""

SUFFIX = re.compile(r"(?<=.)\.(zip|tar|tgz|tbz2|txz|tar\.(gz|bz2|xz))$", re.IGNORECASE)


@dataclass
class _Budget:
    """What an archive and those nested in it have used together."""

    archive: Path
    size: int = 0
    members: int = 0

    def check(self, size: int, members: int) -> None:
        if size > MAX_UNPACKED_BYTES:
            raise self.refusal(f"unpacks to more than {decimal(MAX_UNPACKED_BYTES)}")
        if members > MAX_MEMBERS:
            raise self.refusal(f"has more than {MAX_MEMBERS:,} members")

    def spend(self, member: Member) -> None:
        self.size += member.size
        self.members += 1
        self.check(self.size, self.members)

    def refusal(self, excess: str) -> LimitError:
        return LimitError(
            f"{self.archive} {excess}, which is the limit. "
            "If you trust it, unpack it yourself and give the folder."
        )


def is_archive(path: Path) -> bool:
    return SUFFIX.search(path.name) is not None


def unpack(archive: Path, cache: Path) -> Path:
    """The archive's contents, at a path that stays the same when the archive is replaced."""
    home = cache / hash_values(str(archive.resolve()))[:16]
    folder = home / "files" / _folder_name(archive)
    status = archive.stat()
    version = hash_values(status.st_size, status.st_mtime_ns, status.st_ctime_ns)[:16]
    begun, finished = home / f"{version}.begun", home / f"{version}.finished"
    with exclusively(home, archive.name):
        if not (finished.exists() and folder.exists()):
            if not begun.exists():
                _clear(home)
                begun.touch()
            try:
                _extract(archive, folder, _Budget(archive), depth=1)
            except InputError:
                _clear(home)
                raise
            except (FileExistsError, IsADirectoryError, NotADirectoryError) as error:
                _clear(home)
                raise InputError(
                    f"{archive} uses one name for both a file and a folder. Make the archive again."
                ) from error
            begun.replace(finished)
    # An archive made of one folder stands for that folder.
    contents = list(folder.iterdir())
    return contents[0] if len(contents) == 1 and contents[0].is_dir() else folder


def _folder_name(archive: Path) -> str:
    return SUFFIX.sub("", archive.name).strip(".") or "archive"


def _clear(home: Path) -> None:
    for mark in [*home.glob("*.begun"), *home.glob("*.finished")]:
        mark.unlink()
    shutil.rmtree(home / "files", ignore_errors=True)


def _extract(archive: Path, folder: Path, budget: _Budget, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise budget.refusal(f"nests archives more than {MAX_DEPTH} deep")
    folder.mkdir(parents=True, exist_ok=True)
    budget.check(0, declared_member_count(archive))
    with opened(archive) as listing:
        members = _plan(listing, folder, budget)
        files = {path: member for path, member in members.items() if member.open}
        # Files are written front to back, so one of full size is whole: a killed run goes on.
        missing = [(path, m) for path, m in files.items() if not _has_size(path, m.size)]
        size = sum(member.size for _, member in missing)
        announce(f"Unpacking {archive.name}", size, len(missing), folder)
        for path, member in progress.track("Unpacking", missing, len(missing)):
            path.parent.mkdir(parents=True, exist_ok=True)
            assert member.open
            with member.open() as source, path.open("wb") as copy:
                shutil.copyfileobj(source, copy, 2**20)
        _make_links(archive, folder, members)
    nested_archives = list(filter(is_archive, files))
    if not nested_archives:
        return
    taken = {place for path in members for place in (path, *path.parents)}
    for nested in nested_archives:
        target = nested.with_name(_folder_name(nested))
        while target in taken:
            target = target.with_name(f"{target.name}_")
        taken.add(target)
        _extract(nested, target, budget, depth + 1)
        nested.unlink()


def _plan(listing: Iterator[Member], folder: Path, budget: _Budget) -> dict[Path, Member]:
    """Where each file and link goes. Names and limits are checked before anything is written."""
    members: dict[Path, Member] = {}
    for member in listing:
        budget.spend(member)
        try:
            path = path_under(folder, member.name.replace("\\", "/"))
        except InputError as error:
            raise InputError(f"Cannot unpack {budget.archive}. {error}") from error
        is_mac_litter = "__MACOSX/" in member.name or path.name.startswith("._")
        if (member.open or member.link) and not is_mac_litter:
            members.pop(path, None)  # The last of a name wins, and is read in its own turn.
            members[path] = member
    return members


def _make_links(archive: Path, folder: Path, members: dict[Path, Member]) -> None:
    """A link to one of the archive's files becomes that file. Any other is left out."""
    left_out = 0
    for path, member in members.items():
        if member.link is None:
            continue
        target = folder / posixpath.normpath(member.link)
        if target in members and members[target].open:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            os.link(target, path)
        else:
            left_out += 1
    if left_out:
        progress.say(
            f"Left out {left_out:,} links in {archive.name} that lead to none of its files."
        )


def _has_size(path: Path, size: int) -> bool:
    return path.is_file() and path.stat().st_size == size
