import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from polypflow import progress
from polypflow.errors import InputError, PolypflowError
from polypflow.store import tracking
from polypflow.store.artifacts import FolderStore, open_store
from polypflow.store.promotions import ChampionChangedError
from polypflow.store.registry import Registry
from polypflow.workspace import Workspace
from support.sealed import make_bundle


@pytest.fixture
def no_mirror(monkeypatch):
    """For tests that are not about MLflow, whose tables take a second to make."""
    monkeypatch.setattr(Registry, "_mirror", lambda *_: None)


@pytest.fixture
def registry(workspace, address, monkeypatch, no_mirror):
    monkeypatch.setenv("POLYPFLOW_ARTIFACTS", address)
    workspace.root.mkdir()
    return Registry(workspace)


def weights(bundle):
    return (bundle.folder / "weights.safetensors").read_text()


def test_bundles_registered_at_once_each_get_one_version(registry, tmp_path):
    folders = [make_bundle(tmp_path, name) for name in "abcd"] * 2
    with ThreadPoolExecutor(8) as pool:
        bundles = list(pool.map(registry.register, folders))
    assert registry.versions("detection") == [1, 2, 3, 4]
    assert [weights(registry.open(bundle.name)) for bundle in bundles] == list("abcdabcd")
    assert registry.champion("detection") is None


def test_each_rollback_goes_one_champion_further_back(registry, tmp_path):
    for name in "abc":
        version = registry.register(make_bundle(tmp_path, name)).version
        registry.promote("detection", version, registry.champion("detection"), "better")
    assert weights(registry.open("detection")) == "c"
    assert [registry.rollback("detection"), registry.rollback("detection")] == [2, 1]
    assert weights(registry.open("detection")) == "a"
    with pytest.raises(InputError, match="no earlier champion"):
        registry.rollback("detection")
    assert [each.version for each in registry.history("detection")] == [1, 2, 3, 2, 1]


def test_one_of_many_promotions_against_a_champion_wins(registry, tmp_path):
    versions = [registry.register(make_bundle(tmp_path, name)).version for name in "abcd"]

    def promote(version):
        try:
            registry.promote("detection", version, None, "first")
        except ChampionChangedError:
            return None
        return version

    with ThreadPoolExecutor(4) as pool:
        winners = [version for version in pool.map(promote, versions) if version]
    assert winners == [registry.champion("detection")]
    assert len(registry.history("detection")) == 1


@pytest.mark.parametrize("name", ["weights.safetensors", "bundle.json"])
def test_a_damaged_version_is_not_promoted(registry, address, tmp_path, name):
    local_copy = registry.register(make_bundle(tmp_path, "a")).folder / name
    store, damaged = open_store(address), local_copy.read_bytes().replace(b"0.25", b"0.5") + b" "
    store.write(next(key for key in store.list() if key.endswith(name)), damaged)
    local_copy.write_bytes(damaged)
    with pytest.raises(InputError, match="damaged"):
        registry.promote("detection", 1, None, "")
    assert registry.champion("detection") is None


@pytest.mark.slow
def test_a_damaged_copy_of_an_s3_bundle_is_fetched_again(
    s3_bucket, workspace, tmp_path, monkeypatch, no_mirror
):
    monkeypatch.setenv("POLYPFLOW_ARTIFACTS", f"s3://{s3_bucket}")
    registry = Registry(workspace)
    (registry.register(make_bundle(tmp_path, "a")).folder / "weights.safetensors").write_text("?")
    assert weights(registry.open("detection:1")) == "a"
    assert not workspace.root.exists()


def test_a_failed_copy_registers_nothing(workspace, tmp_path, monkeypatch):
    def fail(*_):
        raise PolypflowError("The disk is full.")

    monkeypatch.setattr(FolderStore, "_copy", fail)
    with pytest.raises(PolypflowError):
        Registry(workspace).register(make_bundle(tmp_path, "a"))
    assert Registry(workspace).versions("detection") == []


@pytest.mark.parametrize(
    ("model", "advice"),
    [
        ("detection", "polypflow train detection"),
        ("detection:3", "polypflow models list detection"),
        ("detection:latest", "TASK:VERSION"),
        ("detecton", "detection, localization, risk"),
    ],
)
def test_a_missing_model_names_the_next_command(workspace, model, advice):
    with pytest.raises(InputError, match=advice):
        Registry(workspace).open(model)
    assert not workspace.root.exists()


def test_a_moved_workspace_opens_without_mlflow(workspace, tmp_path, no_mirror):
    Registry(workspace).register(make_bundle(tmp_path, "a"))
    Registry(workspace).promote("detection", 1, None, "")
    moved = workspace.root.rename(tmp_path / "moved")
    script = (
        "import sys; from polypflow.store.registry import Registry, Workspace;"
        "print(Registry(Workspace.at(sys.argv[1])).open('detection').name, 'mlflow' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, moved], text=True)
    assert output.split() == ["detection:1", "False"]


def test_mlflow_catches_up_after_an_outage_and_a_move(workspace, tmp_path, monkeypatch):
    said = []
    with socket.socket() as deaf, monkeypatch.context() as outage, progress.listening(said.append):
        deaf.bind(("127.0.0.1", 0))
        outage.setenv("MLFLOW_TRACKING_URI", f"http://me:hunter2@127.0.0.1:{deaf.getsockname()[1]}")
        outage.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        Registry(workspace).register(make_bundle(tmp_path, "a"), run_id="first")
        Registry(workspace).promote("detection", 1, None, "")
    assert "does not answer" in said[0].label
    assert "hunter2" not in said[0].label

    Registry(workspace).register(make_bundle(tmp_path, "b"))
    moved = Workspace.at(workspace.root.rename(tmp_path / "moved"))

    def alias():
        with tracking.session(moved) as client:
            assert len(client.search_model_versions()) == 2
            return client.get_model_version_by_alias("polypflow-detection", "champion")

    Registry(moved).promote("detection", 2, 1, "")
    assert int(alias().version) == 2
    Registry(moved).rollback("detection")
    assert (int(alias().version), alias().run_id) == (1, "first")
    assert str(tmp_path) not in alias().source
