"""Kvasir-SEG's JSON: each image's id, with its size and boxes."""

from typing import Any

from pydantic import BaseModel, FiniteFloat, TypeAdapter

from polypflow.data.manifest import Lesion
from polypflow.data.readers.documents import Name, conform
from polypflow.data.readers.source import Source
from polypflow.data.readers.tree import File

LAYOUT = "Kvasir-SEG"


class _Box(BaseModel):
    label: Name | None = None
    xmin: FiniteFloat
    ymin: FiniteFloat
    xmax: FiniteFloat
    ymax: FiniteFloat


class _Image(BaseModel):
    width: int
    height: int
    bbox: list[_Box]


_IMAGES = TypeAdapter(dict[str, _Image])


def is_kvasir(document: dict[str, Any]) -> bool:
    return any(isinstance(value, dict) and "bbox" in value for value in document.values())


def read_kvasir(source: Source, file: File, document: dict[str, Any]) -> None:
    for name, image in conform(file, document, _IMAGES, LAYOUT).items():
        if picture := source.picture_named(name, file):
            lesions = [
                Lesion((box.xmin, box.ymin, box.xmax, box.ymax), category=box.label or None)
                for box in image.bbox
            ]
            source.mark(LAYOUT, picture, file, lesions, stated_size_wh=(image.width, image.height))
