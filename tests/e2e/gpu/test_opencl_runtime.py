"""The command line on pairs for a GPU. tests/runtime/opencl has the programs that use the runtime itself."""

import os
from pathlib import Path

import numpy as np
import pytest

from harness import (
    INGOT,
    Case,
    check,
    compile_case,
    execute,
    graph,
    ingot,
    ingot_json,
    normal,
    refused,
    weights,
)

pytestmark = pytest.mark.usefixtures("opencl")


def with_a_call_on_the_cpu() -> Case:
    return graph("r = Relu(x)  [rank] top, where = TopK(r, k)  y = Neg(top)", x=normal(3, 50), k=[4])


def test_run_and_bench_name_the_device_and_profile_its_calls(compiled: Case) -> None:
    assert "took" in ingot("run model --device cl:0 --print-time").stdout
    report = ingot_json("bench model --repeat 3 --profile")
    assert report["device"].startswith("cl:0 (")
    assert report["repeat"] == 3
    assert {node for call in report["profile"] for node in call["nodes"]} == {"product", "shift", "rectify"}
    assert all(call["time_ms"] > 0 and "floor_ms" not in call for call in report["profile"])
    assert "peak_gflops" not in report
    assert "floor" not in ingot("run model --profile").stdout


def test_verify_holds_the_device_against_the_cpu(small: Case) -> None:
    log = ingot("verify model.onnx --target opencl --device cl -v").stderr
    assert log.count("using cl:0") == 1


def test_a_wrong_or_missing_device_is_refused(compiled: Case) -> None:
    refused("run model --device cpu", "compiled for opencl and cannot run on cpu")
    refused("run model --device cl:99", "no device cl:99", r"cl:0 \(")
    Path("no_drivers").mkdir()
    bare = os.environ | {"OCL_ICD_VENDORS": "no_drivers"}
    assert "no OpenCL device" in execute(INGOT, "run", "model", status=1, env=bare).stderr
    assert "calls on the CPU: none" in execute(INGOT, "inspect", "model", env=bare).stdout


def test_an_error_on_the_device_fails_run_and_bench() -> None:
    case = graph("[lookup] y = Gather(table, i)", table=weights(4, 5), i=np.int64([1, 4]))
    case.save()
    compile_case(case)
    for command in ("run", "bench"):
        refused(f"{command} model -i inputs.npz", "lookup")


def test_strings_stay_on_the_host() -> None:
    text = """
        id = ai.onnx.ml.CategoryMapper<cats_strings = ["ios", "web"], cats_int64s = [1, 2]>(key)
        same = Identity(key)"""
    case = graph(text, key=np.array(["web", "other", "ios"]))
    check(case)
    compile_case(case)
    assert ingot_json("bench model --repeat 1")["repeat"] == 1


def test_inspect_lists_the_calls_on_the_cpu_and_their_copies() -> None:
    report = compile_case(with_a_call_on_the_cpu()).inspect()
    [call] = report["calls_on_cpu"]
    assert report["cpu_calls"] == 1
    assert call["nodes"] == ["rank"]
    assert {"after_call": call["call"] - 1, "to": "cpu", "bytes": 600} in report["copies"]
    assert {"after_call": call["call"], "to": "gpu", "bytes": 48} in report["copies"]
    assert len(report["waits"]) == len(report["copies"])
    assert "cuda_graph" not in report
    assert "copy 600 B to the CPU" in ingot("inspect model").stdout


@pytest.mark.parametrize(
    ("nodes", "verdict"),
    [
        ("y = Relu(x)", "yes"),
        ("y = NonZero(x)", "no, the plan waits"),
        ("y = RandomUniformLike(x)", "no, each run draws new random numbers"),
    ],
)
def test_inspect_says_whether_a_plan_replays_as_a_cuda_graph(nodes: str, verdict: str) -> None:
    pair = compile_case(graph(nodes, x=normal(3, 5)), "--target cuda")
    assert pair.inspect()["cuda_graph"] == (verdict == "yes")
    assert f"replays as one CUDA graph: {verdict}\n" in ingot("inspect model").stdout
