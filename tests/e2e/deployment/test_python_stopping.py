"""Long runs from Python, and what may come in the middle of one: cancelling, signals, a fork or an exit."""

import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ingot
from cuda_rig import in_child
from harness import ROOT, compile_case, execute, graph

COUNT = """y = Loop(n, "", x) <body = b (int64 i, bool go, float sum) => (bool on, float next) {
    on = Identity(go)  next = Add(sum, x) }>"""
ENDLESS = 2**62


@pytest.fixture
def context():
    pair = compile_case(graph(COUNT, n=np.int64(1), x=np.float32(1)))
    return ingot.Context(ingot.Model(pair.prefix), threads=1)


def count(context, steps, **options):
    return context.run({"n": np.int64(steps), "x": np.float32(1)}, **options)["y"] - 1


def soon(action):
    timer = threading.Timer(0.05, action)
    timer.start()
    return timer


def press_ctrl_c():
    os.kill(os.getpid(), signal.SIGINT)


def keep_busy(context, cancellation):
    """Returns once another thread is inside an endless run, as the processor time of that thread shows."""

    def run():
        with pytest.raises(ingot.CancelledError):
            count(context, ENDLESS, cancellation=cancellation)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    while time.clock_gettime(time.pthread_getcpuclockid(thread.ident)) < 0.02:
        time.sleep(0.005)


@pytest.mark.parametrize("on_main_thread", [True, False])
@in_child
def test_a_cancellation_stops_its_runs_and_no_others(context, on_main_thread):
    cancellation = ingot.Cancellation()

    def run():
        assert count(context, 3, cancellation=cancellation) == 3
        soon(cancellation.cancel)
        for steps in (ENDLESS, 3):
            with pytest.raises(ingot.CancelledError):
                count(context, steps, cancellation=cancellation)
        assert cancellation.cancelled
        assert count(context, 4) == count(context, 4, cancellation=ingot.Cancellation()) == 4

    run() if on_main_thread else ThreadPoolExecutor().submit(run).result()


@in_child
def test_ctrl_c_stops_a_run_and_leaves_its_cancellation(context):
    shared = ingot.Cancellation()
    for cancellation in (None, shared):
        signal.signal(signal.SIGINT, signal.default_int_handler)
        time.sleep(0.02)
        soon(press_ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            count(context, ENDLESS, cancellation=cancellation)
        assert count(context, 3, cancellation=shared) == 3


@in_child
def test_a_program_that_handles_ctrl_c_keeps_its_run(context):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    count(context, 1)
    signals, cancellation = [], ingot.Cancellation()
    signal.signal(signal.SIGINT, lambda number, frame: signals.append(number))
    time.sleep(0.02)
    soon(lambda: (press_ctrl_c(), soon(cancellation.cancel)))
    with pytest.raises(ingot.CancelledError):
        count(context, ENDLESS, cancellation=cancellation)
    assert (signals, cancellation.cancelled) == ([signal.SIGINT], True)


@in_child
def test_ctrl_c_stops_the_wait_for_a_turn_and_not_another_threads_run(context):
    signal.signal(signal.SIGINT, signal.default_int_handler)
    cancellation = ingot.Cancellation()
    keep_busy(context, cancellation)
    for _ in range(2):
        soon(press_ctrl_c)
        with pytest.raises(KeyboardInterrupt):
            count(context, 3)
    cancellation.cancel()
    assert count(context, 3) == 3


def test_a_thread_does_not_wait_for_itself(context):
    with context._runner, pytest.raises(ingot.InvalidArgumentError, match="middle of a call"):
        count(context, 3)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_child_refuses_only_the_busy_context(context):
    idle, cancellation = ingot.Context(context.model, threads=2), ingot.Cancellation()
    count(idle, 1)
    keep_busy(context, cancellation)

    @in_child
    def child():
        with context, pytest.raises(ingot.InvalidArgumentError, match="forked"):
            count(context, 3)
        assert count(idle, 3) == count(ingot.Context(context.model), 3) == 3

    try:
        child()
    finally:
        cancellation.cancel()
    assert count(context, 3) == 3


@pytest.mark.parametrize("steps", [1, 10_000, ENDLESS])
def test_python_exits_while_daemon_threads_run(context, steps):
    program = f"""if True:
        import threading, time, numpy as np, ingot

        class Closer:
            def __del__(self, sleep=time.sleep):
                sleep(0.02)
                self.context.close()

        def serve(context):
            while True:
                context.run(dict(n=np.int64({steps}), x=np.float32(1)))

        # A module of its own, since the threads keep this one alive.
        time.closer = Closer()
        time.closer.context = ingot.Context(ingot.Model("model"))
        for _ in range(3):
            threading.Thread(target=serve, args=[time.closer.context], daemon=True).start()
        time.sleep(0.05)
    """
    assert (
        execute(sys.executable, "-c", program, env=os.environ | {"PYTHONPATH": ROOT / "python"}).stderr == ""
    )
