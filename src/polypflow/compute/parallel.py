"""Work per file, spread over threads or over the run's Ray."""

import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import takewhile
from typing import Any

from polypflow import progress
from polypflow.compute.local_ray import connect, has_ray
from polypflow.compute.resources import cpu_count

MAX_CHUNK_ITEMS = 64
TRIAL_SECONDS = 3.0
"""Every job starts on threads, which shows how long it is."""
WORTH_RAY_SECONDS = 30.0
"""Ray's workers take seconds to start and import; a shorter job never wins that back."""


def map_chunks[T, R](
    function: Callable[[list[T]], list[R]], items: Sequence[T], label: str
) -> Iterator[R]:
    """Apply `function` to the items a chunk at a time, and yield its results in order.

    It may run in another process, so it and its results must pickle.
    """
    size = max(1, min(MAX_CHUNK_ITEMS, len(items) // (8 * cpu_count())))
    chunks = [list(items[start : start + size]) for start in range(0, len(items), size)]
    for results in progress.track(label, _map_anywhere(function, chunks), len(chunks)):
        yield from results


def map_threads[T, R](function: Callable[[T], R], items: Iterable[T], threads: int) -> Generator[R]:
    """Like `Executor.map`, but it takes items only as fast as their results are used."""
    pool = ThreadPoolExecutor(threads)
    try:
        futures = (pool.submit(function, item) for item in items)
        yield from map(Future.result, _ahead(futures, 2 * threads))
    finally:
        pool.shutdown(cancel_futures=True)


def _map_anywhere[T, R](function: Callable[[T], R], items: list[T]) -> Iterator[R]:
    started, done = time.monotonic(), 0

    def threads_will_do(_: T) -> bool:
        elapsed = time.monotonic() - started
        if not has_ray() or done == 0 or elapsed < TRIAL_SECONDS:
            return True
        return elapsed / done * (len(items) - done) < WORTH_RAY_SECONDS

    for result in map_threads(function, takewhile(threads_will_do, items), cpu_count()):
        done += 1
        yield result
    if done < len(items):
        yield from _map_ray(function, items[done:])


def _map_ray[T, R](function: Callable[[T], R], items: list[T]) -> Iterator[R]:
    import ray

    connect()
    task: Any = ray.remote(num_cpus=1)(_call)
    shared = ray.put(function)
    references = (task.remote(shared, item) for item in items)
    try:
        for reference in _ahead(references, 2 * int(ray.cluster_resources()["CPU"])):
            yield ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        # The same error as on a thread: Ray's wrapper puts a traceback in the message.
        raise error.cause from error


def _call[T, R](function: Callable[[T], R], item: T) -> R:
    return function(item)


def _ahead[Handle](handles: Iterable[Handle], count: int) -> Iterator[Handle]:
    """Yield handles to work, having already started the `count` that follow."""
    started: deque[Handle] = deque()
    for handle in handles:
        started.append(handle)
        if len(started) > count:
            yield started.popleft()
    yield from started
