import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from polypflow.runtime.batching import Batcher


def test_calls_that_wait_together_run_together_and_each_gets_its_own():
    sizes, all_have_called = [], threading.Event()

    def double(batch):
        all_have_called.wait(60)
        sizes.append(len(batch))
        return 2 * batch

    batcher = Batcher(double)
    inputs = [np.full(2 + (number >= 6), number) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = [pool.submit(batcher, one) for one in inputs]
        time.sleep(0.2)
        all_have_called.set()
    assert [one.result().tolist() for one in results] == [(2 * one).tolist() for one in inputs]
    assert sum(sizes) == 8 > len(sizes)


def test_a_failure_reaches_its_caller_and_the_next_call_works():
    batcher = Batcher(lambda batch: batch[:, 1])
    with pytest.raises(IndexError):
        batcher(np.zeros(1))
    assert batcher(np.arange(2)) == 1
