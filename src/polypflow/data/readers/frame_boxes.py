"""A video beside a JSON file of the same name that lists every frame's boxes."""

from typing import Any

from pydantic import BaseModel, FiniteFloat, TypeAdapter

from polypflow.data.manifest import Lesion
from polypflow.data.readers.documents import Name, conform
from polypflow.data.readers.source import Source
from polypflow.data.readers.tree import File

LAYOUT = "video with boxes"


class _Box(BaseModel):
    bbox: tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
    label: Name | None = None


class _Clip(BaseModel):
    width: int
    height: int
    frames: list[list[_Box] | None]
    """null stands for a frame that nobody looked at."""


_CLIP = TypeAdapter(_Clip)


def is_frame_boxes(document: dict[str, Any]) -> bool:
    return isinstance(document.get("frames"), list)


def read_frame_boxes(source: Source, file: File, document: dict[str, Any]) -> None:
    clip = conform(file, document, _CLIP, LAYOUT)
    if video := source.picture_of(file):
        size_wh = clip.width, clip.height
        for frame, boxes in enumerate(clip.frames):
            if boxes is not None:
                lesions = [Lesion(box.bbox, category=box.label or None) for box in boxes]
                source.mark(LAYOUT, video, file, lesions, frame=frame, stated_size_wh=size_wh)
