"""What every model's answer shares."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field

from polypflow.store.bundles import Bundle

Box = Annotated[
    tuple[float, float, float, float], Field(description="x1, y1, x2, y2 in the input's pixels")
]


class ModelAnswer(BaseModel):
    model: str = Field(description="The version that made this answer")
    notes: list[str]

    @classmethod
    def by(cls, bundle: Bundle, answer: dict[str, Any]) -> Self:
        return cls(model=bundle.name, notes=bundle.description.notes, **answer)
