"""Which files are pictures, which are masks, and which may hold labels."""

import posixpath
from collections.abc import Iterable

from polypflow.data.media.kinds import DICOM_SUFFIXES, IMAGE_SUFFIXES, VIDEO_SUFFIXES, is_dicom
from polypflow.data.readers import names
from polypflow.data.readers.tree import File, Folder
from polypflow.data.tables import TABLE_SUFFIXES

YAML_SUFFIXES = frozenset({".yaml", ".yml"})
_LABEL_SUFFIXES = {".txt", ".names", ".xml", ".json", *YAML_SUFFIXES, *TABLE_SUFFIXES}
_MEDIA_SUFFIXES = {*IMAGE_SUFFIXES, *VIDEO_SUFFIXES, *DICOM_SUFFIXES}


def sort_out(files: Iterable[File]) -> tuple[list[File], list[File], list[File]]:
    """Into pictures, masks and label files."""
    files = [file for file in files if file.folder.role != "previews"]
    label_files = [file for file in files if file.suffix in _LABEL_SUFFIXES]
    with_labels = {file.folder for file in label_files}
    pictures: list[File] = []
    masks: list[File] = []
    for file in filter(is_media, files):
        role = file.folder.role if file.folder.parts else _role_of_top(file.folder)
        is_mask = file.suffix in IMAGE_SUFFIXES and (
            role == "masks"
            or (role == "labels" and file.folder not in with_labels)
            or names.without_mask_ending(file.stem) != file.stem
        )
        (masks if is_mask else pictures).append(file)
    return pictures, masks, label_files


def is_media(file: File) -> bool:
    if file.suffix in _LABEL_SUFFIXES:
        return False
    return file.suffix in _MEDIA_SUFFIXES or is_dicom(file.location)


def without_media_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in _MEDIA_SUFFIXES else name


def _role_of_top(folder: Folder) -> names.Role | None:
    """`--data masks` holds masks, but `--data frames_with_masks` need not."""
    name = posixpath.basename(folder.path)
    return None if names.without_role(name) else names.role_of(name)
