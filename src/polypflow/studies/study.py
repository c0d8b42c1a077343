"""A study: a base recipe, the arms or factors that change it, seeds and a budget."""

import itertools
import math
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import ConfigDict, Field, model_validator

from polypflow.errors import InputError
from polypflow.recipes import BaseRecipe, Section, flatten, with_values

Changes = dict[str, Any]
"""Dotted recipe keys, and their values."""

_SHARED_KEYS = (
    *(
        "splits",
        "gate",
        "cross_validation",
        "negatives.max_held_out",
        "training.seed",
        "training.workers",
    ),
    *("training.steps", "training.epochs", "training.minutes", "training.patience"),
    "training.validations",
)
_VALIDATIONS = 5
MAX_TRIALS = 5000


class Budget(Section):
    """In steps, an arm with more data trains no longer. In epochs, it does."""

    steps: int | None = Field(default=None, ge=1)
    epochs: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _has_one_unit(self) -> Self:
        if (self.steps is None) == (self.epochs is None):
            raise ValueError("give either steps or epochs, and set the other to null")
        return self


class Range(Section):
    low: int | float
    high: int | float
    log: bool = False

    @model_validator(mode="after")
    def _is_ordered(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise ValueError("low must be under high, and over 0 on a log scale")
        return self


class Search(Section):
    trials: int = Field(ge=1, le=MAX_TRIALS)
    method: Literal["asha", "random"] = "asha"
    """Optuna's suggestions with ASHA's early stops, or random trials that all run to their end."""
    reduction: int = Field(default=3, ge=2)
    """At each rung, one trial in this many goes on."""
    rungs: int = Field(default=2, ge=1, le=5)
    seed: int = Field(default=0, ge=0)


class Arm(NamedTuple):
    named: str | None
    levels: tuple[int, ...]
    """For each factor, the place of its value."""
    changes: Changes


class Study(Section):
    NOUN: ClassVar = "study"
    model_config = ConfigDict(coerce_numbers_to_str=True)

    task: str
    recipe: str = "default"
    base: Changes = Field(default_factory=dict)
    """Changes to the recipe that all arms share."""
    arms: dict[str, Changes | None] = Field(default_factory=dict)
    factors: dict[str, list[Any] | Range] = Field(default_factory=dict)
    """Every combination is an arm or, in a search, may be tried."""
    against: Literal["first", "previous"] = "first"
    """What each named arm, or else each level of a factor, is compared with."""
    seeds: int = Field(default=3, ge=1)
    budget: Budget
    metrics: tuple[str, ...] = ()
    search: Search | None = None

    @model_validator(mode="after")
    def _is_fair(self) -> Self:
        lists = [values for values in self.factors.values() if isinstance(values, list)]
        if self.search and (self.arms or not self.factors):
            raise ValueError("a search needs factors, and takes no arms")
        if not self.search and len(lists) < len(self.factors):
            raise ValueError("only a search takes a range: list the factor's values")
        if any(not values or len({*map(repr, values)}) < len(values) for values in lists):
            raise ValueError("each factor needs values, and none twice")
        count = max(1, len(self.arms)) * math.prod(map(len, lists))
        if not self.search and not 2 * self.seeds <= count * self.seeds <= MAX_TRIALS:
            raise ValueError(f"a comparison needs two arms, and at most {MAX_TRIALS:,} trials")
        for key in [*self.factors, *(k for arm in self.arms.values() for k in flatten(arm or {}))]:
            if key.startswith(_SHARED_KEYS) or key in ("training", "negatives"):
                raise ValueError(f"all arms share {key}: put it under `base` or `budget`")
        return self

    def recipe_for(self, base: BaseRecipe, changes: Changes, seed: int = 0) -> BaseRecipe:
        shared = flatten(self.base)
        alike = {
            "training.steps": self.budget.steps,
            "training.epochs": self.budget.epochs or base.training.epochs,
            "training.minutes": None,
            "training.patience": None,
            "training.workers": 1,
            "training.seed": seed,
            # As many chances for every arm to show its best weights, however long its epoch is.
            "training.validations": self.search.reduction**self.search.rungs
            if self.search
            else shared.get("training.validations") or base.training.validations or _VALIDATIONS,
        }
        if hasattr(base, "export"):  # Kept in some trials only, it would blur the comparison.
            shared = {"export.int8": False} | shared
        if hasattr(base, "cross_validation"):
            alike |= {"cross_validation.folds": None, "cross_validation.compare": {}}
        return with_values(base, shared | flatten(changes) | alike)

    def all_arms(self) -> dict[str, Arm]:
        lists = {key: values for key, values in self.factors.items() if isinstance(values, list)}
        arms = {}
        for levels in itertools.product(*(range(len(values)) for values in lists.values())):
            chosen = {key: lists[key][at] for key, at in zip(lists, levels, strict=True)}
            for named, changes in self.arms.items() or [(None, None)]:
                name = ", ".join(filter(None, [named, label(chosen)]))
                arms[name] = Arm(named, levels, (changes or {}) | chosen)
        return arms

    def trials(self, base: BaseRecipe) -> dict[tuple[str, int], BaseRecipe]:
        """By arm and seed, a seed at a time. Of a search, each factor's extremes."""
        if self.search:
            tried = [{key: one} for key, values in self.factors.items() for one in _ends(values)]
            return {(label(changes), 0): self.recipe_for(base, changes) for changes in tried}
        trials = {}
        for seed, (name, arm) in itertools.product(range(self.seeds), self.all_arms().items()):
            try:
                trials[name, seed] = self.recipe_for(base, arm.changes, seed)
            except InputError as error:
                raise InputError(f"In the arm {name}: {error}") from error
        return trials

    def pairs(self) -> list[tuple[str, str]]:
        """Each arm, and one that differs from it in one thing."""
        arms, order = self.all_arms(), list(self.arms)
        names = {(arm.named, arm.levels): name for name, arm in arms.items()}

        def before(place: int) -> int:
            return 0 if self.against == "first" else place - 1

        pairs = []
        for name, (named, levels, _) in arms.items():
            if named and len(order) > 1:
                if place := order.index(named):
                    pairs.append((name, names[order[before(place)], levels]))
                continue
            for at, level in enumerate(levels):
                if level:
                    pairs.append(
                        (name, names[named, (*levels[:at], before(level), *levels[at + 1 :])])
                    )
        return pairs


def label(changes: Changes) -> str:
    values = (f"{one:g}" if isinstance(one, float) else one for one in changes.values())
    return ", ".join(f"{key}={value}" for key, value in zip(changes, values, strict=True))


def _ends(values: list[Any] | Range) -> list[Any]:
    return values if isinstance(values, list) else [values.low, values.high]
