"""Files that show the same picture, and what follows from that."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from polypflow.data.checks.inspection import Inspection
from polypflow.data.checks.memo import Memo
from polypflow.data.duplicates import find_duplicates
from polypflow.data.findings import Finding
from polypflow.data.manifest import Sample
from polypflow.files import hash_values


def find_copies(
    samples: Sequence[Sample], seen: Mapping[str, Inspection], cache: Path
) -> list[list[str]]:
    """Groups of alike files, less those within one sequence, whose frames are bound to be alike."""
    sequence_of = {
        sample.file: (sample.source, sample.sequence) if sample.sequence else sample.file
        for sample in samples
    }
    owners = [file for file in sequence_of for _ in seen[file].fingerprints]
    prints = [one for file in sequence_of for one in seen[file].fingerprints]
    key = hash_values(b"".join(prints).hex())
    alike = Memo(cache, "duplicates", list[list[int]]).recall(key, lambda: find_duplicates(prints))
    # Two copies of a video are alike at several frames, and are still one group.
    groups = dict.fromkeys(tuple(sorted({owners[at] for at in group})) for group in alike)
    return [list(files) for files in groups if len({sequence_of[file] for file in files}) > 1]


def conflicting_copies(samples: Sequence[Sample]) -> list[Finding]:
    """The very same picture, once with a polyp and once polyp-free."""
    files_by_presence: dict[object, dict[str, str]] = defaultdict(dict)
    for sample in samples:
        if sample.fingerprint:
            files_by_presence[sample.content_hash][sample.presence] = sample.file
    return [
        Finding(
            "conflicting-labels",
            files["none"],
            f"It is given as polyp-free, but its copy {files['polyp']} has a polyp. Correct one.",
        )
        for files in files_by_presence.values()
        if {"polyp", "none"} <= files.keys()
    ]
