"""Contexts that share a WorkerPool."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot
from harness import compile_case, normal, op
from harness.cache import wait_until


def thread_ids():
    return set(os.listdir("/proc/self/task"))  # noqa: PTH208


def test_contexts_share_the_threads_of_a_pool_until_the_last_is_gone():
    x = normal(512, 1024)
    model = ingot.Model(compile_case(op("Neg", x)).prefix)
    pool = ingot.WorkerPool(3)
    contexts = [ingot.Context(model, threads=threads, worker_pool=pool) for threads in (0, 2, 3, 9)]
    assert (pool.threads, [context.threads for context in contexts]) == (3, [3, 2, 3, 3])
    with pytest.raises(TypeError, match="pickle"):
        pickle.dumps(pool)
    with pytest.raises(TypeError, match="WorkerPool"):
        ingot.Context(model, worker_pool=3)
    with pytest.raises(ingot.InvalidArgumentError, match="threads"):
        ingot.WorkerPool(-1)
    del pool

    def negates(context):
        return all(np.array_equal(context.run({"x0": x})["y0"], -x) for _ in range(5))

    before = thread_ids()
    assert all(map(negates, contexts))
    workers = thread_ids() - before
    assert len(workers) == 2
    with ThreadPoolExecutor(4) as executor:
        assert all(executor.map(negates, contexts))

    for context in contexts:
        assert workers <= thread_ids()
        context.close()
    wait_until(lambda: workers.isdisjoint(thread_ids()))
