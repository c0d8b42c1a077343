"""Every setting of a detector."""

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from polypflow.recipes import BaseRecipe, Fraction, Negatives, Section


class Model(Section):
    family: Literal["timm", "yolov8", "yolov12"] = "timm"
    size: Literal["n", "s", "m", "l"] = "n"
    """Of the whole YOLO network, or of the neck and head over a timm backbone."""
    backbone: str = "convnext_atto.d2_in1k"
    """For the timm family."""
    weights: str = "pretrained"
    """`pretrained` (COCO or ImageNet), `random`, a file, or an s3:// or https:// address."""
    frozen: re.Pattern[str] | None = None
    """A regular expression for the names of parameters that are not trained."""
    backbone_learning_rate_factor: float = Field(default=1, gt=0)

    @property
    def yolo_name(self) -> str:
        """What Ultralytics calls the network's files."""
        return f"{'yolo12' if self.family == 'yolov12' else 'yolov8'}{self.size}"


class Loss(Section):
    box: Literal["m2iou", "ciou"] = "ciou"
    m2iou_alpha: Fraction = 0.25
    box_gain: float = Field(default=7.5, ge=0)
    class_gain: float = Field(default=0.5, ge=0)
    distribution_gain: float = Field(default=1.5, ge=0)


class Augmentation(Section):
    """Applies to training images only. Keys ending in `_probability` are per image."""

    ten_views: bool = False
    clahe: bool = False
    flips: bool = False
    """Flips and quarter turns."""
    rotate_probability: Fraction = 0
    zoom_min: float = Field(default=1, gt=0)
    zoom_max: float = Field(default=1, gt=0)
    shift_fraction: Fraction = 0
    colour_strength: Fraction = 0
    blur_probability: Fraction = 0
    compression_probability: Fraction = 0
    """The blocks and lost detail of recorded video."""
    overlay_probability: Fraction = 0
    """Made-up banners, insets and text, on frames with and without polyps alike."""
    transplant_probability: Fraction = 0
    """A polyp-free frame is given a polyp from another image, so its look is no clue."""
    mosaic_probability: Fraction = 0
    """Four images at half size in one, which shows the model more small polyps."""
    start_size_fraction: float = Field(default=1, gt=0, le=1)
    """Pictures start this much smaller, and grow to full size as training goes on."""

    @model_validator(mode="after")
    def _zoom_is_ordered(self) -> Self:
        if self.zoom_min > self.zoom_max:
            raise ValueError("zoom_min must not exceed zoom_max")
        return self


class Threshold(Section):
    max_false_alert_rate: Fraction = 0.02
    """The best F1 is sought among thresholds that alert on no more polyp-free frames than this."""


class Export(Section):
    size_fractions: tuple[Annotated[float, Field(gt=0, le=2)], ...] = Field(
        default=(1,), min_length=1
    )
    """Of `image_size`. It is served at whichever does best on validation data."""
    int8: bool = True
    """Try 8-bit inference for CPUs, calibrated on training pictures."""
    max_int8_loss: Fraction = 0.005
    """It is kept only if validation mAP50:95 falls by no more than this."""


class Recipe(BaseRecipe):
    KEYS_READ_BY: ClassVar = {
        "negatives": ("negatives.",),
        "augment": ("image_size", "augmentation.ten_views", "augmentation.clahe"),
        "train": ("image_size", "model.", "loss.", "augmentation.", "training."),
        "export": ("",),  # The bundle records the whole recipe.
        "evaluate": (),
    }

    image_size: int = Field(default=320, ge=64, le=2048, multiple_of=32)
    model: Model = Model()
    loss: Loss = Loss()
    negatives: Negatives = Negatives()
    augmentation: Augmentation = Augmentation()
    threshold: Threshold = Threshold()
    export: Export = Export()
