import subprocess
import sys

import pytest

PROGRAM = """
from polypflow.compute.collector import start_and_end_quickly
start_and_end_quickly()
import triton
raise SystemExit("Its last words.")
"""


def test_a_quick_end_keeps_our_error_and_adds_none():
    pytest.importorskip("triton")
    ended = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (1, "Its last words.\n")
