"""The parts of scripts/check_gpu that need no PyTorch."""

import json
import math
import sys
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import onnx
import pytest

from bench.gpu import cases
from bench.gpu.halve import halve
from bench.gpu.processes import OutOfTimeError, StepError, Worker, run
from bench.gpu.report import Report
from bench.gpu.runtime import Session, tensor_view
from harness import Pair, assert_close, graph, ingot, normal, reference, weights
from ingot import InvalidArgumentError


def view(array):
    return tensor_view(array.ctypes.data, array.dtype.name, array.shape)


def test_the_runtime_runs_and_profiles_through_ctypes(compiled):
    y = np.full((3, 7), np.nan, np.float32)
    with closing(Session(Path("model"))) as session:
        session.bind([view(compiled.inputs["x"])], view(y), profile=True)()
        session.wait()
        (call,) = session.profile(runs=1)
    assert_close({"y": y}, reference(compiled))
    assert call["nodes"] == ["product", "shift", "rectify"]
    assert call["gflops"] > 0


def test_the_runtime_explains_a_refusal_through_ctypes(compiled):
    x, y = normal(3, 4), normal(3, 7)
    with closing(Session(Path("model"))) as session, pytest.raises(InvalidArgumentError, match="x"):
        session.bind([view(x)], view(y))()


def test_a_halved_model_takes_and_gives_float16():
    case = graph(
        "p = MatMul(x, w)  f = Cast<to=1>(n)  s = Add(p, f)  c = Constant<value=float {3}>()  y = Mul(s, c)",
        x=normal(3, 5),
        w=weights(5, 7),
        n=np.arange(7),
    )
    expected = reference(case)["y"]
    halve(case.model.graph)
    onnx.checker.check_model(case.model, full_check=True)
    onnx.save(case.model, "model.onnx")
    ingot("compile model.onnx -o model")
    y = Pair("model").run(case.inputs)["y"]
    assert y.dtype == np.float16
    assert np.linalg.norm(y - expected) < 2e-3 * np.linalg.norm(expected)


def later():
    return time.monotonic() + 300


def worker(hang_s=300):
    """It answers with the value of the Python that it is sent."""
    program = "import json, os, signal, sys\nfor line in sys.stdin: print(eval(json.loads(line)), flush=True)"
    return closing(Worker([sys.executable, "-c", program], hang_s))


@pytest.mark.parametrize(
    ("request_", "message"), [("1 / 0", "ZeroDivisionError"), ("os.kill(os.getpid(), 9)", "signal 9")]
)
def test_a_worker_lasts_until_it_fails_and_then_starts_again(request_, message):
    with worker() as python:
        first = python.ask("os.getpid()", later())
        assert python.ask("os.getpid()", later()) == first
        with pytest.raises(StepError, match=message):
            python.ask(request_, later())
        assert python.ask("os.getpid()", later()) != first


def test_a_hang_is_a_failure_unless_the_deadline_comes_first():
    with worker(hang_s=0.1) as python, pytest.raises(StepError, match="no answer"):
        python.ask("signal.pause()", later())
    with worker() as python, pytest.raises(OutOfTimeError):
        python.ask("signal.pause()", time.monotonic() + 0.1)
    with pytest.raises(OutOfTimeError):
        run(["sleep", 300], time.monotonic() + 0.1)


def whole_suite():
    """Twice as fast as eager and a fifth slower than graphs, but for the MLP, which is out of the mean."""
    results = [
        cases.Result(
            cases.Case(model, 1, "float32"),
            "right",
            error=1e-6,
            rounds_ms={"ingot": [1 if model == "mlp" else 5], "eager": [10], "graphs": [4]},
        )
        for model in cases.MODELS
    ]
    machine = {"cpu": "a CPU", "gpu": "a GPU", "torch": "2"}
    return Report(machine, "cuda", {"status": "right", "message": "a 2"}, results, seconds=1)


def test_means_are_held_against_the_bars():
    report = whole_suite()
    eager, graphs = json.loads(report.as_json())["means"]
    assert (eager["speedup"], eager["met"]) == (pytest.approx(2), True)
    assert (graphs["speedup"], graphs["met"]) == (pytest.approx(0.8), False)
    assert "1.0x: missed" in report.as_markdown()
    assert report.passed()


@pytest.mark.parametrize(("status", "passed"), [("skipped", True), ("wrong", False), ("failed", False)])
def test_a_case_without_times_is_named_and_leaves_the_bars_unjudged(status, passed):
    report = whole_suite()
    report.results[0] = cases.Result(report.results[0].case, status, "the reason", error=math.inf)
    document = json.loads(report.as_json(), parse_constant=pytest.fail)
    assert document["passed"] is passed
    assert [mean["met"] for mean in document["means"]] == [None, None]
    assert "resnet18, batch 1, float32\n    the reason" in report.as_markdown()


def test_a_run_fails_with_its_sample_or_when_it_checked_nothing():
    report = whole_suite()
    report.sample["status"] = "failed"
    assert not report.passed()
    report = whole_suite()
    report.results = [cases.Result(result.case) for result in report.results]
    assert not report.passed()
