"""Figures of a yes-or-no answer. `weights` count each example, for resampling."""

import numpy as np

from polypflow.evaluation.intervals import ratio

_CALIBRATION_BINS = 10


def sigmoid(logits: np.ndarray) -> np.ndarray:
    """In the form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(logits / 2)


def roc_auc(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> float:
    """scikit-learn's figure, without its checks, which would dominate a thousand resamples."""
    positives, negatives = _counts_by_score(labels, scores, weights)
    beaten = np.cumsum(negatives) - negatives / 2
    return ratio(positives @ beaten, positives.sum() * negatives.sum())


def roc_curve(labels: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from calling nothing down to calling everything."""
    positives, negatives = (np.cumsum([0, *one[::-1]]) for one in _counts_by_score(labels, scores))
    return negatives / max(negatives[-1], 1), positives / max(positives[-1], 1)


def youden_cutoff(labels: np.ndarray, scores: np.ndarray) -> float:
    """Calling what is over it maximises sensitivity + specificity. Ties go to sensitivity."""
    false, true = roc_curve(labels, scores)
    values = np.unique(scores)
    # Leaving out the last point, which calls everything, lets each stand for "over this value".
    gains = (true - false)[:-1][::-1]
    return float(values[np.argmax(gains >= gains.max() - 1e-12)])


def confusion_figures(
    labels: np.ndarray, called: np.ndarray, weights: np.ndarray
) -> dict[str, float]:
    rejected, false, missed, found = np.bincount(2 * labels + called, weights, minlength=4)
    return {
        "accuracy": ratio(found + rejected, weights.sum()),
        "sensitivity": ratio(found, found + missed),
        "specificity": ratio(rejected, rejected + false),
        "precision": ratio(found, found + false),
        "npv": ratio(rejected, rejected + missed),
        "f1": ratio(2 * found, 2 * found + false + missed),
    }


def calibration_error(labels: np.ndarray, probabilities: np.ndarray, weights: np.ndarray) -> float:
    """The expected calibration error, over ten equal bins."""
    gaps = np.bincount(_bins(probabilities), weights * (labels - probabilities))
    return ratio(np.abs(gaps).sum(), weights.sum())


def reliability_curve(
    labels: np.ndarray, probabilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The mean probability, and the share of positives, in each bin that has examples."""
    bins = _bins(probabilities)
    counts = np.bincount(bins)
    said, seen = (np.bincount(bins, one)[counts > 0] for one in (probabilities, labels))
    return said / counts[counts > 0], seen / counts[counts > 0]


def _bins(probabilities: np.ndarray) -> np.ndarray:
    return np.minimum(probabilities * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)


def _counts_by_score(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Positives and negatives at each distinct score, lowest first."""
    _, rank = np.unique(scores, return_inverse=True)
    weights = np.ones(len(labels)) if weights is None else weights
    return np.bincount(rank, weights * labels), np.bincount(rank, weights * ~labels)
