"""A detector as a plain function, for tasks that need lesions found but not to know how."""

from collections.abc import Callable
from typing import Any

from polypflow.data.images import Picture
from polypflow.data.manifest import Box

Finder = Callable[[Picture, Box], list[Box]]
"""The lesions in a picture with this field of view, likeliest first."""


def finder_of(detector: Any) -> Finder:
    return lambda picture, view: [
        tuple(found["box"]) for found in detector.answer(picture, view)["detections"]
    ]
