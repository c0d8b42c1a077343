import os

import pytest

from polypflow.compute import resources
from polypflow.compute.resources import (
    WorkerPlan,
    cpu_count,
    plan_on_cluster,
    plan_replicas,
    plan_workers,
)
from polypflow.errors import InputError


@pytest.mark.parametrize(
    ("groups", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "1600000 100000"}, 8),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/pod/job", {"pod/cpu.max": "350000 100000", "pod/job/cpu.max": "max 100000"}, 3),
        ("3:cpu:/docker/x", {"cpu/cpu.cfs_quota_us": "200", "cpu/cpu.cfs_period_us": "100"}, 2),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100"}, 8),
    ],
)
def test_cpu_count_is_within_affinity_and_quota(tmp_path, monkeypatch, groups, files, cores):
    for name, text in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(resources, "CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    assert cpu_count() == cores


@pytest.mark.parametrize(
    ("workers", "cpus", "gpus", "threads"), [(1, 2, 0, 2), (2, 2, 0, 1), (3, 16, 4, 5)]
)
def test_workers_share_the_cores(workers, cpus, gpus, threads):
    assert plan_workers(workers, cpus, gpus) == WorkerPlan(workers, threads, gpus > 0)


@pytest.mark.parametrize(
    ("workers", "cpus", "gpus", "message"),
    [
        (3, 2, 0, "CPU.*--workers 2"),
        (2, 16, 1, "GPU.*--workers 1"),
        (4, 2, 4, "CPU"),
        (0, 2, 0, "1 or more"),
    ],
)
def test_what_cannot_fit_is_refused(workers, cpus, gpus, message):
    with pytest.raises(InputError, match=message):
        plan_workers(workers, cpus, gpus)


def test_replicas_share_the_gpus_that_are_left_and_too_many_are_refused():
    wishes = {"detection": (1, 0, 1), "risk": (2, 1, None), "procedures": (1, 0, None)}
    assert plan_replicas(wishes, cpus=2, gpus=3) == {"detection": 1, "risk": 0.5, "procedures": 0.5}
    assert plan_replicas(wishes, cpus=2, gpus=1)["risk"] == 0
    with pytest.raises(InputError, match="1 GPUs, and there are 0"):
        plan_replicas(wishes, cpus=2, gpus=0)
    with pytest.raises(InputError, match="2 CPUs, and there are 1"):
        plan_replicas(wishes, cpus=1, gpus=1)


@pytest.mark.parametrize(
    ("workers", "nodes", "threads", "use_gpu"),
    [
        (1, [(0, 0), (8, 0), (8, 0)], 8, False),
        (3, [(0, 0), (8, 0), (8, 0)], 4, False),
        (4, [(8, 0), (16, 2), (16, 2)], 8, True),
    ],
)
def test_workers_on_a_cluster_each_fit_one_node(workers, nodes, threads, use_gpu):
    plan = plan_on_cluster(workers, nodes)
    assert (plan.threads, plan.use_gpu) == (threads, use_gpu)


def test_more_workers_than_a_clusters_gpus_are_refused():
    with pytest.raises(InputError, match="--workers 4"):
        plan_on_cluster(5, [(16, 2), (16, 2)])
