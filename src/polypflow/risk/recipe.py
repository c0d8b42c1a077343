"""Every setting of a risk model."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from polypflow.data.manifest import ATTRIBUTES
from polypflow.recipes import BaseRecipe, Fraction, Section, with_values

COLUMNS = (*ATTRIBUTES, "light_mode", "centre")
"""All that is known before histology, and so all that a model may be told."""


class Captures(Section):
    margin: float = Field(default=0.15, ge=0)
    """Around a lesion's box, on each side, as a share of its size."""
    loose_copies: int = Field(default=0, ge=0)
    """Further crops of each capture, through boxes as inexact as a detector's."""
    per_video: int = Field(default=12, ge=1)
    find_with: str | None = None
    """A detector that finds the lesion in captures that have no box."""


class Autoencoder(Section):
    epochs: int = Field(default=20, ge=1)
    latent_size: int = Field(default=64, ge=1)


class Model(Section):
    network: Literal["dinov2", "bionnica", "zfnet", "vgg16", "alexnet", "resnet50", "none"] = (
        "dinov2"
    )
    """`dinov2` stays frozen. The others start at random; `none` does not see the picture."""
    backbone: Literal["facebook/dinov2-small", "facebook/dinov2-base", "facebook/dinov2-large"] = (
        "facebook/dinov2-small"
    )
    weights: str = "pretrained"
    """For `dinov2`: `pretrained`, a file, or an s3:// or https:// address."""
    use_size: bool = False
    """Tell the model how much of the view the lesion fills."""
    autoencoder: Autoencoder | None = None
    user_columns: tuple[str, ...] = ()
    item_columns: tuple[str, ...] = ()
    embedding_size: int = Field(default=8, ge=1)
    min_correlation: Fraction = 0.05
    """A column whose point-biserial correlation with the label is weaker is not used."""
    resample: bool = False
    """Repeat the rarer class until both are as common."""

    @field_validator("user_columns", "item_columns")
    @classmethod
    def _known_before_histology(cls, columns: tuple[str, ...]) -> tuple[str, ...]:
        if refused := [column for column in columns if column not in COLUMNS]:
            raise ValueError(
                f"{refused[0]} could give the label away. Use only what is known before "
                f"histology: {', '.join(COLUMNS)}"
            )
        return columns


class Decision(Section):
    target_sensitivity: float | None = Field(default=0.91, gt=0, le=1)
    """On validation captures, uncertain ones included. None divides at probability 0.5."""
    inner_folds: int | None = Field(default=None, ge=2)
    """Calibrate on the training captures too, through this many more models. It steadies things."""
    close_call_share: float = Field(default=0.08, ge=0, lt=1)
    """This share of validation captures, those just past the threshold, are uncertain."""
    unfamiliar_share: float = Field(default=0.015, ge=0, lt=1)
    """At most about this share of ordinary captures are too dark, blurred or strange to judge."""
    scope: Literal["lesion", "patient"] = "lesion"
    cutoff: Fraction | Literal["youden"] = 0.1
    """A lesion or patient is premalignant when more than this share of its captures are."""


class CrossValidation(Section):
    folds: int | None = Field(default=None, ge=2)
    compare: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Other models to train on the same folds: a name, and its `model.` and `training.` keys."""


class Recipe(BaseRecipe):
    KEYS_READ_BY: ClassVar = {
        "negatives": ("captures.per_video", "captures.find_with"),
        "augment": ("image_size", "captures.", "model.network", "model.backbone", "model.weights"),
        "train": ("model.", "training."),
        "export": ("",),
        "evaluate": (),
        "compare": ("",),
    }
    PREPARES_TEST_DATA: ClassVar = True

    image_size: int = Field(default=224, ge=64, le=1024)
    captures: Captures = Captures()
    model: Model = Model()
    decision: Decision = Decision()
    cross_validation: CrossValidation = CrossValidation()

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if self.model.network == "dinov2" and self.image_size % 14:
            raise ValueError("image_size must be a multiple of 14 for dinov2")
        for name, arm in self.arms().items():
            if arm.model.network == "dinov2" and self.model.network != "dinov2":
                raise ValueError(f"{name} can use dinov2 only where the recipe's own model does")
        return self

    @property
    def cross_validates(self) -> bool:
        return self.cross_validation.folds is not None

    def arms(self) -> dict[str, Self]:
        """The recipes that cross-validation compares with this one."""
        arms = {}
        for name, changes in self.cross_validation.compare.items():
            if shared := [key for key in changes if not key.startswith(("model.", "training."))]:
                raise ValueError(f"{name} may not change {shared[0]}, which all arms share")
            arms[name] = with_values(self, changes | {"cross_validation.compare": {}})
        return arms
