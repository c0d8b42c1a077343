"""Where a risk model's starting weights come from."""

from pathlib import Path

from polypflow.risk.recipe import Recipe
from polypflow.store.weights import from_hub, from_source


def fetch_weights(recipe: Recipe, cache: Path) -> Path | None:
    model = recipe.model
    if model.network != "dinov2":
        return None
    if model.weights == "pretrained":
        return from_hub(model.backbone)
    return from_source(model.weights, cache)
