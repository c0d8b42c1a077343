import numpy as np
import pytest

from polypflow.detection.metrics import Results, choose_threshold
from polypflow.evaluation.matching import Scored

BOX = np.array([[10.0, 10, 50, 50]])


def results(polyp_scores, alarm_scores):
    """Each polyp is found at its score, beside a stray box at 0.2."""
    both = np.vstack([BOX, BOX + 50])
    images = [Scored(BOX, both, np.array([score, 0.2]), 1e4) for score in polyp_scores]
    images += [Scored(np.empty((0, 4)), BOX, np.array([score]), 1e4) for score in alarm_scores]
    return Results([], images)


def test_without_negatives_the_threshold_has_the_best_f1():
    assert 0.2 < choose_threshold(results(np.linspace(0.45, 0.9, 50), []), 0.02) <= 0.45


def test_false_alerts_raise_the_threshold():
    validation = results(np.linspace(0.45, 0.9, 50), [0.545] * 10 + [0.1] * 40)
    assert choose_threshold(validation, 0.02) == pytest.approx(0.55, abs=0.011)


def test_a_limit_that_only_silence_keeps_does_not_silence_the_model():
    assert choose_threshold(results(np.linspace(0.45, 0.9, 50), [0.95] * 10), 0.02) <= 0.45
