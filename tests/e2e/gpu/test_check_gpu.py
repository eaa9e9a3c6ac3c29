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

from bench.gpu import cases, testing
from bench.gpu.cpu_steps import CpuSteps, cpu_cases
from bench.gpu.halve import halve
from bench.gpu.processes import OutOfTimeError, StepError, Worker, run
from bench.gpu.report import Part, Report
from bench.gpu.runtime import Session, tensor_view
from bench.gpu.summary import as_markdown
from bench.gpu.workshop import Workshop
from cuda_rig import Hardware
from cuda_rig.sanitizer import kinds_of_kernels
from harness import ROOT, Pair, assert_close, graph, ingot, normal, reference, weights
from ingot import InvalidArgumentError

MACHINE = {"cpu": "a CPU", "cores": 16, "cpu_features": [], "gpu": "a GPU", "torch": "2", "onnxruntime": "1"}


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


def whole_suite(batch=1, precision="float32"):
    """Twice as fast as eager and a tenth slower than graphs, but for the MLP, which is out of the mean."""
    results = [
        cases.Result(
            cases.Case(model, batch, precision),
            "right",
            error=1e-6,
            rounds_ms={"ingot": [1 if model == "mlp" else 5], "eager": [10], "graphs": [4.5]},
        )
        for model in cases.MODELS
    ]
    return Report(MACHINE, "cuda", {"status": "right", "message": "a 2"}, results, parts={"suite": Part(1)})


@pytest.mark.parametrize(
    ("batch", "precision", "bar", "met"),
    [
        (1, "float32", 1.2, False),
        (1, "tf32", 1.2, False),
        (32, "float16", 0.8, True),
        (8, "tf32", None, None),
    ],
)
def test_means_are_held_against_the_bars(batch, precision, bar, met):
    report = whole_suite(batch, precision)
    eager, graphs = json.loads(report.as_json())["means"]
    assert (eager["speedup"], eager["bar"]) == (pytest.approx(2), None)
    assert (graphs["speedup"], graphs["bar"], graphs["met"]) == (pytest.approx(0.9), bar, met)
    assert ("1.2x: missed" in as_markdown(report)) == (met is False)
    assert report.passed()


def cpu_races():
    times = {"ingot": [2], "onnxruntime": [3]}
    return [cases.Result(case, "right", rounds_ms=times) for case in cpu_cases(list(cases.MODELS), [1, 16])]


def test_the_cpu_has_a_bar_for_floats_on_all_cores():
    report = Report(MACHINE, "cuda", cpu_results=cpu_races(), parts={"cpu": Part()})
    means = json.loads(report.as_json())["cpu_means"]
    assert [(mean["precision"], mean["threads"], mean["models"], mean["met"]) for mean in means] == [
        ("float32", 16, 10, True),
        ("int8", 16, 4, None),
        ("float32", 1, 10, None),
        ("int8", 1, 4, None),
    ]


def test_a_report_continues_only_one_of_the_same_machine():
    report, path = whole_suite(), Path("report.json")
    report.cpu_results = cpu_races()
    report.parts["nodes"] = Part(2, checks=[cases.Check("relu", "failed", "the reason")])
    path.write_text(report.as_json())
    assert Report.continuing(path, MACHINE, "cuda") == report
    assert (report.seconds, report.passed(), report.passed(["suite"])) == (3, False, True)
    assert "Failed: relu\n    the reason" in as_markdown(report)

    assert not Report.continuing(path, MACHINE, "opencl").parts
    assert not Report.continuing(path, MACHINE | {"gpu": "another"}, "cuda").parts
    for text in ["", "[]", '{"device": "cuda"}']:
        path.write_text(text)
        assert not Report.continuing(path, MACHINE, "cuda").parts


@pytest.mark.parametrize(("status", "passed"), [("skipped", True), ("wrong", False), ("failed", False)])
def test_a_case_without_times_is_named_and_leaves_the_bars_unjudged(status, passed):
    report = whole_suite()
    report.results[0] = cases.Result(report.results[0].case, status, "the reason", error=math.inf)
    document = json.loads(report.as_json(), parse_constant=pytest.fail)
    assert document["passed"] is passed
    assert [mean["met"] for mean in document["means"]] == [None, None]
    assert "resnet18, batch 1, float32\n    the reason" in as_markdown(report)


def test_a_run_fails_with_its_sample_or_when_it_checked_nothing():
    report = whole_suite()
    report.sample["status"] = "failed"
    assert not report.passed()
    report = whole_suite()
    report.results = [cases.Result(result.case) for result in report.results]
    assert not report.passed()


@pytest.fixture
def _steps_find_their_modules(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{ROOT}/scripts:{ROOT}/python")


@pytest.mark.usefixtures("_steps_find_their_modules")
def test_the_part_cpu_quantizes_checks_and_races(monkeypatch):
    case = graph("output = MatMul(x, w)", x=normal(1, 64), w=weights(64, 256))
    case.model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    Path("minilm").mkdir()
    case.save("minilm/float32.onnx", "minilm/inputs.npz")
    monkeypatch.setattr(Workshop, "export", lambda *_: "")  # it needs PyTorch
    monkeypatch.setattr("bench.gpu.cpu_steps.ROUNDS_ON_MOST_THREADS", 1)

    results = [cases.Result(case) for case in cpu_cases(["minilm"], [1])]
    floats, integers = CpuSteps(Workshop(Path.cwd(), 1, jobs=2, keeps_files=False), later()).run(results)
    assert [(result.status, result.message) for result in results] == [("right", "")] * 2
    assert floats.error < 1e-6 < 1e-3 < integers.error < integers.tolerance
    assert list(integers.rounds_ms) == ["ingot", "onnxruntime"]


TESTS = """
import signal, pytest
def test_right(record_property): record_property("sanitized_kernel", "map")
def test_wrong(): assert 1 == 2, "the reason"
def test_left_out(): pytest.skip("no tool")
def test_batch(record_property):
    record_property("batched_node_test", {"name": "abs", "outcome": "pass", "fault": ""})
    record_property("batched_node_test", {"name": "neg", "outcome": "FAIL", "fault": "off by one"})
    assert False
def test_endless(): signal.pause()
"""


@pytest.mark.usefixtures("_steps_find_their_modules")
def test_a_part_of_tests_that_is_cut_off_keeps_its_outcomes(monkeypatch):
    Path("test_some.py").write_text(TESTS)
    monkeypatch.setitem(testing.SELECTIONS, "nodes", [Path("test_some.py").resolve(), "--noconftest"])
    monkeypatch.setattr(testing, "POLL_S", 0.05)
    tests = testing.Tests("nodes", "cpu", "llvm", jobs=1, deadline=later())
    for checks in tests.run():
        if len(checks) == 5:
            tests.deadline = 0
    right, wrong, left_out, *others = checks
    assert (right.status, right.kernels) == ("right", ["map"])
    assert (wrong.status, "the reason" in wrong.message) == ("failed", True)
    assert (left_out.status, left_out.message) == ("skipped", "no tool")
    assert others == [
        cases.Check("abs", "right"),
        cases.Check("neg", "failed", "off by one"),
        cases.Check("the other tests", "skipped", "no time was left"),
    ]


def test_kernels_are_told_apart_by_template_and_instructions():
    case = graph("p = MatMul(x, w)  y = Softmax(p)", x=normal(70, 72), w=weights(72, 88))
    Hardware().compile(case, "cuda -arch=sm_80 -tensor-cores=tf32")
    product, softmax = kinds_of_kernels(Path("model.ptx").read_text())
    assert product.startswith("matmul (TF32 mma")
    assert softmax == "reduce"
