"""Which samples must share a split."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace

from polypflow.data.manifest import Sample
from polypflow.files import hash_values


def with_groups(samples: Sequence[Sample], duplicates: Iterable[Sequence[str]]) -> list[Sample]:
    """Give one id to samples that a patient, a sequence, a lesion or `duplicates` of files link.

    The id does not change when files are moved or renamed.
    """
    parents = list(range(len(samples)))

    def root(index: int) -> int:
        while parents[index] != index:
            parents[index] = parents[parents[index]]
            index = parents[index]
        return index

    first_with: dict[Hashable, int] = {}
    for index, link in _links(samples, duplicates):
        parents[root(index)] = root(first_with.setdefault(link, index))

    members = defaultdict(list)
    for index, sample in enumerate(samples):
        members[root(index)].append(sample)
    ids = {
        key: hash_values(min(name for names in lasting_names(group) for name in names))[:16]
        for key, group in members.items()
    }
    return [replace(sample, group=ids[root(index)]) for index, sample in enumerate(samples)]


def lasting_names(group: Sequence[Sample]) -> list[list[str]]:
    """For each sample of a group, what identifies it in any later run, wherever it then lies."""
    names = [list(_telling_names(sample)) for sample in group]
    return names if any(names) else [[f"content:{sample.content_hash}"] for sample in group]


def rows_by_group(samples: Sequence[Sample]) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, sample in enumerate(samples):
        rows[sample.group or sample.content_hash].append(row)
    return rows


def _telling_names(sample: Sample) -> Iterator[str]:
    if sample.patient:
        yield f"patient:{sample.patient}"
    # Two patients' black frames can be the same bytes.
    if sample.fingerprint or sample.media == "video":
        yield f"content:{sample.content_hash}"


def _links(
    samples: Sequence[Sample], duplicates: Iterable[Sequence[str]]
) -> Iterator[tuple[int, Hashable]]:
    copy_sets = defaultdict(list)
    for number, files in enumerate(duplicates):
        for file in files:
            copy_sets[file].append(("copy", number))
    patients_of = defaultdict(set)
    for sample in samples:
        if sample.patient:
            for lesion in _lesion_ids(sample):
                patients_of[lesion].add(sample.patient)

    for index, sample in enumerate(samples):
        links: list[Hashable] = [*_telling_names(sample), *copy_sets.get(sample.file, ())]
        if sample.procedure and not sample.patient:
            links.append(("procedure", sample.source, sample.procedure))
        if sample.sequence:
            links.append(("sequence", sample.source, sample.sequence))
        # An id that several patients use is a count that restarts with each of them.
        links += [("lesion", one) for one in _lesion_ids(sample) if len(patients_of[one]) < 2]
        yield from ((index, link) for link in links)


def _lesion_ids(sample: Sample) -> set[tuple[str, str]]:
    ids = (sample.lesion_id, *(lesion.lesion_id for lesion in sample.lesions))
    return {(sample.source, one) for one in ids if one}
