import os
from datetime import timedelta

import pytest

from polypflow.data.manifest import read_manifest
from polypflow.data.sources.pushing import push
from polypflow.errors import InputError
from polypflow.store.registry import Registry
from polypflow.store.s3 import MULTIPART_BYTES
from polypflow.upkeep.pruning import prune
from polypflow.workspace import Workspace
from support.commands import Shell, free_port
from support.sealed import make_bundle

pytestmark = pytest.mark.slow


def test_pruning_spares_champions_and_rollback_targets(workspace, tmp_path):
    registry = Registry(workspace)
    for number in range(1, 9):
        registry.register(make_bundle(tmp_path, str(number)))
        if number != 7:
            registry.promote("detection", number, registry.champion("detection"), "")
    assert prune(workspace, timedelta(days=1), dry_run=False)["models"] == []
    doomed = ["detection:1", "detection:2", "detection:3", "detection:7"]
    assert prune(workspace, timedelta(0), dry_run=True)["models"] == doomed
    registry.open("detection:1")
    assert prune(workspace, timedelta(0), dry_run=False)["models"] == doomed
    assert len(list(workspace.root.glob("artifacts/models/detection/bundles/*"))) == 4
    assert [registry.rollback("detection") for _ in range(3)] == [6, 5, 4]
    with pytest.raises(InputError, match="runs prune"):
        registry.rollback("detection")
    assert registry.register(tmp_path / "bundle 7").version == 7


def test_pruning_old_runs_keeps_what_newer_ones_use(demo, tmp_path):
    shell = demo.copy_to(tmp_path)
    before = {path.name for path in shell.workspace.glob("steps/[a-z]*-*")}
    old = shell.workspace / "runs/old"
    (old / "uses").mkdir(parents=True)
    text = next(shell.workspace.glob("runs/2*/request.json")).read_text()
    (old / "request.json").write_text(text.replace('"created": "2', '"created": "1'))
    for name in (min(before), "augment-its-own"):
        (old / "uses" / name).touch()
        (shell.workspace / "steps" / name).mkdir(exist_ok=True)
    pruned = shell.json("runs", "prune", "--older-than", 30)
    assert (pruned["runs"], pruned["results"]) == (["old"], ["augment-its-own"])
    shell.run("runs", "prune", "--older-than", 0)
    assert not [*shell.workspace.glob("steps/[a-z]*-*"), *shell.workspace.glob("runs/*")]
    shell.run("predict", "detection", min(demo.images.iterdir()))


def test_forgetting_leaves_no_copy_or_name_and_lists_the_models(demo, tmp_path):
    shell = demo.copy_to(tmp_path)
    samples = read_manifest(next(shell.workspace.glob("steps/splits-*/manifest.parquet")))
    patients = {one.split: one.patient for one in samples if one.lesions}
    assert shell.json("data", "forget", "nobody")["runs"] == []
    assert list(shell.workspace.glob("steps/augment-*"))

    assert shell.json("data", "forget", patients["train"])["models"] == ["detection:1"]
    kinds = {path.name.partition("-")[0] for path in shell.workspace.glob("steps/[a-z]*-*")}
    assert kinds == {"train", "export"}
    ours = [
        one for one in shell.workspace.rglob("*") if one.is_file() and "phantom" not in one.parts
    ]
    assert not [one for one in ours if patients["train"].encode() in one.read_bytes()]
    at_gate = shell.json("data", "forget", patients["gate"])
    assert (at_gate["models"], at_gate["gate_labels"]) == ([], ["detection"])
    Registry(Workspace.at(shell.workspace)).open("detection")


def test_push_sends_only_what_has_changed(s3_bucket, tmp_path):
    (tmp_path / "a b").mkdir()
    for name, size in (
        ("a b/é.jpg", 9),
        ("video.mp4", MULTIPART_BYTES + 1),
        ("old", 1),
        (".hidden", 1),
    ):
        (tmp_path / name).write_bytes(os.urandom(size))
    address = f"s3://{s3_bucket}/set"
    assert push(tmp_path, address, delete=False)[1:] == (3, 0, 0)
    (tmp_path / "a b/é.jpg").write_bytes(os.urandom(9))
    (tmp_path / "old").unlink()
    assert push(tmp_path, address, delete=False)[1:] == (1, 1, 1)
    assert push(tmp_path, address, delete=True)[1:] == (0, 2, 1)
    assert push(tmp_path, address, delete=False)[1:] == (0, 2, 0)
    assert push(tmp_path / "video.mp4", f"{address}/", delete=True)[:3] == (
        f"{address}/video.mp4",
        0,
        1,
    )
    with pytest.raises(InputError, match="needs a path"):
        push(tmp_path, f"s3://{s3_bucket}", delete=True)


def test_the_doctor_says_what_to_mend(s3_bucket, tmp_path):
    down = f"http://127.0.0.1:{free_port()}"
    settings = {
        "MLFLOW_TRACKING_URI": down,
        "POLYPFLOW_KFP_HOST": down,
        "POLYPFLOW_ARTIFACTS": f"s3://{s3_bucket}/a",
    }
    checks = {
        one["check"]: one for one in Shell(tmp_path).json("doctor", expect=1, **settings)["checks"]
    }
    assert {name for name, one in checks.items() if one["state"] == "failed"} == {
        "MLflow",
        "Kubeflow",
    }
    assert "MLFLOW_TRACKING_URI" in checks["MLflow"]["detail"]
    assert (checks["Ray"]["state"], checks["storage"]["state"]) == ("ok", "ok")
