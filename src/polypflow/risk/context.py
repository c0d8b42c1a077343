"""What a model is told beside the picture: the lesion's size, and the user's and item's columns."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel

from polypflow.errors import InputError
from polypflow.risk.captures import Capture
from polypflow.risk.recipe import Model

GIVES_LABEL_AWAY = 0.9
"""A point-biserial correlation that nothing known before histology reaches."""


class Vocabulary(BaseModel):
    """The `column=value` pairs that have an embedding. Any other value has a zero one."""

    user: list[str] = []
    item: list[str] = []

    @classmethod
    def of(cls, training: Sequence[Capture], config: Model) -> Self:
        def tokens(columns: Sequence[str]) -> list[str]:
            kept = [column for column in columns if _passes_screening(column, training, config)]
            found = {_token(column, one.columns) for one in training for column in kept}
            return sorted(token for token in found if token)

        return cls(user=tokens(config.user_columns), item=tokens(config.item_columns))

    def encode(self, area_share: float, columns: Mapping[str, str | None]) -> np.ndarray:
        """(1 + user + item,): the logarithm of the size, then a 1 for each pair that applies."""
        present = {_token(column, columns) for column in columns}
        flags = [token in present for token in (*self.user, *self.item)]
        return np.array([np.log(area_share), *flags], np.float32)


def _token(column: str, columns: Mapping[str, str | None]) -> str:
    if not (value := columns.get(column)):
        return ""
    if column == "size" and (number := re.fullmatch(r"(\d+)(?:[.,]\d+)? ?(?:mm)?", value)):
        value = ("diminutive", "small", "large")[np.searchsorted([5, 9], int(number[1]))]
    return f"{column}={value.casefold()}"


def _passes_screening(column: str, training: Sequence[Capture], config: Model) -> bool:
    correlation = point_biserial(column, training)
    if correlation >= GIVES_LABEL_AWAY:
        raise InputError(
            f"The column {column} gives the label away (correlation {correlation:.2f}), so it was "
            "likely filled in after histology. Remove it from the recipe's model section."
        )
    return correlation >= config.min_correlation


def point_biserial(column: str, captures: Sequence[Capture]) -> float:
    """Over lesions. A value stands for how often the *other* lesions with it are premalignant."""
    lesions = list({capture.lesion_key: capture for capture in captures}.values())
    values = [_token(column, lesion.columns) for lesion in lesions]
    labels = np.array([lesion.is_premalignant for lesion in lesions], float)
    counts = Counter(values)
    positives = Counter(value for value, label in zip(values, labels, strict=True) if label)
    others = np.array([counts[value] - 1 for value in values])
    others_positive = np.array([positives[value] for value in values]) - labels
    rates = (others_positive + labels.mean()) / (others + 1)
    return float(np.corrcoef(rates, labels)[0, 1]) if np.ptp(rates) and np.ptp(labels) else 0
