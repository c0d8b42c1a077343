import yaml
from typer.testing import CliRunner

from polypflow.cli.main import app


def test_it_compiles_for_a_cluster_with_no_cache_and_no_installs(tmp_path):
    path = tmp_path / "pipeline.yaml"
    assert CliRunner().invoke(app, ["pipeline", "compile", "--output", str(path)]).exit_code == 0
    spec = yaml.safe_load(path.read_text())
    tasks = spec["root"]["dag"]["tasks"]
    steps = "validate split sample-negatives augment train export evaluate register"
    assert set(steps.split()) <= set(tasks)
    assert not any(task["cachingOptions"] for task in tasks.values())
    for executor in spec["deploymentSpec"]["executors"].values():
        assert executor["container"]["image"].startswith("polypflow:")
        assert "pip install" not in " ".join(executor["container"]["command"])
