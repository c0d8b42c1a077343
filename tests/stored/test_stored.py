"""What earlier versions wrote must open whole. The archives are never rewritten."""

import json
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from safetensors.torch import load_file

from polypflow.data.manifest import read_manifest
from polypflow.data.request import DataRequest
from polypflow.data.snapshot import take_snapshot
from polypflow.data.splits.assignment import assign_splits
from polypflow.evaluation.seen import were_seen
from polypflow.pipelines.catalog import find_recipe, find_study
from polypflow.recipes import flatten
from polypflow.runtime.finder import predictor_of
from polypflow.steps.run import Run
from polypflow.store import tracking
from polypflow.store.registry import Registry
from polypflow.tasks import TASKS
from polypflow.workspace import Workspace
from support.commands import Shell
from support.stored import answers_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", params=["format-1"])
def stored(request, tmp_path_factory):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as archive:
        archive.extractall(folder := tmp_path_factory.mktemp("stored"), filter="data")
    return folder


@pytest.fixture
def workspace(stored):
    return Workspace.at(stored / "workspace")


def keeps_all_of(written, read):
    return flatten(written).items() <= flatten(read).items()


@pytest.mark.parametrize("task", TASKS)
def test_bundles_and_their_history(stored, workspace, task):
    shown = Shell(workspace.root).json("models", "show", task)
    assert keeps_all_of(json.loads(Path(shown["folder"], "bundle.json").read_text()), shown)
    assert (shown["version"], len(shown["promotions"]), len(shown["decisions"])) == (2, 1, 1)
    assert Registry(workspace).pruned(task) == {1}

    predictor = predictor_of(Registry(workspace).open(task))
    predictor.build_model().load_state_dict(load_file(Path(shown["folder"], "weights.safetensors")))
    box = ["--box", "90,60,170,140"] * (task == "risk")
    answer = Shell(workspace.root).json("predict", task, stored / "image.jpg", *box)
    assert answer["model"] == f"{task}:2"


def test_models_answer_as_they_did(stored):
    then = json.loads((stored / "answers.json").read_text())
    for task, figures in answers_of(stored).items():
        # Processors differ in their precision.
        assert figures == pytest.approx(then[task], abs=0.1 * max(map(abs, then[task])))


def test_manifests_splits_and_what_models_have_seen(workspace):
    manifests = [read_manifest(file) for file in workspace.steps.glob("*/manifest.parquet")]
    assert sorted(map(len, manifests)) == [20, 72, 100]
    for samples in manifests:
        again, _ = assign_splits([replace(one, split=None) for one in samples], workspace, seed=9)
        assert [one.split for one in again] == [one.split.replace("gate", "val") for one in samples]
    stills = next(
        one for one in manifests if any(s.lesions and s.lesions[0].outline_xy for s in one)
    )
    seen = were_seen(stills, Registry(workspace).open("detection"), workspace)
    assert {(s.split, it) for s, it in zip(stills, seen, strict=True) if s.lesions} >= {
        ("train", True),
        ("test", False),
    }


def test_runs_reviews_and_mlflow(workspace):
    runs = Run.all(workspace)
    assert [run.status for run in runs] == ["finished"] * 6
    assert all(keeps_all_of(run.request.recipe, run.recipe.model_dump(mode="json")) for run in runs)
    (sample,) = take_snapshot(DataRequest(data=(workspace.reviews,)), workspace).samples
    assert (sample.model_labelled, len(sample.lesions)) == (True, 1)
    with tracking.session(workspace) as client:
        assert len(client.search_registered_models()) == 3


def test_recipes_and_studies(stored):
    recipes, studies = list(stored.glob("recipes/*/*.yaml")), list(stored.glob("studies/*.yaml"))
    assert (len(recipes), len(studies)) == (10, 9)
    for file in recipes:
        recipe = find_recipe(file.parent.name, str(file)).model_dump(mode="json")
        assert keeps_all_of(yaml.safe_load(file.read_text()), recipe)
    for file in studies:
        assert find_study(str(file), ())[0].task == yaml.safe_load(file.read_text())["task"]
