import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from polypflow.evaluation.classification import (
    calibration_error,
    confusion_figures,
    roc_auc,
    youden_cutoff,
)
from polypflow.pipelines.catalog import find_recipe
from polypflow.risk.rules import VERDICTS, rule_on_captures, rule_on_patient

BENIGN, UNCERTAIN, PREMALIGNANT = ([verdict] for verdict in VERDICTS)


@pytest.mark.parametrize(
    ("verdicts", "expected"),
    [
        (PREMALIGNANT + 9 * BENIGN, "benign"),
        (3 * PREMALIGNANT + 27 * BENIGN, "benign"),
        (7 * PREMALIGNANT + 63 * BENIGN, "benign"),
        (PREMALIGNANT + 8 * BENIGN, "premalignant"),
        (PREMALIGNANT + UNCERTAIN + 8 * BENIGN, "uncertain"),
        (UNCERTAIN, "uncertain"),
    ],
)
def test_the_rule_needs_more_than_ten_percent(verdicts, expected):
    ruling = rule_on_captures(verdicts, 0.1)
    assert ruling.verdict == expected
    assert "10%" in ruling.rule


@pytest.mark.parametrize(("recipe", "expected"), [("default", "premalignant"), ("paper", "benign")])
def test_one_adenoma_among_many_benign_lesions(recipe, expected):
    decision = find_recipe("risk", recipe).decision
    lesions = ["adenoma"] * 3 + [place // 4 for place in range(40)]
    ruling = rule_on_patient(
        3 * PREMALIGNANT + 40 * BENIGN, lesions, decision.cutoff, decision.scope
    )
    assert ruling.verdict == expected


@given(
    st.lists(st.tuples(st.sampled_from(VERDICTS), st.integers(0, 2)), min_size=1),
    st.floats(0, 0.99),
)
def test_uncertain_never_counts_as_benign(captures, cutoff):
    verdicts, lesions = zip(*captures, strict=True)
    worst_case = [verdict.replace("uncertain", "premalignant") for verdict in verdicts]
    as_is, at_worst = (
        rule_on_patient(v, lesions, cutoff, "lesion") for v in (verdicts, worst_case)
    )
    assert (as_is.verdict == "benign") == (at_worst.verdict == "benign")


def scored(seed):
    random = np.random.default_rng(seed)
    labels = np.arange(60) % 3 == 0
    return labels, (random.random(60) + 0.3 * labels).round(1), random.integers(1, 4, 60)


@given(st.integers(0, 10**6))
def test_youdens_j_matches_scikit_learns_curve(seed):
    labels, scores, _ = scored(seed)
    false, true, _ = metrics.roc_curve(labels, scores)
    called = scores > youden_cutoff(labels, scores)
    assert called[labels].mean() - called[~labels].mean() == pytest.approx((true - false).max())


@given(st.integers(0, 10**6))
def test_figures_match_scikit_learns(seed):
    labels, scores, weights = scored(seed)
    called, weighted = scores > 0.6, {"sample_weight": weights}
    assert roc_auc(labels, scores, weights) == pytest.approx(
        metrics.roc_auc_score(labels, scores, **weighted)
    )
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(
        labels, called, average=None, **weighted
    )
    expected = [
        metrics.accuracy_score(labels, called, **weighted),
        *recall[::-1],
        *precision[::-1],
        f1[1],
    ]
    assert list(confusion_figures(labels, called, weights).values()) == pytest.approx(expected)


def test_calibration_error_worked_by_hand():
    labels, probabilities = np.array([1, 0, 1, 1], bool), np.array([0.25, 0.25, 0.95, 1.0])
    assert calibration_error(labels, probabilities, np.ones(4)) == pytest.approx((0.5 + 0.05) / 4)
