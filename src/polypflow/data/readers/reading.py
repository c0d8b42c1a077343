"""Lists each source, hands its label files to their formats' readers, and merges the results."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from polypflow.data.entries import Reading
from polypflow.data.findings import Finding
from polypflow.data.readers import kvasir
from polypflow.data.readers.assemble import assemble
from polypflow.data.readers.documents import load_json
from polypflow.data.readers.masks import read_masks
from polypflow.data.readers.source import Source
from polypflow.data.readers.tree import Folder, list_files
from polypflow.errors import InputError


def read_sources(
    data: Sequence[Path],
    negatives: Sequence[Path] = (),
    *,
    patient_pattern: str | None = None,
    untrusted: Collection[Path] = (),
) -> Reading:
    sources = []
    for path, polyp_free in [*((p, False) for p in data), *((p, True) for p in negatives)]:
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        files = list_files(Folder(path, str(path.absolute()), ()))
        sources.append(source := Source(path, files, polyp_free=polyp_free, boundary=None))
        read_masks(source)
        for file in source.label_files:
            try:
                if file.suffix == ".json" and kvasir.is_kvasir(document := load_json(file)):
                    kvasir.read_kvasir(source, file, document)
            except InputError as error:
                source.findings.append(Finding("bad-label", file.path, str(error)))
    return assemble(sources, re.compile(patient_pattern) if patient_pattern else None)
