import math

import pytest

from polypflow.store import tracking
from polypflow.workspace import Workspace


def test_a_run_is_recorded_quietly_and_names_no_file_or_user(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    workspace = Workspace.at(tmp_path / "100%20 of a? work space")
    run_id = tracking.log_run(
        workspace,
        task="detection",
        name="first",
        parameters={
            "model": {"backbone": "timm/resnet18.a1_in1k", "weights": "/home/doe/doe.pt"},
            "data": ["s3://hospital/doe"],
        },
        history=[{"loss": 2.0, "map50": 0.1}, {"loss": 1.0, "map50": 0.9}],
        metrics={"map50": 0.8, "small_recall": math.nan},
        tags={"recipe": "default"},
    )
    assert capfd.readouterr() == ("", "")
    assert list(tmp_path.iterdir()) == [workspace.root]
    assert (workspace.root / "mlflow.db").exists()

    with tracking.session(workspace) as client:
        run = client.get_run(run_id)
        losses = client.get_metric_history(run_id, "loss")
    assert [(each.step, each.value) for each in losses] == [(1, 2.0), (2, 1.0)]
    assert (run.info.status, run.info.user_id) == ("FINISHED", "unknown")
    assert run.data.metrics["map50"] == 0.8
    assert run.data.tags == {"recipe": "default", "mlflow.runName": "first"}
    assert run.data.params["model.backbone"] == "timm/resnet18.a1_in1k"
    assert "doe" not in str(run.data.params)


def test_a_database_whose_making_was_broken_off_is_made_again(workspace, monkeypatch):
    def half_upgrade(engine):
        with engine.begin() as connection:
            connection.exec_driver_sql("create table experiment_tags (key text)")
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("mlflow.store.db.utils._upgrade_db", half_upgrade)
        tracking.session(workspace).__enter__()
    assert not list(workspace.root.glob("*mlflow.db*"))
    with tracking.session(workspace) as client:
        assert client.search_experiments()
