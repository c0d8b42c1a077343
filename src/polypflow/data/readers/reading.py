"""From DATA paths to entries: list each, read its labels, and merge the results."""

import gc
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from polypflow.data.entries import Reading
from polypflow.data.readers.assemble import assemble
from polypflow.data.readers.formats import read_labels
from polypflow.data.readers.kinds import YAML_SUFFIXES
from polypflow.data.readers.lookup import Lookup
from polypflow.data.readers.source import Source
from polypflow.data.readers.tree import File, Folder, list_files
from polypflow.data.readers.yolo import files_named_by
from polypflow.errors import InputError


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The collector would walk the growing heap again and again, and find nothing to free."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def read_sources(
    data: Sequence[Path],
    negatives: Sequence[Path] = (),
    *,
    patient_pattern: str | None = None,
    untrusted: Collection[Path] = (),
) -> Reading:
    """One entry for each image, video or labelled frame, in natural order.

    Labels in an `untrusted` path reach nothing outside its folder. A bad label file is a finding;
    a path that is missing or holds nothing readable is an `InputError`.
    """
    pattern = _compile(patient_pattern)
    sources = [_open(path, untrusted, polyp_free=False) for path in dict.fromkeys(data)]
    sources += [_open(path, untrusted, polyp_free=True) for path in dict.fromkeys(negatives)]
    if label_only := [source for source in sources if not source.pictures]:
        lookups = [
            Lookup(
                one for source in sources if source.polyp_free == kind for one in source.pictures
            )
            for kind in (False, True)
        ]
        for source in label_only:
            source.lookups = lookups
    for source in sources:
        read_labels(source)
        _require_content(source)
    return assemble(sources, pattern)


def _compile(patient_pattern: str | None) -> re.Pattern[str] | None:
    try:
        return re.compile(patient_pattern) if patient_pattern else None
    except re.error as error:
        raise InputError(
            f"The patient pattern is not a regular expression: {error}. Try one like '^([^/]+)/'."
        ) from error


def _open(root: Path, untrusted: Collection[Path], *, polyp_free: bool) -> Source:
    boundary = (root if root.is_dir() else root.parent).resolve() if root in untrusted else None
    path = Path(os.path.abspath(root))  # noqa: PTH100 (links stay as the user sees them)
    if path.is_dir():
        files = list(list_files(Folder(root, str(path), ()), boundary))
    elif path.is_file():
        files = [File.named(Folder(root, str(path.parent), ()), path.name)]
        if files[0].suffix in YAML_SUFFIXES:
            named = files_named_by(files[0], boundary)
            files += [file for file in named if file.suffix not in YAML_SUFFIXES]
    else:
        raise InputError(f"{root} does not exist. Check the path.")
    return Source(root, files, polyp_free=polyp_free, boundary=boundary)


def _require_content(source: Source) -> None:
    codes = {finding.code for finding in source.findings}
    if source.pictures or source.statements or codes & {"bad-label", "ambiguous-label"}:
        return
    if codes & {"orphan-label", "missing-folder"}:
        raise InputError(
            f"{source.root} holds labels, but none of their images. Pass those as more data."
        )
    unread = f" {source.findings[0].message}" if source.findings else ""
    raise InputError(
        f"{source.root} holds no images, videos or labels in a known layout.{unread} "
        "See docs/data-formats.md."
    )
