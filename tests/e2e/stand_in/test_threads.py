"""Many callers of one session, and its threads."""

import multiprocessing
import queue
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import ingot
import ingot.onnxruntime as ours
from harness.cache import wait_until
from harness.stand_in import ADD, X, assert_same, errors_of, same_result, serialized, session
from harness.tool import HANG_SECONDS
from ingot.onnxruntime._pool import ContextPool

COUNT = """(int64 n) => (float y) <float x = {0}> {
    y = Loop(n, , x) <body = step (int64 i, bool c, float a) => (bool d, float b) <float one = {1}>
        { d = Identity(c)  b = Add(a, one) }>
}"""


def pool_of(opened):
    return opened._sess._variants.first


def nested(pool, depth):
    """The Contexts of that many callers at once."""
    if depth == 0:
        return []
    return pool.lend(lambda context, *_: [context, *nested(pool, depth - 1)], None, None)


@contextmanager
def endless_run(opened):
    options = ours.RunOptions()
    with ThreadPoolExecutor(1) as executor:
        run = executor.submit(opened.run, None, {"n": 2**62}, options)
        try:
            wait_until(lambda: pool_of(opened)._callers or run.done())
            yield
        finally:
            options.terminate = True
        with pytest.raises(errors_of(ours).Fail, match="terminate"):
            run.result()


def test_each_caller_gets_its_own_answer():
    opened = session()

    def call(number):
        x = np.full((number % 7, 2), number, np.float32)
        return x, opened.run(["z"], {"x": x})[0]

    with ThreadPoolExecutor(8) as executor:
        for x, z in list(executor.map(call, range(500))):
            assert_same(z, -x)


def test_a_run_does_not_wait_for_another():
    opened = session(COUNT)
    with endless_run(opened):
        assert opened.run(None, {"n": 3}) == [3]


def test_a_forked_child_runs_while_the_parent_does():
    opened = session(COUNT)

    def child():
        answers = queue.Queue()
        opened.run_async(None, {"n": 3}, lambda outputs, *_: answers.put(outputs), None)
        assert answers.get(timeout=HANG_SECONDS) == opened.run(None, {"n": 3}) == [3]
        assert not pool_of(opened)._callers

    done = threading.Event()
    opened.run_async(None, {"n": 1}, lambda *_: done.set(), None)
    assert done.wait(HANG_SECONDS)
    with endless_run(opened):
        process = multiprocessing.get_context("fork").Process(target=child, daemon=True)
        process.start()
        process.join(HANG_SECONDS)
    assert process.exitcode == 0


def test_callers_divide_the_threads_and_a_burst_leaves_few_contexts(monkeypatch):
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    pool = ContextPool(ingot.load(serialized(ADD)), threads=8, seed=None)
    [lone] = nested(pool, 1)
    burst = nested(pool, 50)
    assert [context.threads for context in burst[:6]] == [8, 4, 2, 2, 1, 1]
    assert len(set(burst)) == 50
    assert len(set(burst) & set(nested(pool, 50))) == 8
    assert nested(pool, 1) == [lone]


@pytest.mark.parametrize("seed", [None, 5])
def test_callers_share_the_draws_of_an_operator_with_a_seed(seed):
    def draw(context):
        return context.run({})["y"].tolist()

    model = ingot.load(serialized("() => (float[8] y) { y = RandomNormal<shape=[8], seed=3.0>() }"))
    alone = ingot.Context(model, threads=1)
    pool = ContextPool(model, threads=1, seed=seed)
    # The later Contexts are made after the first draw, which they must not undo.
    draws = [draw(context) for callers in (1, 3) for context in nested(pool, callers)]
    assert draws == [draw(alone) for _ in range(4)]
    assert len({tuple(numbers) for numbers in draws}) == 4


def test_thread_counts_take_effect():
    options = ours.SessionOptions()
    options.intra_op_num_threads = 3
    ours.set_global_thread_pool_sizes(5)
    assert [nested(pool_of(session(ADD, given)), 1)[0].threads for given in (options, None)] == [3, 5]


def test_sessions_share_their_workers(monkeypatch):
    options = ours.SessionOptions()
    options.intra_op_num_threads = 1
    first, second = pool_of(session(ADD)), pool_of(session(COUNT, options))
    assert first._workers is second._workers
    monkeypatch.setattr("os.sched_getaffinity", lambda _: {9999})
    assert pool_of(session(ADD))._workers is not first._workers


@pytest.mark.parametrize("x", [X, X.astype(np.float64)], ids=["good", "bad"])
def test_an_async_run_calls_back_on_another_thread(x):
    def run(ort):
        options, answers = ort.SessionOptions(), queue.Queue()
        options.intra_op_num_threads = 2
        opened = session(ADD, options, ort=ort)

        def callback(outputs, tag, error):
            answers.put((outputs, tag, bool(error), threading.current_thread() is threading.main_thread()))

        opened.run_async(["z"], {"x": x}, callback, "tag")
        return answers.get(timeout=HANG_SECONDS)

    same_result(run)
