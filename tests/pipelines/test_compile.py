import yaml
from kfp.dsl.constants import DISABLE_ARTIFACT_PREVIEWS_FLAG
from typer.testing import CliRunner

from polypflow.cli.main import app


def test_it_compiles_for_a_cluster_with_no_cache_and_no_installs(tmp_path):
    path = tmp_path / "pipeline.yaml"
    assert CliRunner().invoke(app, ["pipeline", "compile", "--output", str(path)]).exit_code == 0
    spec, platform = yaml.safe_load_all(path.read_text())
    dags = [one["dag"] for one in (spec["root"], *spec["components"].values()) if "dag" in one]
    tasks = {k: v for dag in dags for k, v in dag["tasks"].items() if "triggerPolicy" not in v}
    steps = "validate split sample-negatives augment train export evaluate register gate"
    assert set(steps.split()) <= set(tasks)
    assert not any(task["cachingOptions"] for task in tasks.values())
    assert all(task["retryPolicy"]["maxRetryCount"] == 2 for task in tasks.values())
    for name, executor in spec["deploymentSpec"]["executors"].items():
        assert executor["container"]["image"].startswith("polypflow:")
        assert executor["container"]["resources"]
        assert "pip install" not in " ".join(executor["container"]["command"])
        assert DISABLE_ARTIFACT_PREVIEWS_FLAG in executor["container"]["args"]
        its = platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"][name]
        assert "polypflow-s3" in str(its["secretAsEnv"])
