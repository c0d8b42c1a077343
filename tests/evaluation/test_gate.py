from dataclasses import replace

import numpy as np
import pytest

from polypflow.data.manifest import Lesion, Sample
from polypflow.data.splits.gate import TrustedLabels, with_gate_split
from polypflow.errors import InputError
from polypflow.evaluation.gate import checks_on
from polypflow.evaluation.scores import Resampled
from polypflow.recipes import Gate

FALSE = "frame_false_positive_rate"


def model(seed, error=0.005, groups=(80, 12, 5), **values):
    values = {"map50_95": 0.7, "recall_small": 0.7, FALSE: 0.02} | values
    noise = np.random.default_rng(seed).normal(0, error, 200)
    draws = {name: (value + noise).tolist() for name, value in values.items()}
    return Resampled(
        test="", values=values, draws=draws, groups=dict(zip(values, groups, strict=True))
    )


def objections(candidate, *rivals, **config):
    checks = checks_on(
        "detection", candidate, dict(zip("ab", rivals, strict=False)), Gate(**config)
    )
    return " ".join(one.reason for one in checks if not one.passed)


@pytest.mark.parametrize(
    ("candidate", "objection"),
    [
        (model(1), ""),
        (model(1, map50_95=0.69), ""),
        (model(1, map50_95=0.66), "mAP50:95 is 0.660 against 0.700"),
        (model(1, error=0.04, map50_95=0.71), "past the margin"),
        (model(1, recall_small=0.62), ""),
        (model(1, map50_95=0.8, recall_small=0.4), "Recall small is 0.400"),
        (model(1, map50_95=0.8, **{FALSE: 0.3}), "on only 5: evidence of harm"),
        (model(1, map50_95=0.9, groups=(5, 5, 5)), "Too little evidence"),
    ],
)
def test_it_must_be_shown_no_worse_than_the_champion(candidate, objection):
    found = objections(candidate, model(0))
    assert objection in found
    assert bool(found) == bool(objection)


def test_an_uncertain_subgroup_blocks_only_if_it_is_large():
    def unsure(groups):
        one = model(1, groups=(80, groups, 5), recall_small=0.55)
        one.draws["recall_small"] = np.random.default_rng(2).normal(0.55, 0.15, 200).tolist()
        return objections(one, model(0, groups=(80, groups, 5)))

    assert (bool(unsure(12)), bool(unsure(60))) == (False, True)


def test_small_losses_cannot_add_up_past_the_best_champion():
    assert not objections(model(1, map50_95=0.67), model(0, map50_95=0.68))
    assert "for b" in objections(model(1, map50_95=0.67), model(0, map50_95=0.68), model(2))


def test_a_first_champion_must_beat_chance_and_margins_must_exist():
    assert not objections(model(1))
    assert "not clearly better than chance" in objections(model(1, map50_95=0.022))
    assert not objections(model(1, map50_95=0.6), model(0), margins={"map50_95": 0.2})
    with pytest.raises(InputError, match="no margin map"):
        objections(model(1), model(0), margins={"map": 0.2})


def validation(count, first=0, presence="polyp"):
    size = {"width": 9, "height": 9, "view_xyxy": (0, 0, 9, 9), "source": "", "split": "val"}
    return [
        Sample(
            name=f"{n}.jpg",
            file=f"{n}.jpg",
            content_hash=str(n),
            patient=f"p{n}",
            group=str(n),
            presence=presence,
            **size,
        )
        for n in range(first, first + count)
    ]


def test_the_gates_patients_stay_as_data_grows_and_a_rare_class_is_left_to_validation(workspace):
    def gate_of(samples):
        return {one.name for one in with_gate_split(samples, workspace, 0.4) if one.split == "gate"}

    first = gate_of(validation(20) + validation(1, first=99, presence="none"))
    assert (len(first), "99.jpg" in first) == (8, False)
    later = gate_of(validation(50)[::-1])
    assert (len(later), {name for name in later if int(name[:-4]) < 20}) == (20, first)


def test_trusted_labels_outlast_an_edit_until_their_patient_is_forgotten(workspace):
    (sample,) = validation(1)
    TrustedLabels(workspace, "detection").add([replace(sample, lesions=(Lesion((1, 1, 5, 5)),))])
    TrustedLabels(workspace, "detection").add([sample])
    labels = TrustedLabels(workspace, "detection")
    assert labels.applied_to(sample).lesions[0].box_xyxy == (1, 1, 5, 5)
    assert (labels.forget("p1"), labels.forget("p0")) == (0, 1)
    assert not TrustedLabels(workspace, "detection").has(sample)
