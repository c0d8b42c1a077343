"""From what every source said to one entry a picture or frame."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from polypflow.data.entries import Entry, Reading
from polypflow.data.findings import Finding
from polypflow.data.manifest import Split
from polypflow.data.readers import folders, names
from polypflow.data.readers.merge import IDENTITY, ConflictError, merge
from polypflow.data.readers.source import Source
from polypflow.data.readers.tree import File


@dataclass(slots=True)
class _Dossier:
    """Everything that is known of one file, which several sources may reach."""

    picture: File
    statements: list[Entry] = field(default_factory=list)
    polyp_free: bool = False
    sequence: str | None = None
    split: Split | None = None


def assemble(sources: Sequence[Source], patient_pattern: re.Pattern[str] | None) -> Reading:
    reading = Reading(findings=[finding for source in sources for finding in source.findings])
    layouts = {one.layout: None for source in sources for one in source.statements if one.layout}
    faulty = {path for source in sources for path in source.faulty_pictures}
    setting_of = cache(folders.setting_of)
    for dossier in _collect(sources):
        path, setting = dossier.picture.path, setting_of(dossier.picture.folder)
        try:
            labelled = list(_merged(dossier, reading.findings))
        except ConflictError as conflict:
            reading.findings.append(Finding("conflicting-labels", path, str(conflict)))
            continue
        patient = _patient(dossier.picture, patient_pattern, labelled[0], reading)
        for label in labelled:
            entry = _in_setting(label, dossier, setting, patient)
            reading.entries.append(entry)
            if entry.presence == "polyp" and (dossier.polyp_free or setting.presence == "none"):
                reading.findings.append(_negative_with_polyp(entry))
            elif _is_unlabelled(entry) and path not in faulty:
                reading.findings.append(_missing_label(entry))
        if dossier.polyp_free:
            layouts["polyp-free data"] = None
        elif setting.presence != "unknown":
            layouts["class folders"] = None
    reading.layouts = list(layouts)
    return reading


def _is_unlabelled(entry: Entry) -> bool:
    return entry.presence == "unknown" and entry.mask is None and entry.reviewed_xyxy is None


def _negative_with_polyp(entry: Entry) -> Finding:
    message = (
        f"It lies among the polyp-free data, but {entry.label_file} gives it a polyp. "
        "Move it, or correct the label."
    )
    return Finding("negative-with-polyp", str(entry.file), message)


def _missing_label(entry: Entry) -> Finding:
    message = "It has no label. Add one or, if it is polyp-free, pass it as --negatives."
    if entry.diagnosis:
        message = f"{entry.diagnosis!r} does not say if there is a polyp. Add a `polyp` column."
    return Finding("missing-label", str(entry.file), message, "left out")


def _collect(sources: Sequence[Source]) -> list[_Dossier]:
    dossiers: dict[tuple[str, str], _Dossier] = {}
    real_path = cache(os.path.realpath)

    def dossier_of(picture: File) -> _Dossier:
        key = real_path(picture.folder.path), picture.name
        return dossiers.get(key) or dossiers.setdefault(key, _Dossier(picture))

    # Sources of labels alone come last, so that a picture belongs to the source that holds it.
    for source in sorted(sources, key=lambda source: not source.pictures):
        pictures = source.pictures or [
            one.picture for one in source.statements if one.picture.folder.root == source.root
        ]
        sequences = folders.name_sequences(pictures, polyp_free=source.polyp_free)
        for picture in pictures:
            dossier = dossier_of(picture)
            dossier.polyp_free |= source.polyp_free
            dossier.sequence = dossier.sequence or sequences.get(picture)
        for _, picture, _, entry in source.statements:
            dossier_of(picture).statements.append(entry)
        for picture, split in _implied_splits(source, pictures).items():
            dossier = dossier_of(picture)
            dossier.split = dossier.split or split
    return list(dossiers.values())


def _implied_splits(source: Source, pictures: list[File]) -> dict[File, Split]:
    """From folders named `train` or `val`, and from label files like `instances_val.json`."""
    split_of = cache(folders.split_of)
    splits = {picture: split for picture in pictures if (split := split_of(picture.folder))}
    for _, picture, label_file, _ in source.statements:
        split = split_of(label_file.folder)
        if split is None and not label_file.stem.startswith(picture.stem):
            split = names.split_of(names.words(label_file.stem).rpartition(" ")[2])
        if split:
            splits.setdefault(picture, split)
    # A challenge's `train` folder, beside test images without labels, is all the data there is.
    labelled = [statement.picture for statement in source.statements] or pictures
    return {} if {splits.get(picture) for picture in labelled} <= {"train", None} else splits


def _merged(dossier: _Dossier, findings: list[Finding]) -> Iterator[Entry]:
    """One entry for the file or, for a video with labelled frames, one for each of those."""
    picture = dossier.picture
    by_frame: dict[int | None, list[Entry]] = defaultdict(list)
    for statement in dossier.statements:
        by_frame[statement.frame].append(statement)
    if statements := by_frame.pop(None, None):
        whole = merge(statements, findings)
    else:
        whole = Entry(root=picture.folder.root, file=picture.location)
    if not by_frame:
        yield whole
    for frame in sorted(by_frame, key=lambda frame: frame or 0):
        # A video with a polyp has frames without one, so only "none" passes down to them.
        identity = {name: getattr(whole, name) for name in IDENTITY}
        inherited = Entry(
            root=whole.root,
            file=whole.file,
            frame=frame,
            label_file=whole.label_file,
            presence="none" if whole.presence == "none" else "unknown",
            **identity,
        )
        yield merge([*by_frame[frame], inherited], findings)


def _in_setting(
    entry: Entry, dossier: _Dossier, setting: folders.Setting, patient: str | None
) -> Entry:
    picture, presence = dossier.picture, entry.presence
    if presence == "unknown" and (dossier.polyp_free or setting.presence == "none"):
        presence = "none"
    elif _is_unlabelled(entry):
        presence = setting.presence
    # Only labelled frames show that a DICOM file is a video.
    clip = None if entry.frame is None else "/".join((*picture.folder.place, picture.stem))
    lesion_id, light_mode = folders.capture_of(picture, setting)
    return replace(
        entry,
        lesion_id=entry.lesion_id or lesion_id,
        light_mode=entry.light_mode or light_mode,
        root=picture.folder.root,
        presence=presence,
        diagnosis=entry.diagnosis or (setting.diagnosis if presence != "none" else None),
        patient=entry.patient or patient,
        sequence=entry.sequence or dossier.sequence or clip,
        centre=entry.centre or setting.centre,
        split=entry.split or dossier.split,
    )


def _patient(
    picture: File, pattern: re.Pattern[str] | None, entry: Entry, reading: Reading
) -> str | None:
    if pattern is None or entry.patient:
        return None
    name = "/".join((*picture.folder.parts, picture.name))
    group = pattern.groupindex.get("patient", min(1, pattern.groups))
    if (match := pattern.search(name)) and match[group]:
        return match[group]
    message = f"The patient pattern does not match {name}, so it has no patient."
    reading.findings.append(Finding("no-patient", picture.path, message, "noted"))
    return None
