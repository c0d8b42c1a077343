"""Where a localizer's starting weights, and its segmenter's, come from."""

from pathlib import Path

from polypflow.localization.recipe import Recipe, Segmenter
from polypflow.store.weights import from_hub, from_source

_PYTORCHVIDEO = "https://dl.fbaipublicfiles.com/pytorchvideo/model_zoo/kinetics"
KINETICS = {
    "x3d_m": f"{_PYTORCHVIDEO}/X3D_M.pyth",
    "slow_r50": f"{_PYTORCHVIDEO}/SLOW_8x8_R50.pyth",
    "slowfast_r50": f"{_PYTORCHVIDEO}/SLOWFAST_8x8_R50.pyth",
    "r3d_18": "https://download.pytorch.org/models/r3d_18-b3b3357e.pth",
    "r2plus1d_18": "https://download.pytorch.org/models/r2plus1d_18-91a641e6.pth",
}
_SEGMENTER_FILES = {
    "facebook/sam2.1-hiera-tiny": "model.safetensors",
    "wanglab/MedSAM2": "MedSAM2_latest.pt",
}


def fetch_weights(recipe: Recipe, cache: Path) -> Path | None:
    if recipe.segmenter:
        fetch_segmenter(recipe.segmenter, cache)  # Better missed now than after training.
    model = recipe.model
    if model.weights == "random":
        return None
    if model.weights != "pretrained":
        return from_source(model.weights, cache)
    if recipe.is_video_network:
        return from_source(KINETICS[model.network], cache)
    return from_hub(model.backbone)


def fetch_segmenter(config: Segmenter, cache: Path) -> Path:
    if config.weights in _SEGMENTER_FILES:
        return from_hub(config.weights, _SEGMENTER_FILES[config.weights], "segmenter.weights")
    return from_source(config.weights, cache, "segmenter.weights")
