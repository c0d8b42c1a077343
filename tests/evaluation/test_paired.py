from functools import partial

import numpy as np
import pytest
from scipy import stats

from polypflow.data.manifest import Sample
from polypflow.errors import InputError
from polypflow.evaluation import intervals
from polypflow.evaluation.drift import score_reference, stability_index
from polypflow.evaluation.intervals import ratio
from polypflow.evaluation.paired import LEVEL, Mean, differences, holm
from polypflow.evaluation.scores import Scores

METRICS = ("recall", "frame_false_positive_rate")


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 60)


def frames_of(patients, each, **fields):
    fields |= {"source": "", "name": "", "file": "", "content_hash": "", "presence": "polyp"}
    fields |= {"width": 1, "height": 1, "view_xyxy": (0, 0, 1, 1)}
    return [Sample(**fields, group=f"patient{one}") for one in np.repeat(range(patients), each)]


def measure(hits, is_free, weights):
    sides = ~is_free, is_free
    return {
        m: ratio(weights[s] @ hits[s], weights[s].sum())
        for m, s in zip(METRICS, sides, strict=True)
    }


def simulated_study(random, skills, seeds, seed_spread):
    """Patients differ in how hard they are, and their frames are alike. Five are polyp-free."""
    frames, is_free = frames_of(20, 4), np.arange(80) >= 60
    hardness = np.repeat(random.normal(0, 1, 20), 4)

    def run(skill):
        own = np.repeat(random.normal(skill + random.normal(0, seed_spread), 0.7, 20), 4)
        hits = own - hardness + random.normal(0, 0.5, 80) > 0
        return Scores(frames, partial(measure, hits, is_free)).resampled()

    arms = {str(place): [run(skill) for _ in range(seeds)] for place, skill in enumerate(skills)}
    pairs = [(name, "0") for name in list(arms)[1:]]
    return differences(arms, pairs, METRICS, needs_seeds=seeds > 1)


@pytest.mark.parametrize(
    ("arms", "seeds", "seed_spread"), [(2, 3, 0), (2, 3, 1), (2, 2, 0.5), (4, 3, 0.5), (2, 1, 0)]
)
def test_arms_that_differ_only_in_seed_are_called_different_no_more_than_the_level_allows(
    arms, seeds, seed_spread
):
    random, studies = np.random.default_rng(0), 200
    claims = sum(
        any(
            one.verdict in ("better", "worse")
            for one in simulated_study(random, [0.5] * arms, seeds, seed_spread)
        )
        for _ in range(studies)
    )
    assert claims / studies <= LEVEL


def test_a_real_difference_is_found_and_more_false_alerts_are_worse():
    random = np.random.default_rng(1)
    studies = [simulated_study(random, [-1, 1.5], 3, 0.1) for _ in range(20)]
    assert sum(recall.verdict == "better" for recall, _ in studies) >= 18
    assert all(alerts.value >= 0 and alerts.verdict != "better" for _, alerts in studies)


def resampled(hits, patients):
    return Scores(frames_of(patients, 1), partial(measure, hits, hits > 1)).resampled()


def test_two_models_are_compared_much_as_a_paired_t_test_would(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 2000)
    first = np.random.default_rng(2).uniform(0.2, 0.8, 30)
    second = first + np.random.default_rng(3).normal(0.01, 0.03, 30)
    ours = Mean.of("recall", [resampled(second, 30)], [resampled(first, 30)])
    theirs = stats.ttest_rel(second, first)
    limits = ours.estimate(-1)
    assert (limits.low, limits.high) == pytest.approx(theirs.confidence_interval(), abs=0.001)


def test_one_seed_says_nothing_of_a_recipe_and_other_patients_cannot_be_paired():
    good, bad = resampled(np.ones(30), 30), resampled(np.zeros(30), 30)
    (found,) = differences({"a": [good], "b": [bad]}, [("a", "b")], METRICS, needs_seeds=True)
    assert found.verdict == "too little evidence to tell"
    with pytest.raises(InputError, match="same patients"):
        Mean.of("recall", [good], [resampled(np.ones(9), 9)])


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


def test_results_by_centre_cover_that_centre_alone():
    frames = frames_of(4, 1, centre="A") + frames_of(8, 1, centre="B")[4:]
    hits = np.array([1, 1, 1, 0, 1, 0, 0, 0])
    (centres,) = Scores(frames, partial(measure, hits, hits > 1)).by_setting().values()
    assert {name: one.metrics["recall"].value for name, one in centres.items()} == {
        "A": 0.75,
        "B": 0.25,
    }


def test_drift_is_low_on_like_values_even_where_many_are_equal():
    random = np.random.default_rng(0)
    for draw in (
        partial(random.normal, size=1000),
        lambda mean: random.normal(mean, size=1000).clip(0),
    ):
        (deciles,) = score_reference(draw(0)).values()
        assert stability_index(deciles, draw(0)) < 0.1 < 0.25 < stability_index(deciles, draw(1))
