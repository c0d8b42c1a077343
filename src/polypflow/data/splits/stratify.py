"""Deal whole groups to the splits so that each class comes near the wanted fractions."""

from collections import Counter
from collections.abc import Mapping, Sequence

from polypflow.data.manifest import SPLITS, Sample, Split
from polypflow.files import hash_values


def deal_groups(
    groups: Mapping[str, Sequence[Sample]],
    placed: Sequence[Sample],
    fractions: Sequence[float],
    seed: int,
) -> dict[str, Split]:
    """Iterative stratification: rare classes go first, each group to where its class is short.

    `placed` samples have their splits and count towards the fractions. A class with as many
    groups as there are splits reaches them all.
    """
    shares = {split: share for split, share in zip(SPLITS, fractions, strict=True) if share}
    held = Counter((label, sample.split) for sample in placed for label in _classes(sample))
    waiting = {
        key: Counter(label for sample in groups[key] for label in _classes(sample))
        for key in sorted(groups, key=lambda key: hash_values(seed, key))
    }
    group_counts = Counter(label for counts in waiting.values() for label in counts)

    dealt: dict[str, Split] = {}
    for label in sorted(group_counts, key=lambda label: (group_counts[label], label)):
        keys = [key for key, counts in waiting.items() if label in counts]
        total = sum(waiting[key][label] for key in keys) + sum(held[label, one] for one in shares)
        for position, key in enumerate(keys):
            empty = [split for split in shares if not held[label, split]]
            choices = empty if len(keys) - position <= len(empty) else list(shares)
            dealt[key] = max(choices, key=lambda split: shares[split] * total - held[label, split])
            for carried, count in waiting.pop(key).items():
                held[carried, dealt[key]] += count
    return dealt


def _classes(sample: Sample) -> list[str]:
    # A video is no stand-in for a still: detection and localization each need all three splits.
    unit = "video" if sample.is_whole_video else "picture"
    labels = [sample.presence, sample.diagnosis, *(lesion.diagnosis for lesion in sample.lesions)]
    return [f"{unit} {label}" for label in labels if label]
