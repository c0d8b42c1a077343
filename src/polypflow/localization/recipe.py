"""Every setting of a localizer."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from polypflow.recipes import BaseRecipe, Fraction, Section

VideoNetwork = Literal["x3d_m", "slow_r50", "slowfast_r50", "r3d_18", "r2plus1d_18"]


class Clips(Section):
    length: int = Field(default=1, ge=1, le=64)
    """Consecutive frames that a network sees together. A still is a clip of one."""
    max_per_video: int = Field(default=200, ge=1)
    """A longer video or sequence gives this many, evenly spread."""


class Model(Section):
    network: Literal["dinov2"] | VideoNetwork = "dinov2"
    backbone: Literal["facebook/dinov2-small", "facebook/dinov2-base", "facebook/dinov2-large"] = (
        "facebook/dinov2-small"
    )
    """For `dinov2`, which stays frozen."""
    depth: float = Field(default=1, ge=0.05, le=1)
    """The share of its blocks that are used."""
    weights: str = "pretrained"
    """`pretrained` (DINOv2 or Kinetics-400), `random`, a file, or an s3:// or https:// address."""
    top_patches: int = Field(default=8, ge=1)
    """For `dinov2`: in training, a frame's score is the mean of its best patches."""
    varied_copies: int = Field(default=0, ge=0)
    """For `dinov2`: further features of each frame, turned, blurred and tinted."""
    frozen_fraction: Fraction = 0.1
    """For video networks: the part of the schedule in which only the last layer learns."""


class Maps(Section):
    five_views: bool = False
    mask_level: Fraction = 0.5
    """A mask is what rises this far from a map's background towards its peak."""
    max_false_alert_rate: Fraction | None = 0.08
    """Of polyp-free validation frames, that get a mask. None gives every frame one."""


class Segmenter(Section):
    prompts: Literal["boxes", "tracks"] = "boxes"
    """Each frame from its map's box, or WSPolypNet's five points and their propagation."""
    weights: str = "facebook/sam2.1-hiera-tiny"
    """That repository, `wanglab/MedSAM2`, a file, or an s3:// or https:// address."""
    image_size: int = Field(default=512, ge=128, le=1024, multiple_of=128)


class Recipe(BaseRecipe):
    KEYS_READ_BY: ClassVar = {
        "negatives": ("clips.",),
        "augment": (
            "image_size",
            "clips.",
            "model.network",
            "model.backbone",
            "model.depth",
            "model.varied_copies",
            "model.weights",
        ),
        "train": ("model.", "training."),
        "export": ("",),
        "evaluate": (),
    }

    image_size: int = Field(default=252, ge=56, le=1024)
    clips: Clips = Clips()
    model: Model = Model()
    maps: Maps = Maps()
    segmenter: Segmenter | None = None

    @property
    def is_video_network(self) -> bool:
        return self.model.network != "dinov2"

    @model_validator(mode="after")
    def _fits_the_network(self) -> Self:
        multiple = 32 if self.is_video_network else 14
        if self.image_size % multiple:
            raise ValueError(
                f"image_size must be a multiple of {multiple} for {self.model.network}"
            )
        return self
