import itertools
import os
import random
import time

import pytest

from polypflow import progress
from polypflow.compute import parallel
from polypflow.compute.local_ray import local_ray
from polypflow.compute.parallel import map_chunks, map_threads
from polypflow.errors import InputError


@pytest.mark.parametrize("count", [0, 1, 1000])
def test_results_keep_their_order(count, monkeypatch):
    def negate(chunk):
        time.sleep(random.random() / 200)
        return [-item for item in chunk]

    monkeypatch.setattr(parallel, "cpu_count", lambda: 4)
    events = []
    with progress.listening(events.append):
        assert list(map_chunks(negate, range(count), "Negating")) == list(range(0, -count, -1))
    assert count == 0 or events[-1].done == events[-1].total


def test_work_in_flight_is_bounded():
    endless = itertools.count()
    assert list(itertools.islice(map_threads(str, endless, threads=2), 3)) == ["0", "1", "2"]
    assert next(endless) < 10


@pytest.mark.slow
@pytest.mark.alone
def test_only_a_long_job_moves_to_ray(tmp_path, monkeypatch):
    def locate(chunk):
        if -1 in chunk:
            raise InputError("a.jpg is unreadable.")
        return [(item, os.getpid()) for item in chunk]

    with local_ray(tmp_path):
        assert {pid for _, pid in map_chunks(locate, range(500), "Short")} == {os.getpid()}
        monkeypatch.setattr(parallel, "TRIAL_SECONDS", 0)
        monkeypatch.setattr(parallel, "WORTH_RAY_SECONDS", 0)
        items, pids = zip(*map_chunks(locate, range(500), "Long"), strict=True)
        assert items == tuple(range(500))
        assert pids[0] == os.getpid() != pids[-1]
        with pytest.raises(InputError, match=r"^a\.jpg is unreadable\.$"):
            list(map_chunks(locate, [*range(500), -1], "Failing"))
