"""What every model's route shares."""

from typing import Annotated, Any, Self

from fastapi import HTTPException, Request
from pydantic import BaseModel, Field

Box = Annotated[
    tuple[float, float, float, float], Field(description="x1, y1, x2, y2 in the input's pixels")
]


class ModelAnswer(BaseModel):
    model: str = Field(description="The version that made this answer")
    notes: list[str]

    @classmethod
    def by(cls, predictor: Any, answer: dict[str, Any]) -> Self:
        return cls(model=predictor.bundle.name, notes=predictor.bundle.description.notes, **answer)


def predictor_for(request: Request, task: str) -> Any:
    if task not in request.app.state.predictors:
        raise HTTPException(404, f"No {task} model is served. Train one, then restart the server.")
    return request.app.state.predictors[task]
