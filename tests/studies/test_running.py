import sqlite3
from pathlib import Path

import pytest
import yaml

from polypflow.data.phantom.sets import write_lesions, write_stills
from polypflow.pipelines.catalog import find_recipe
from support.commands import Shell, wait_until
from support.demo import beyond_loopback, traced

pytestmark = [pytest.mark.slow, pytest.mark.lengthy]


def test_a_killed_comparison_resumes_and_a_failed_trial_stops_no_other(tmp_path):
    request = write_stills(tmp_path / "phantom", patients=14)
    study = {"task": "detection", "recipe": "demo", "seeds": 2, "budget": {"steps": 6}}
    study["base"] = {"image_size": 64, "training.validations": 1}
    study["arms"] = {"Plain": {"negatives.ratio": 0}, "Negatives": {"negatives.ratio": 0.5}}
    study["arms"]["Broken"] = {"negatives.ratio": 0, "training.learning_rate": 1e30}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    shell, data = (
        Shell(tmp_path / "work space"),
        ["--data", *request.data, "--negatives", *request.negatives],
    )

    def records():
        return {
            path: yaml.safe_load(path.read_text())
            for path in shell.workspace.glob("steps/trials/[0-9a-f]*.json")
        }

    with shell.start("ablate", tmp_path / "study.yaml", *data) as first:
        wait_until(records, "a first trial", 400)
        first.kill()
        assert "6 trials, of which 0 are done" in first.stderr.read()
    before = {
        path: one["started"] for path, one in records().items() if one["status"] == "finished"
    }
    assert before

    summary = shell.json("runs", "resume")
    assert len(records()) == 6
    assert before.items() <= {path: one["started"] for path, one in records().items()}.items()
    statuses = [(one["arm"], one["status"], one["images"]) for one in summary["trials"]]
    assert (
        statuses
        == [("Plain", "finished", 96), ("Negatives", "finished", 96), ("Broken", "failed", 0)] * 2
    )
    assert "no longer finite" in summary["trials"][2]["error"]
    assert len(list(shell.workspace.glob("steps/augment-*"))) == 2
    assert {(one["arm"], one["against"]) for one in summary["differences"]} == {
        ("Negatives", "Plain")
    }
    assert "2 of 6 trials failed" in Path(summary["report"]).read_text()
    with sqlite3.connect(shell.workspace / "mlflow.db") as database:
        logged = sorted(status for (status,) in database.execute("select status from runs"))
    assert logged == ["FAILED"] * 2 + ["FINISHED"] * 4


def test_a_search_stops_poor_trials_and_writes_the_winner_as_a_recipe(tmp_path):
    request = write_lesions(tmp_path / "phantom", patients=40)
    study = {"task": "risk", "recipe": "demo", "budget": {"steps": 80}}
    study["base"] = {"model.autoencoder": None}
    study["factors"] = {"training.learning_rate": {"low": 1e-7, "high": 1e-2, "log": True}}
    study["search"] = {"trials": 5, "rungs": 1, "reduction": 4}
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    options = ["ablate", tmp_path / "study.yaml", "--data", *request.data]
    options += ["--pathology", request.pathology, *(f"--join={k}={v}" for k, v in request.join)]
    shell = Shell(tmp_path / "workspace")

    summary = shell.json(*options, prefix=traced(tmp_path / "calls.txt"))
    assert beyond_loopback(tmp_path / "calls.txt") == []
    trials = summary["trials"]
    assert {(one["status"], one["images"]) for one in trials} == {
        ("finished", 2560),
        ("stopped", 640),
    }
    best = max(
        (one for one in trials if one["status"] == "finished"), key=lambda t: t["validation"]
    )
    rate = find_recipe("risk", summary["recipe"]).training.learning_rate
    assert best["arm"] == f"training.learning_rate={rate:g}"
    assert not list(shell.workspace.glob("steps/export-*")), "Nothing was tested."

    again = shell.json(*options, "--set", "search.trials=6")["trials"]
    assert (again[:5], len(again)) == (trials, 6)
