"""One DATA path: its files, and what the format readers have made of them so far."""

import os
import posixpath
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PureWindowsPath
from typing import Any

from polypflow.data import media
from polypflow.data.entries import Entry
from polypflow.data.findings import Finding
from polypflow.data.manifest import Lesion
from polypflow.data.readers import names
from polypflow.data.readers.lookup import Lookup, fold
from polypflow.data.readers.tree import File, Folder, lies_within, list_files, place_of
from polypflow.data.tables import TABLE_SUFFIXES
from polypflow.errors import InputError

MEDIA_SUFFIXES = frozenset({*media.IMAGE_SUFFIXES, *media.VIDEO_SUFFIXES, *media.DICOM_SUFFIXES})
LABEL_SUFFIXES = frozenset({".txt", ".xml", ".json", ".yaml", ".yml"}) | TABLE_SUFFIXES


class Source:
    def __init__(
        self, root: Path, files: Iterable[File], *, polyp_free: bool, boundary: Path | None
    ) -> None:
        self.root = root
        self.polyp_free = polyp_free
        self.boundary = boundary
        """Labels that came from an archive or a server may name no file outside it."""
        self.pictures, self.masks, self.label_files = _sort_out(files)
        self.lookup = Lookup(self.pictures)
        """For a source of labels alone, this is replaced by the other sources' pictures."""

        self.statements: list[tuple[File, File, Entry]] = []
        """A picture, a label file, and what the one says of the other."""
        self.declared_classes: set[str] = set()
        self.findings: list[Finding] = []
        self.faulty_pictures: set[str] = set()
        """Those whose label file is reported already."""
        self.layouts: dict[str, None] = {}

    def state(self, layout: str, picture: File, label_file: File, **fields: Any) -> None:
        """Record `fields` of the picture's entry, as the label file gives them."""
        self.layouts[layout] = None
        entry = Entry(
            root=picture.folder.root,
            file=picture.location,
            label_file=label_file.location,
            **fields,
        )
        self.statements.append((picture, label_file, entry))

    def mark(
        self, layout: str, picture: File, label_file: File, lesions: Sequence[Lesion], **fields: Any
    ) -> None:
        """Record all that is in the picture, so that no lesions means no polyp."""
        presence = "polyp" if lesions else "none"
        self.state(layout, picture, label_file, presence=presence, lesions=tuple(lesions), **fields)

    def pictures_like(self, label_file: File) -> list[File]:
        """The pictures that a mask, or a file with one picture's labels, is named after."""
        stem = label_file.stem
        bare = names.without_mask_ending(stem)
        # ETIS calls the mask of 1.tif p1.tif.
        etis = bare[1:] if bare[:1] == "p" and bare[1:].isdigit() else bare
        for spelling in dict.fromkeys([stem, bare, _without_media_suffix(bare), etis]):
            if found := self.lookup.find(spelling, label_file.folder.place):
                return found
        return []

    def picture_of(self, label_file: File) -> File | None:
        return self._only(self.pictures_like(label_file), label_file.stem, label_file)

    def picture_named(self, written: str, label_file: File, *within: str) -> File | None:
        """The picture that a label file names: by its path, by the end of it, or by its stem."""
        *folders, name = PureWindowsPath(written).parts or [""]
        if not self.pictures or ".." in folders or written.startswith("/"):
            on_disk = self._on_disk(written.replace("\\", "/"), label_file)
            if on_disk:
                return on_disk
        stem, inner = _without_media_suffix(name), place_of([*within, *folders])
        lookups = [self.lookup]
        if not self.pictures and self.boundary is None and self.root.is_file():
            lookups.append(self._beside_root)
        found: list[File] = []
        for lookup in lookups:
            for place in (label_file.folder.place + inner, inner):
                found = found or lookup.find(stem, place)
        found = [one for one in found if fold(one.name) == fold(name)] or found
        return self._only(found, written, label_file)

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

    def _on_disk(self, written: str, label_file: File) -> File | None:
        path = posixpath.normpath(posixpath.join(label_file.folder.path, written))
        # A path from another machine may still end in one of our own files, so this is no error.
        if not lies_within(path, self.boundary) or not os.path.isfile(path):  # noqa: PTH113
            return None
        folder, name = posixpath.split(path)
        parts = tuple(part for part in written.split("/")[:-1] if part not in ("", ".", ".."))
        picture = File.named(Folder(self.root, folder, () if written[0] == "/" else parts), name)
        return picture if _is_media(picture) else None

    @cached_property
    def _beside_root(self) -> Lookup:
        """A table or JSON file given alone speaks of the pictures in and below its folder."""
        return Lookup(_sort_out(list_files(self.label_files[0].folder))[0])


def label_error(file: File, message: str, line: int | None = None) -> InputError:
    return InputError(f"{file.path}{f', line {line}' if line else ''}: {message}")


def _without_media_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in MEDIA_SUFFIXES else name


def _is_media(file: File) -> bool:
    if file.suffix in MEDIA_SUFFIXES:
        return True
    # DICOM files are often named by a number or a dotted UID.
    may_be_dicom = not file.suffix or file.suffix[1:].isdigit()
    return may_be_dicom and file.name != "DICOMDIR" and media.is_dicom(file.location)


def _sort_out(files: Iterable[File]) -> tuple[list[File], list[File], list[File]]:
    """Into pictures, masks and label files."""
    files = [file for file in files if file.folder.role != "previews"]
    label_files = [file for file in files if file.suffix in LABEL_SUFFIXES]
    with_labels = {file.folder for file in label_files}
    pictures: list[File] = []
    masks: list[File] = []
    for file in filter(_is_media, files):
        folder = file.folder
        role = folder.role if folder.parts else _role_of_top(folder)
        is_mask = file.suffix in media.IMAGE_SUFFIXES and (
            role == "masks"
            or (role == "labels" and folder not in with_labels)
            or names.without_mask_ending(file.stem) != file.stem
        )
        (masks if is_mask else pictures).append(file)
    return pictures, masks, label_files


def _role_of_top(folder: Folder) -> names.Role | None:
    """`--data masks` holds masks, but `--data frames_with_masks` need not."""
    name = posixpath.basename(folder.path)
    return None if names.without_role(name) else names.role_of(name)
