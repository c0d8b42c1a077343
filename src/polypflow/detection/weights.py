"""Where a detector's starting weights come from."""

from pathlib import Path

from polypflow.detection.recipe import Recipe
from polypflow.store.weights import from_hub, from_source

COCO_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.3.0"


def fetch_weights(recipe: Recipe, cache: Path) -> Path | None:
    model = recipe.model
    if model.weights == "random":
        return None
    if model.weights != "pretrained":
        return from_source(model.weights, cache)
    if model.family == "timm":
        return from_hub(f"timm/{model.backbone}")
    return from_source(f"{COCO_RELEASE}/{model.yolo_name}.pt", cache)
