"""The members of zip and tar archives, in one form."""

import lzma
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from gzip import BadGzipFile
from pathlib import Path
from stat import S_ISLNK
from typing import Any

from polypflow.errors import InputError

DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, BadGzipFile, EOFError)


@dataclass(frozen=True, slots=True)
class Member:
    name: str
    size: int = 0
    open: Callable[[], Any] | None = None
    """A plain file's bytes."""
    link: str | None = None
    """For a link, the name of the member that it points to."""


@contextmanager
def opened(archive: Path) -> Iterator[Iterator[Member]]:
    """Damage that shows only when a member is read, inside the block, is explained too."""
    try:
        if archive.suffix.lower() == ".zip":
            with zipfile.ZipFile(archive) as zip_file:
                yield (_zip_member(zip_file, info) for info in zip_file.infolist())
        else:
            with tarfile.open(archive, tarinfo=_StrictTarInfo) as tar_file:
                yield _tar_members(tar_file)
    except DAMAGE as error:
        raise InputError(f"{archive} is damaged or cut off. Copy or download it again.") from error
    except RuntimeError as error:  # zipfile's word for passwords and compression that it lacks.
        raise InputError(
            f"{archive} has a password or an unusual compression. "
            "Unpack it yourself and give the folder."
        ) from error


def declared_member_count(archive: Path) -> int:
    """From a zip's end record, since ZipFile loads every member before it can be asked."""
    if archive.suffix.lower() != ".zip":
        return 0
    with archive.open("rb") as file, suppress(zipfile.BadZipFile):
        if record := zipfile._EndRecData(file):  # type: ignore[attr-defined]
            return record[zipfile._ECD_ENTRIES_TOTAL]  # type: ignore[attr-defined]
    return 0


def _zip_member(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Member:
    name = info.filename
    if not info.flag_bits & 0x800:  # macOS and Info-ZIP write UTF-8 without this flag for it.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    if name.endswith(("/", "\\")):
        return Member(name)
    if S_ISLNK(info.external_attr >> 16):
        with archive.open(info) as file:
            target = file.read(4096).decode(errors="replace")
        return Member(name, link=posixpath.join(posixpath.dirname(name), target))
    return Member(name, info.file_size, partial(archive.open, info))


class _StrictTarInfo(tarfile.TarInfo):
    """tarfile takes a missing or damaged header for the archive's end, and drops the rest."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(str(error)) from error


def _tar_members(archive: tarfile.TarFile) -> Iterator[Member]:
    yield from (_tar_member(archive, info) for info in archive)
    archive.fileobj.read(2**20)  # Past the padding, to the checksum of a compressed stream.


def _tar_member(archive: tarfile.TarFile, info: tarfile.TarInfo) -> Member:
    if info.isreg():
        return Member(info.name, info.size, partial(archive.extractfile, info))
    if info.issym():
        return Member(info.name, link=posixpath.join(posixpath.dirname(info.name), info.linkname))
    return Member(info.name, link=info.linkname if info.islnk() else None)
