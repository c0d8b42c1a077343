"""From a network's outputs to calibrated probabilities and verdicts, `uncertain` among them."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel

from polypflow.evaluation.classification import sigmoid, youden_cutoff
from polypflow.risk.captures import Capture
from polypflow.risk.recipe import Decision
from polypflow.risk.rules import Verdict, rows_by_key

JUDGE_FILE = "judge.json"

_LANDMARKS = 16
_DISTANCE_MARGIN = 1.1  # Other kinds of picture lie well beyond the oddest lesions.
_PAPER_CUTOFF = 0.1


@dataclass(frozen=True)
class Measures:
    """Of N captures."""

    logits: np.ndarray
    features: np.ndarray
    brightness: np.ndarray
    sharpness: np.ndarray

    @classmethod
    def of(cls, outputs: np.ndarray, qualities: np.ndarray) -> Self:
        return cls(outputs[:, 0].astype(float), outputs[:, 1:], *qualities.T)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*map(astuple, parts), strict=True)))


class Call(NamedTuple):
    probability: float
    verdict: Verdict
    doubt: str | None
    """Why it is uncertain."""


class Judge(BaseModel):
    slope: float = 1
    intercept: float = 0
    benign_below: float = 0.5
    premalignant_from: float = 0.5
    cutoff: float = _PAPER_CUTOFF
    min_brightness: float = 0
    min_sharpness: float = 0
    max_distance: float = 0
    landmarks: list[list[float]] = []
    """The centres of clusters of training features."""

    def calls(self, measures: Measures) -> list[Call]:
        probabilities = self._probabilities(measures)
        doubts = self._doubts(measures)
        is_close = (probabilities >= self.benign_below) & (probabilities < self.premalignant_from)
        calls = []
        for probability, doubt, close in zip(probabilities.tolist(), doubts, is_close, strict=True):
            if doubt or close:
                calls.append(Call(probability, "uncertain", doubt or "a close call"))
            else:
                is_benign = probability < self.benign_below
                calls.append(Call(probability, "benign" if is_benign else "premalignant", None))
        return calls

    def _probabilities(self, measures: Measures) -> np.ndarray:
        return sigmoid(self.slope * measures.logits + self.intercept)

    def _distances(self, measures: Measures) -> np.ndarray:
        """To the nearest landmark."""
        if not self.landmarks:
            return np.zeros(len(measures.logits))
        return np.min(
            [np.linalg.norm(measures.features - one, axis=1) for one in self.landmarks], axis=0
        )

    def _doubts(self, measures: Measures) -> list[str]:
        doubts = {
            "too dark": measures.brightness < self.min_brightness,
            "too blurred": measures.sharpness < self.min_sharpness,
            "unlike the training data": self._distances(measures) > self.max_distance,
        }
        return np.select(list(doubts.values()), list(doubts), "").tolist()

    @classmethod
    def fit(
        cls,
        config: Decision,
        measure_training: Callable[[], Measures],
        validation: Measures,
        captures: Sequence[Capture],
    ) -> Self:
        """`captures` are the validation ones: all that needs a label is chosen on them."""
        labels = np.array([capture.is_premalignant for capture in captures])
        judge = cls()
        judge._calibrate(validation.logits, labels)
        if config.unfamiliar_share:
            judge._learn_the_familiar(measure_training(), validation, config.unfamiliar_share / 3)
        judge._choose_thresholds(validation, labels, config)
        if config.cutoff == "youden":
            judge._choose_cutoff(validation, captures, config.scope)
        else:
            judge.cutoff = config.cutoff
        return judge

    def _calibrate(self, logits: np.ndarray, labels: np.ndarray) -> None:
        """Platt's method. His softened targets keep it finite where the classes separate."""
        from sklearn.linear_model import LogisticRegression

        spread, positives, negatives = logits.std() + 1e-9, labels.sum(), (~labels).sum()
        targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (negatives + 2))
        fitted = LogisticRegression(alpha=1e-4).fit(
            np.tile((logits - logits.mean()) / spread, 2)[:, None],
            np.repeat([True, False], len(logits)),
            np.concatenate([targets, 1 - targets]),
        )
        self.slope = float(fitted.coef_.item() / spread)
        self.intercept = float(fitted.intercept_.item() - self.slope * logits.mean())

    def _learn_the_familiar(self, training: Measures, validation: Measures, share: float) -> None:
        from sklearn.cluster import KMeans

        count = max(1, min(_LANDMARKS, len(training.logits) // 10))
        centres = KMeans(count, random_state=0).fit(training.features).cluster_centers_
        self.landmarks = centres.astype(float).round(5).tolist()
        farthest = np.quantile(self._distances(validation), 1 - share)
        self.max_distance = float(_DISTANCE_MARGIN * farthest)
        self.min_brightness = float(np.quantile(training.brightness, share))
        self.min_sharpness = float(np.quantile(training.sharpness, share))

    def _choose_thresholds(
        self, validation: Measures, labels: np.ndarray, config: Decision
    ) -> None:
        probabilities = self._probabilities(validation)
        if config.target_sensitivity:
            never_benign = np.array(self._doubts(validation)) != ""
            positives = np.where(never_benign, 1, probabilities)[labels]
            # This kind of quantile has the target as the expected sensitivity on new captures.
            missed = 1 - config.target_sensitivity
            self.benign_below = float(np.quantile(positives, missed, method="weibull"))
            # Where the classes lie apart, missing fewer costs no specificity.
            self.benign_below = min(
                self.benign_below, max(0.5, float(probabilities[~labels].max()))
            )
        self.premalignant_from = self.benign_below
        if config.close_call_share:
            upto = min(1, (probabilities < self.benign_below).mean() + config.close_call_share)
            self.premalignant_from = max(self.benign_below, float(np.quantile(probabilities, upto)))

    def _choose_cutoff(self, validation: Measures, captures: Sequence[Capture], scope: str) -> None:
        flagged = np.array([call.verdict != "benign" for call in self.calls(validation)])
        keys = [(scope == "patient" and c.sample.patient) or c.lesion_key for c in captures]
        units = list(rows_by_key(keys).values())
        labels = np.array([any(captures[row].is_premalignant for row in rows) for rows in units])
        if np.ptp(labels.astype(int)):
            self.cutoff = youden_cutoff(labels, np.array([flagged[rows].mean() for rows in units]))
