"""One DATA path: its files, and what the format readers have made of them so far."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

from polypflow.data.entries import Entry
from polypflow.data.findings import Finding
from polypflow.data.manifest import Lesion
from polypflow.data.media.kinds import VIDEO_SUFFIXES
from polypflow.data.readers import names
from polypflow.data.readers.kinds import is_media, sort_out, without_media_suffix
from polypflow.data.readers.lookup import Lookup, fold
from polypflow.data.readers.tree import File, Folder, lies_within, list_files, place_of
from polypflow.errors import InputError


class Statement(NamedTuple):
    """What one label file says of one picture."""

    layout: str | None
    picture: File
    label_file: File
    entry: Entry


class Source:
    def __init__(
        self, root: Path, files: Iterable[File], *, polyp_free: bool, boundary: Path | None
    ) -> None:
        self.root = root
        self.polyp_free = polyp_free
        self.boundary = boundary
        """Labels that came from an archive or a server may name no file outside it."""
        self.pictures, self.masks, self.label_files = sort_out(files)
        self.lookups = [Lookup(self.pictures)]
        """Where labels look for their pictures: in other sources, if this one has none."""

        self.statements: list[Statement] = []
        self.declared_classes: set[str] = set()
        self.findings: list[Finding] = []
        self.faulty_pictures: set[str] = set()
        """Those whose label file is reported already."""
        self._distant_folders: dict[str, Folder] = {}

    def state(self, layout: str | None, picture: File, label_file: File, **fields: Any) -> None:
        """Record `fields` of the picture's entry, as the label file gives them."""
        root, path = picture.folder.root, picture.location
        entry = Entry(root=root, file=path, label_file=label_file.location, **fields)
        if entry.lesions and entry.frame is None and picture.suffix in VIDEO_SUFFIXES:
            raise label_error(label_file, f"{picture.name} is a video. Give each box's frame.")
        self.statements.append(Statement(layout, picture, label_file, entry))

    def mark(
        self,
        layout: str | None,
        picture: File,
        file: File,
        lesions: Sequence[Lesion],
        **fields: Any,
    ) -> None:
        """Record all that is in the picture, so that no lesions means no polyp."""
        presence = "polyp" if lesions else "none"
        self.state(layout, picture, file, presence=presence, lesions=tuple(lesions), **fields)

    def note_unread(self, file: File, reason: str) -> None:
        self.findings.append(Finding("unread-file", file.path, reason, "noted"))

    def pictures_like(self, label_file: File) -> list[File]:
        """The pictures that a mask, or a file with one picture's labels, is named after."""
        for lookup in self.lookups:
            for stem in _spellings(label_file.stem):
                if found := lookup.find(stem, label_file.folder.place):
                    return found
        return []

    def picture_of(self, label_file: File) -> File | None:
        return self._only(self.pictures_like(label_file), label_file.stem, label_file)

    def picture_named(self, written: str, label_file: File, within: str = "") -> File | None:
        """The picture that a label file names: by its path, by the end of it, or by its stem."""
        written = written.strip().replace("\\", "/")
        path = posixpath.normpath(posixpath.join(label_file.folder.path, written))
        may_be_unlisted = not self.pictures or written.startswith("/") or ".." in written
        is_outside = may_be_unlisted and not lies_within(path, self.boundary)
        if may_be_unlisted and not is_outside and (picture := self._on_disk(path, written)):
            return picture
        # A path from another machine may still end in one of our own files.
        found = self._search(written, label_file, within)
        if is_outside and not found and self.pictures:
            raise label_error(label_file, f"{written} is outside the data. Put the file inside it.")
        return self._only(found, written, label_file)

    def _search(self, written: str, label_file: File, within: str) -> list[File]:
        *folders, name = PureWindowsPath(written).parts or [""]
        stem, home = without_media_suffix(name), label_file.folder.place
        inner = place_of(folders)
        for lookup in self._lookups_and_neighbours():
            # Labels that lie among pictures speak of those, not of namesakes in other folders.
            starts = [home] if lookup.has_pictures_at(home) else [home, ()]
            places = [(*start, within, *inner) for start in starts if within]
            for place in places + [start + inner for start in starts]:
                if found := lookup.find(stem, place):
                    if found[0].folder is found[-1].folder:
                        return [one for one in found if fold(one.name) == fold(name)] or found
                    return found
        return []

    def _lookups_and_neighbours(self) -> Iterator[Lookup]:
        yield from self.lookups
        if not self.pictures and self._neighbours:
            yield self._neighbours

    @cached_property
    def _neighbours(self) -> Lookup | None:
        """A table or JSON file given alone speaks of the pictures in and below its folder."""
        if self.root.is_dir():
            return None
        return Lookup(sort_out(list_files(self.label_files[0].folder, self.boundary))[0])

    def _on_disk(self, path: str, written: str) -> File | None:
        if not os.path.isfile(path):  # noqa: PTH113
            return None
        folder, name = posixpath.split(path)
        parts = [] if written.startswith("/") else written.split("/")[:-1]
        known = self._distant_folders.setdefault(
            folder, Folder(self.root, folder, tuple(part for part in parts if part.strip(".")))
        )
        picture = File.named(known, name)
        return picture if is_media(picture) else None

    def _only(self, found: list[File], written: str, label_file: File) -> File | None:
        if len(found) == 1:
            return found[0]
        if found:
            message = (
                f"{written} could be {found[0].path} or {found[1].path}. "
                "Rename one, or name the folder in the labels."
            )
            self.findings.append(Finding("ambiguous-label", label_file.path, message))
        else:
            message = f"There is no image or video for {written}, so its labels are not used."
            self.findings.append(Finding("orphan-label", label_file.path, message, "left out"))
        return None


def label_error(file: File, message: str, line: int | None = None) -> InputError:
    return InputError(f"{file.path}{f', line {line}' if line else ''}: {message}")


def _spellings(stem: str) -> Iterator[str]:
    yield stem
    yield (bare := names.without_mask_ending(stem))
    yield without_media_suffix(bare)
    if bare[:1] == "p" and bare[1:].isdigit():  # ETIS calls the mask of 1.tif p1.tif
        yield bare[1:]
