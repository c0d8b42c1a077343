"""A person's verdict on a lesion that a model found, beside its frames."""

from typing import Any, Literal

from pydantic import BaseModel, FiniteFloat, TypeAdapter

from polypflow.data.manifest import Lesion
from polypflow.data.readers.documents import conform
from polypflow.data.readers.source import Source
from polypflow.data.readers.tree import File

LAYOUT = "reviewed lesions"

Decision = Literal["confirmed", "rejected"]


class Review(BaseModel):
    polypflow_review: Literal[1] = 1
    """The format's version."""
    decision: Decision
    procedure: str
    patient: str | None
    model: str
    boxes: dict[str, tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]]
    """By the name of the frame's file."""


_REVIEW = TypeAdapter(Review)


def is_review(document: dict[str, Any]) -> bool:
    return "polypflow_review" in document


def read_review(source: Source, file: File, document: dict[str, Any]) -> None:
    """A rejected box does not make its frame polyp-free. A model drew it, so it never tests one."""
    review = conform(file, document, _REVIEW, LAYOUT)
    is_polyp = review.decision == "confirmed"
    for name, box in review.boxes.items():
        if picture := source.picture_named(name, file):
            source.state(
                LAYOUT,
                picture,
                file,
                presence="polyp" if is_polyp else "unknown",
                lesions=(Lesion(box),) if is_polyp else (),
                reviewed_xyxy=box,
                model_labelled=True,
                patient=review.patient,
                sequence=review.procedure,
            )
