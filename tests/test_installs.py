import json
import os
import subprocess

import pytest

from support.commands import NOT_ROOT, side_by_side
from support.demo import QUICK_OPTIONS
from support.installing import install
from support.programs import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.lengthy]


def test_the_demo_runs_for_a_user_who_is_not_root(tmp_path):
    side_by_side(install_and_run_the_demo, ["wheel", "git"], tmp_path)


def install_and_run_the_demo(way, place):
    programs = install(place, way)
    (package,) = place.glob("environment/lib/*/site-packages/polypflow")
    sources = {f"{name}/": ROOT / name for name in ("components", "pipelines", "serving")}
    assert not [
        file
        for prefix, folder in (sources | {"": ROOT / "src/polypflow"}).items()
        for file in folder.rglob("*.*")
        if file.suffix != ".pyc" and not (package / prefix / file.relative_to(folder)).exists()
    ]
    subprocess.run(["chmod", "-R", "a-w", package], check=True)
    (home := place / "home").mkdir()

    options = [*QUICK_OPTIONS, "--set=training.epochs=2", "--json"]
    command = [*NOT_ROOT, programs / "polypflow", "demo", *options]
    output = subprocess.check_output(command, cwd=home, env={"HOME": home, "PATH": os.defpath})
    assert json.loads(output)["model"] == "detection:1"
    assert (home / "polypflow-demo").is_dir()
