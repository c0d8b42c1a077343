"""What goes with YOLO's label files: `data.yaml` or `classes.txt`."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath

from pydantic import BaseModel, TypeAdapter

from polypflow.data.findings import Finding
from polypflow.data.manifest import Split
from polypflow.data.readers.documents import conform, load_yaml, read_lines
from polypflow.data.readers.kinds import YAML_SUFFIXES
from polypflow.data.readers.source import Source
from polypflow.data.readers.tree import File, Folder, lies_within, list_files
from polypflow.errors import InputError

_CLASS_LISTS = {"classes.txt", "classes.names", "obj.names", "labels.txt"}


@dataclass(frozen=True)
class YoloSet:
    path: str = ""
    class_names: dict[str, str] = field(default_factory=dict)
    model_labelled: bool = False


class _DataYaml(BaseModel):
    names: list[str] | dict[int, str]
    path: str = ""
    train: str | list[str] = ""
    val: str | list[str] = ""
    valid: str | list[str] = ""
    test: str | list[str] = ""
    model_labelled: bool = False

    def parts(self) -> Iterator[tuple[Split, str]]:
        keys: dict[Split, str | list[str]] = {
            "train": self.train,
            "val": self.val or self.valid,
            "test": self.test,
        }
        for split, value in keys.items():
            for written in [value] if isinstance(value, str) else value:
                if written not in ("", "null", "~"):
                    yield split, written


_DATA_YAML = TypeAdapter(_DataYaml)


def describes_a_set(file: File) -> bool:
    return file.suffix in YAML_SUFFIXES or file.name.lower() in _CLASS_LISTS


def read_yolo_set(source: Source, file: File) -> YoloSet | None:
    if file.suffix not in YAML_SUFFIXES:
        class_names = {str(index): text for index, (_, text) in enumerate(read_lines(file))}
        return YoloSet(file.path, class_names)
    if (settings := _load(file)) is None:
        source.note_unread(file, f"{file.path} has no `names`, so it is not YOLO's data.yaml.")
        return None
    _state_splits(source, file, settings)
    listed = settings.names
    numbered = listed.items() if isinstance(listed, dict) else enumerate(listed)
    class_names = {str(index): name for index, name in numbered}
    return YoloSet(file.path, class_names, settings.model_labelled)


def nearest_set(sets: list[YoloSet], folder: Folder) -> YoloSet:
    """The one that shares most of its path with the labels."""
    return max(
        sets,
        key=lambda one: len(os.path.commonpath([one.path, folder.path])),
        default=YoloSet(),
    )


def files_named_by(file: File, boundary: Path | None) -> Iterator[File]:
    """The images and labels of a `data.yaml` that was given alone."""
    if (settings := _load(file)) is None:
        raise InputError(f"{file.path} has no `names`, so it is not YOLO's data.yaml. Add them.")
    folders: set[Path] = set()
    for _, written in settings.parts():
        if path := _locate(written, file, settings, boundary):
            if path.is_file():
                lines = read_lines(_as_file(path, file))
                parents = {str(PureWindowsPath(text).parent) for _, text in lines}
                folders.update(
                    filter(None, (_locate(p, file, settings, boundary) for p in parents))
                )
            else:
                folders.add(path)
    # Ultralytics' rule: the labels are where the last `images` of the path reads `labels`.
    folders |= {Path("/labels/".join(f"{one}/".rsplit("/images/", 1))) for one in folders}
    for folder in sorted(folders):
        if folder.is_dir() and lies_within(folder, boundary) and folders.isdisjoint(folder.parents):
            home = file.folder.location
            parts = (
                folder.relative_to(home).parts if folder.is_relative_to(home) else folder.parts[-2:]
            )
            yield from list_files(Folder(file.folder.root, str(folder), parts), boundary)


def _load(file: File) -> _DataYaml | None:
    document = load_yaml(file)
    if isinstance(document, dict) and "names" in document:
        return conform(file, document, _DATA_YAML, "YOLO")
    return None


def _locate(written: str, file: File, settings: _DataYaml, boundary: Path | None) -> Path | None:
    """As written or, since exports keep the paths of the machine that made them, by its end."""
    home = file.folder.location
    parts = [part for part in PureWindowsPath(written).parts if part.strip("\\.")]
    candidates = [home / settings.path / written.replace("\\", "/")]
    # A bare `images` at the end of `train/images` would be some other split's.
    shortest = 2 if len(parts) > 1 and parts[-1] == "images" and parts[0] == parts[-2] else 1
    candidates += [home.joinpath(*parts[start:]) for start in range(len(parts) - shortest + 1)]
    # Roboflow writes `../train/images` for a folder that lies beside the file.
    if written.startswith(".."):
        candidates.append(candidates.pop(0))
    found = (one for one in candidates if lies_within(one, boundary) and os.path.exists(one))  # noqa: PTH110
    return next((Path(os.path.normpath(one)) for one in found), None)


def _as_file(path: Path, beside: File) -> File:
    return File.named(Folder(beside.folder.root, str(path.parent), beside.folder.parts), path.name)


def _state_splits(source: Source, file: File, settings: _DataYaml) -> None:
    splits: dict[str, tuple[File, set[Split]]] = {}
    for split, written in settings.parts():
        path = _locate(written, file, settings, source.boundary)
        if path is None:
            message = f"Its {split} folder, {written}, is not in the data."
            source.findings.append(Finding("missing-folder", file.path, message, "noted"))
            continue
        if path.is_file():
            listing = _as_file(path, file)
            named = (source.picture_named(text, listing) for _, text in read_lines(listing))
            pictures = list(filter(None, named))
        else:
            inside = f"{path}/"
            pictures = [one for one in source.pictures if one.path.startswith(inside)]
        for picture in pictures:
            splits.setdefault(picture.path, (picture, set()))[1].add(split)
    for picture, named_in in splits.values():
        # People fill keys that Ultralytics requires by repeating a folder; that splits nothing.
        if len(named_in) == 1 or "train" not in named_in:
            source.state(None, picture, file, split="test" if "test" in named_in else min(named_in))
