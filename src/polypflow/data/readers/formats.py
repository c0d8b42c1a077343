"""Hands each of a source's label files to its format's reader."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial

from polypflow import progress
from polypflow.data.findings import Finding
from polypflow.data.readers import coco, frame_boxes, kvasir, reviews, yolo
from polypflow.data.readers.classes import keep_polyps
from polypflow.data.readers.documents import load_json
from polypflow.data.readers.label_tables import read_label_table
from polypflow.data.readers.masks import read_masks
from polypflow.data.readers.source import Source
from polypflow.data.readers.text_labels import distrust_empty_files, read_text_labels
from polypflow.data.readers.tree import File
from polypflow.data.readers.voc import read_voc
from polypflow.data.tables import TABLE_SUFFIXES
from polypflow.errors import InputError


def read_labels(source: Source) -> None:
    read_masks(source)
    yolo_sets: list[yolo.YoloSet] = []
    for file in filter(yolo.describes_a_set, source.label_files):
        with _reporting_faults(source, file):
            if yolo_set := yolo.read_yolo_set(source, file):
                yolo_sets.append(yolo_set)
                source.declared_classes.update(yolo_set.class_names.values())
    set_for = cache(partial(yolo.nearest_set, yolo_sets))
    files = [file for file in source.label_files if not yolo.describes_a_set(file)]
    for file in progress.track("Reading labels", files, len(files)):
        with _reporting_faults(source, file):
            if file.suffix == ".txt":
                read_text_labels(source, file, set_for(file.folder))
            elif file.suffix == ".xml":
                read_voc(source, file)
            elif file.suffix == ".json":
                _read_json(source, file)
            elif file.suffix in TABLE_SUFFIXES:
                read_label_table(source, file)
    distrust_empty_files(source)
    keep_polyps(source)


def _read_json(source: Source, file: File) -> None:
    document = load_json(file)
    mapping = document if isinstance(document, dict) else {}
    if coco.is_coco(mapping):
        coco.read_coco(source, file, mapping)
    elif reviews.is_review(mapping):
        reviews.read_review(source, file, mapping)
    elif frame_boxes.is_frame_boxes(mapping):
        frame_boxes.read_frame_boxes(source, file, mapping)
    elif kvasir.is_kvasir(mapping):
        kvasir.read_kvasir(source, file, mapping)
    else:
        source.note_unread(file, f"{file.path} is not COCO, Kvasir-SEG or a video's boxes.")


@contextmanager
def _reporting_faults(source: Source, file: File) -> Iterator[None]:
    """A bad file is one finding, and nothing that it said before the fault counts."""
    count = len(source.statements)
    try:
        yield
    except InputError as error:
        del source.statements[count:]
        source.faulty_pictures.update(picture.path for picture in source.pictures_like(file))
        source.findings.append(Finding("bad-label", file.path, str(error)))
