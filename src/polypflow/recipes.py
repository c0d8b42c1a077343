"""A recipe is one validated model, written as YAML. These are the parts that all tasks share."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from polypflow.errors import InputError

Fraction = Annotated[float, Field(ge=0, le=1)]


class Section(BaseModel):
    NOUN: ClassVar[str] = "recipe"
    """What messages call a file of this kind."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Splitting(Section):
    """For samples that neither a table nor an earlier run has given a split."""

    val_fraction: float = Field(default=0.2, gt=0, lt=1)
    test_fraction: float = Field(default=0.1, gt=0, lt=1)
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _leaves_training_data(self) -> Self:
        if self.val_fraction + self.test_fraction >= 1:
            raise ValueError("val_fraction and test_fraction must add up to less than 1")
        return self

    @property
    def fractions(self) -> tuple[float, float, float]:
        return 1 - self.val_fraction - self.test_fraction, self.val_fraction, self.test_fraction


class Negatives(Section):
    ratio: float = Field(default=0.2, ge=0)
    """Polyp-free training frames for each training image with a polyp."""
    mine_with: str | None = None
    """A model. The frames that fool it are taken first."""
    max_held_out: int = Field(default=5000, ge=1)
    """Validation and test keep every polyp-free frame, up to this many each."""


class Training(Section):
    epochs: int = Field(default=100, ge=1)
    steps: int | None = Field(default=None, ge=1)
    """Replaces `epochs`: this many batches, however long an epoch is."""
    minutes: float | None = Field(default=None, gt=0)
    """Replaces both: the whole schedule is fitted into this much training time."""
    workers: int = Field(default=1, ge=1)
    batch_size: int = Field(default=16, ge=1)
    """Over all workers together."""
    optimizer: Literal["adam", "adamw"] = "adamw"
    learning_rate: float = Field(default=1e-3, gt=0)
    weight_decay: float = Field(default=0, ge=0)
    schedule: Literal["constant", "cosine"] = "cosine"
    warmup_fraction: Fraction = 0
    ema_decay: float = Field(default=0.99, ge=0, lt=1)
    validations: int | None = Field(default=None, ge=1)
    """How many, spread evenly over the schedule. None validates after each epoch."""
    patience: int | None = Field(default=None, ge=1)
    """Stop after this many validations without a better score."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    checkpoint_seconds: float = Field(default=60, gt=0)
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _batch_divides(self) -> Self:
        if self.batch_size % self.workers:
            raise ValueError(f"batch_size must be a multiple of the {self.workers} workers")
        return self


class Gate(Section):
    share: float = Field(default=0.4, ge=0, lt=1)
    """Of the validation split, which only the gate sees."""
    min_groups: int = Field(default=8, ge=2)
    """With fewer patients or sequences than this, nothing is promoted."""
    thin_below: int = Field(default=30, ge=2, le=100)
    """A figure that fewer of them bear on blocks only on evidence of harm."""
    margins: dict[str, Fraction] = Field(default_factory=dict)
    """How much worse than a champion each figure may be, in place of the task's own margins."""


class Card(Section):
    """Your own words for the model card, which goes wherever the model goes."""

    data_terms: str = ""
    intended_use: str = ""


class BaseRecipe(Section):
    KEYS_READ_BY: ClassVar[dict[str, tuple[str, ...]]]
    """For each step that can be reused, how the keys that it reads begin."""
    PREPARES_TEST_DATA: ClassVar[bool] = False

    splits: Splitting = Splitting()
    training: Training = Training()
    gate: Gate = Gate()
    card: Card = Card()

    @property
    def cross_validates(self) -> bool:
        return False


def load_recipe[AnySection: Section](
    kind: type[AnySection], path: Path | None, overrides: Sequence[str] = ()
) -> AnySection:
    """Read a recipe, a study or settings, then apply each `section.key=value`."""
    values = _parse(path.read_bytes(), str(path)) if path else {}
    if not isinstance(values, dict):
        raise InputError(f"{path} is not a {kind.NOUN}: it must hold keys, as in `key: value`.")
    return _validated(kind, values, dict(map(_key_and_value, overrides)))


def with_values[AnySection: Section](recipe: AnySection, changes: Mapping[str, Any]) -> AnySection:
    """A copy, with new values for dotted keys."""
    return _validated(type(recipe), recipe.model_dump(mode="json"), changes)


def _validated[AnySection: Section](
    kind: type[AnySection], values: dict[str, Any], changes: Mapping[str, Any]
) -> AnySection:
    for dotted, value in changes.items():
        *sections, key = dotted.split(".")
        place = values
        for section in sections:
            if not isinstance(place.get(section), dict):
                place[section] = {}
            place = place[section]
        place[key] = value
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(_explain(kind, error.errors()[0])) from error


def _parse(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{origin} is not valid YAML: {' '.join(str(error).split())}") from error


def _key_and_value(override: str) -> tuple[str, Any]:
    dotted, equals, text = override.partition("=")
    if not equals:
        raise InputError(f"--set {override}: write key=value, such as training.epochs=50.")
    return dotted.strip(), _parse(text, f"--set {override}")


def _explain(kind: type[Section], problem: ErrorDetails) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "value_error":
        return f"{kind.NOUN.capitalize()}{f', {key}' if key else ''}: {problem['ctx']['error']}."
    if problem["type"] == "missing":
        return f"The {kind.NOUN} needs the key {key}."
    if problem["type"] != "extra_forbidden":
        return f"{kind.NOUN.capitalize()} key {key} is {problem['input']!r}. {problem['msg']}."
    if isinstance(problem["input"], dict) and problem["input"]:
        key = f"{key}.{next(iter(problem['input']))}"
    known = flatten(dict.fromkeys(kind.model_fields) | kind.model_construct().model_dump())
    (nearest,) = difflib.get_close_matches(key, known, n=1, cutoff=0)
    return f"The {kind.NOUN} has no key {key}. Did you mean {nearest}?"


def flatten(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested sections as dotted keys."""
    flat = {}
    for key, value in values.items():
        is_section = isinstance(value, dict)
        flat.update(flatten(value, f"{prefix}{key}.") if is_section else {prefix + key: value})
    return flat
