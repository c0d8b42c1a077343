"""Calls that wait for a GPU at the same time go through it as one batch."""

import threading
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future

import numpy as np

_Call = tuple[tuple[np.ndarray, ...], Future[np.ndarray]]


class Batcher:
    """No call waits for company: a batch is whatever arrived while the last one ran."""

    def __init__(self, run_batch: Callable[..., np.ndarray]) -> None:
        self._run_batch = run_batch
        self._waiting: deque[_Call] = deque()
        self._turn = threading.Lock()

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        result: Future[np.ndarray] = Future()
        self._waiting.append((inputs, result))
        while not result.done():
            with self._turn:
                if not result.done():
                    self._run(self._next_batch())
        return result.result()

    def _next_batch(self) -> list[_Call]:
        calls = [self._waiting.popleft()]
        while self._waiting and _shapes(self._waiting[0]) == _shapes(calls[0]):
            calls.append(self._waiting.popleft())
        return calls

    def _run(self, calls: list[_Call]) -> None:
        columns = zip(*(inputs for inputs, _ in calls), strict=True)
        try:
            outputs = self._run_batch(*map(np.stack, columns))
        except BaseException as error:
            for _, result in calls:
                result.set_exception(error)
        else:
            for (_, result), output in zip(calls, outputs, strict=True):
                result.set_result(output)


def _shapes(call: _Call) -> list[tuple[int, ...]]:
    return [one.shape for one in call[0]]
