import csv
from pathlib import Path

import pytest

from polypflow import pipelines
from polypflow.detection.model import build_model
from polypflow.errors import InputError
from polypflow.evaluation.scores import Resampled
from polypflow.pipelines.catalog import find_recipe, find_study
from polypflow.runtime.export import blank_picture
from polypflow.studies.report import report_comparison
from polypflow.studies.results import Trial

SHIPPED = sorted(path.stem for path in Path(pipelines.__file__).with_name("studies").iterdir())


@pytest.mark.parametrize("name", SHIPPED)
def test_shipped_studies_give_distinct_arms_one_budget(name):
    study, base = find_study(name)
    recipes = list(study.trials(base).values())
    assert (
        len(
            {(one.training.steps, one.training.epochs, one.training.validations) for one in recipes}
        )
        == 1
    )
    assert study.search or len({one.model_dump_json() for one in recipes}) == len(recipes)


def test_yolo_lan_has_its_48_arms_and_each_is_held_against_the_one_before():
    study, _ = find_study("yolo-lan")
    assert (len(study.all_arms()), len(study.pairs())) == (48, 40)
    setting = "model.family=yolov12, model.size=l"
    assert (f"CLAHE, {setting}", f"20% negatives, {setting}") in study.pairs()


def test_factors_are_compared_one_at_a_time():
    study, _ = find_study("negatives", ["factors={image_size: [64, 96], loss.box: [ciou, m2iou]}"])
    levels = {name: arm.levels for name, arm in study.all_arms().items()}
    assert [(levels[a], levels[b]) for a, b in study.pairs()] == [
        ((0, 1), (0, 0)),
        ((1, 0), (0, 0)),
        ((1, 1), (0, 1)),
        ((1, 1), (1, 0)),
    ]


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("seed=2", "Did you mean seeds?"),
        ("budget.epochs=3", "either steps or epochs"),
        ("factors={training.epochs: [1, 2]}", "all arms share training.epochs"),
        ("arms={a: {}, b: {splits: {seed: 1}}}", "all arms share splits.seed"),
        ("factors={loss.box: [ciou]}", "needs two arms"),
        ("factors={loss.box: [ciou, ciou]}", "none twice"),
        ("factors={loss.box: [ciou, diou]}", "In the arm loss.box=diou"),
        ("factors={loss.box_gain: {low: 1, high: 2}}", "only a search takes a range"),
        ("task=segmentation", "There is no task"),
    ],
)
def test_an_unfair_or_mistyped_study_is_refused(override, cause):
    with pytest.raises(InputError, match=cause):
        find_study("negatives", [override])


def test_an_arms_name_stays_text_in_every_table(tmp_path):
    name = "=1+1 <b>50% & $x_1|y$"
    study, _ = find_study("negatives", ["factors={}", f"arms={{plain: null, '{name}': null}}"])
    run = Resampled(
        test="", values={"recall": 0.5}, draws={"recall": [0.4, 0.6]}, groups={"recall": 9}
    )
    history = [{"map50_95": 0.5, "images": 16}]
    trials = [Trial(arm=arm, status="finished", test=run, history=history) for arm in study.arms]
    report_comparison(study, trials * 2, [], tmp_path)
    assert "&lt;b&gt;50%" in (tmp_path / "report.html").read_text()
    assert r"$<$b$>$50\% \& \$x\_1" in (tmp_path / "tables.tex").read_text()
    assert r"x\_1\|y" in (tmp_path / "tables.md").read_text()
    with (tmp_path / "differences.csv").open(encoding="utf-8-sig") as file:
        (row,) = csv.DictReader(file)
    assert (row["arm"], row["verdict"]) == (f"'{name}", "no evidence of a difference")


def test_the_gpu_recipe_builds():
    assert build_model(find_recipe("detection", "gpu")).eval()(blank_picture(64)).shape == (
        1,
        65,
        84,
    )
