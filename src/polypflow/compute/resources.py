"""The one place that assigns CPUs, GPUs and threads."""

import ctypes
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from polypflow.errors import InputError

CGROUPS = Path("/sys/fs/cgroup")
OWN_CGROUPS = Path("/proc/self/cgroup")

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_own_limit: list[int] = []


@dataclass(frozen=True)
class WorkerPlan:
    workers: int
    threads: int
    """Each worker's cores: the CPUs to ask Ray for, and the threads to give torch."""
    use_gpu: bool

    @property
    def loader_processes(self) -> int:
        """A GPU needs cores to feed it. On a few CPU cores, making batches in turn is quickest."""
        return min(8, self.threads - 1) if self.use_gpu else self.threads // 8


def cpu_count() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    has_affinity = hasattr(os, "sched_getaffinity")
    cores = len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    return max(1, int(min([cores, *_cpu_quotas(), *_own_limit])))


def is_held_to_avx2() -> bool:
    """oneDNN can be told to act as on an older CPU, but its users would still ask for bfloat16."""
    return os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() == "AVX2"


def suit_pictures_on_threads() -> None:
    """For a process whose threads each work through pictures of their own."""
    import cv2

    cv2.setNumThreads(0)
    # By default glibc hands each picture's memory back to the kernel, and faults it in again.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)


def hide_gpus() -> None:
    """For this process, before its first use of one."""
    os.environ["CUDA_VISIBLE_DEVICES"] = ""


def limit_cores(cores: int) -> None:
    """From here on, this process takes no more, since it shares the machine with its like."""
    import torch

    _own_limit[:] = [cores]
    torch.set_num_threads(cores)


def plan_workers(workers: int, cpus: int, gpus: int) -> WorkerPlan:
    """Share the cores among training workers. Ray would wait for ever for what cannot fit."""
    if workers < 1:
        raise InputError(f"Cannot train on {workers} workers. Use --workers 1 or more.")
    most, unit = (gpus, "GPU") if 0 < gpus <= cpus else (cpus, "CPU core")
    if workers > most:
        raise InputError(
            f"{workers} workers need a {unit} each, and there {'is' if most == 1 else 'are'} "
            f"{most}. Use --workers {most}."
        )
    return WorkerPlan(workers, threads=cpus // workers, use_gpu=gpus > 0)


def plan_on_cluster(workers: int, nodes: Sequence[tuple[int, int]]) -> WorkerPlan:
    """From each node's CPUs and GPUs. Where there are GPUs, each worker gets one."""
    if with_gpus := [(cpus, gpus) for cpus, gpus in nodes if gpus]:
        total = sum(gpus for _, gpus in with_gpus)
        plan_workers(workers, total, total)
        return WorkerPlan(workers, max(1, min(cpus // gpus for cpus, gpus in with_gpus)), True)
    plan_workers(workers, sum(cpus for cpus, _ in nodes), 0)
    sizes = range(max(cpus for cpus, _ in nodes), 0, -1)
    threads = next(n for n in sizes if sum(cpus // n for cpus, _ in nodes) >= workers)
    return WorkerPlan(workers, threads, use_gpu=False)


def plan_trials(trials: int, cpus: int, gpus: int) -> WorkerPlan:
    """As many at once as there is room for, which is quicker than sharing each among cores."""
    return plan_workers(min(trials, cpus, gpus or cpus), cpus, gpus)


def plan_replicas(
    wishes: Mapping[str, tuple[int, float, float | None]], cpus: float, gpus: float
) -> dict[str, float]:
    """Each deployment's share of a GPU, from its most replicas, and the CPUs and GPUs of each.

    Those that state no share divide the GPUs that are left.
    """
    asked = {
        "CPUs": (sum(count * its for count, its, _ in wishes.values()), cpus),
        "GPUs": (sum(count * (its or 0) for count, _, its in wishes.values()), gpus),
    }
    for unit, (wanted, present) in asked.items():
        if wanted > present:
            raise InputError(
                f"The replicas ask for {wanted:g} {unit}, and there are {present:g}. Ask for fewer."
            )
    free = gpus - asked["GPUs"][0]
    sharing = sum(count for count, _, its in wishes.values() if its is None)
    # A replica cannot span two GPUs, so a whole number of them shares each.
    share = math.floor(1000 / math.ceil(sharing / free)) / 1000 if free and sharing else 0
    return {name: share if its is None else its for name, (_, _, its) in wishes.items()}


def worker_environment(plan: WorkerPlan) -> dict[str, str]:
    # By default glibc hands each large tensor back to the kernel, and faults it in again next step.
    return {
        "OMP_NUM_THREADS": str(plan.threads),
        "MALLOC_ARENA_MAX": "1",
        "MALLOC_MMAP_MAX_": "0",
        "MALLOC_TRIM_THRESHOLD_": str(2**34),
        "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
    }


def _cpu_quotas() -> list[float]:
    """In cores, from our control group and those above it, of cgroup v2 or v1."""
    quotas = []
    for line in _read(OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            folder = CGROUPS / controllers / level
            names = ["cpu.cfs_quota_us", "cpu.cfs_period_us"] if controllers else ["cpu.max"]
            match " ".join(_read(folder / name) for name in names).split():
                case [quota, period] if quota.isdigit():  # No limit is "max" or "-1".
                    quotas.append(int(quota) / int(period))
    return quotas


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
