import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from polypflow.compute.collector import start_and_end_quickly
from polypflow.workspace import Workspace
from support.demo import all_tasks, demo, for_video, withdrawal  # noqa: F401
from support.needs import need
from support.s3 import s3_bucket, s3_server  # noqa: F401

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
start_and_end_quickly()
# The lanes share cores. A thread that spins for its partner would slow training fourfold.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two lanes of about equal length, so that the demo's models are trained only once."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("demo" if "demo" in item.fixturenames else "rest"))


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Ray and PyTorch's loader processes leave signal handlers, which later tests must not meet."""
    if not pyfuncitem.get_closest_marker("alone") or len(pyfuncitem.session.items) == 1:
        return None
    test = f"{pyfuncitem.path}::{pyfuncitem.name}"
    command = [sys.executable, "-m", "pytest", "--no-header", test]
    assert subprocess.call(command, cwd=pyfuncitem.config.rootpath) == 0
    return True


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("POLYPFLOW_SHARED", Path(__file__).parents[2] / "shared")) / "data"
    need(folder.is_dir(), f"the public data sets in {folder}; set POLYPFLOW_SHARED")
    return folder.resolve()


@pytest.fixture
def workspace(tmp_path):
    return Workspace.at(tmp_path / "work space")
