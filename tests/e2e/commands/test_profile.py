"""Floors and traces. Times vary, so these tests only hold a report's figures against each other."""

import json
import math
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest

from harness import compile_case, graph, ingot, ingot_json, normal, op, refused, weights

PROFILE = "bench model.json --repeat 2 --threads 2 --profile"


def flops_and_bytes(call):
    return call["gflops"] * call["time_ms"] * 1e6, call["gb_per_s"] * call["time_ms"] * 1e6


# F(m,3) takes m + 2 multiplications in place of 3 m along each axis. The CPU decides which it is.
WINOGRAD_SHARES = [(m + 2) / (3 * m) * (n + 2) / (3 * n) for m, n in product([2, 4, 6], repeat=2)]


@pytest.mark.parametrize(("flags", "shares"), [("--disabled-pass winograd", [1]), ("", WINOGRAD_SHARES)])
def test_the_floor_counts_the_arithmetic_that_the_kernel_needs(flags, shares):
    compile_case(op("Conv", normal(1, 128, 48, 48), weights(128, 128, 3, 3), pads=[1, 1, 1, 1]), flags)
    report = ingot_json(PROFILE)
    call = max(report["profile"], key=lambda call: flops_and_bytes(call)[0])
    nominal = 2 * 48 * 48 * 128 * 128 * 9
    assert flops_and_bytes(call)[0] == pytest.approx(nominal)
    assert call["bound"] == "arithmetic"
    needed = call["floor_ms"] * report["peak_gflops"] * 1e6
    assert needed / nominal in [pytest.approx(share) for share in shares]
    assert sum(call["share"] for call in report["profile"]) == pytest.approx(1)


def test_a_lookup_is_bound_by_the_rows_that_it_reads():
    compile_case(op("Gather", weights(5000, 64), (normal(100) > 0).astype("int64")))
    report = ingot_json(PROFILE)
    (call,) = report["profile"]
    touched = 100 * 8 + 2 * 100 * 64 * 4
    assert flops_and_bytes(call)[1] == pytest.approx(touched)
    assert report["bandwidths"][-1]["bytes"] <= touched
    assert call["floor_ms"] >= touched / report["bandwidths"][-1]["gb_per_s"] / 1e6 * 0.999


def test_tasks_bound_the_speedup():
    nodes = "p = MatMul(x, w)  q = MatMul(p, w)  y = Neg(tiny)"
    compile_case(graph(nodes, x=normal(200, 96), w=weights(96, 96), tiny=normal(3)))

    def profile(threads):
        report = ingot_json(f"bench model.json --repeat 1 --threads {threads} --profile")
        return report, sorted(report["profile"], key=lambda call: call["call"])

    def parallelism(call, threads):
        return call["tasks"] / math.ceil(call["tasks"] / threads)

    report, calls = profile(2)
    assert [bound["threads"] for bound in report["speedup_bounds"]] == [8, 16, 64]
    alone = np.array([call["time_ms"] * parallelism(call, 2) for call in calls])
    speedups = [parallelism(call, 8) for call in profile(8)[1]]
    assert min(speedups) == 1 < max(speedups)
    assert [call["speedup_bounds"][0]["speedup"] for call in calls] == pytest.approx(speedups)
    assert report["speedup_bounds"][0]["speedup"] == pytest.approx(alone.sum() / (alone / speedups).sum())


def test_the_table_has_floors(compiled):
    text = ingot(PROFILE).stdout
    assert [
        word for word in ["share", "floor", "measured", "product", "on 64 threads"] if word not in text
    ] == []


def test_a_trace_lays_the_calls_end_to_end():
    nodes = "[first] a = MatMul(x, w)  [second] b = MatMul(a, w)  [third] y = MatMul(b, w)"
    compile_case(graph(nodes, x=normal(9, 33), w=weights(33, 33)))
    assert "profile" not in ingot_json("bench model.json --repeat 2 --trace trace.json")
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    assert [event["args"]["nodes"] for event in events] == [["first"], ["second"], ["third"]]
    assert {event["ph"] for event in events} == {"X"}
    assert all(before["ts"] + before["dur"] <= after["ts"] for before, after in pairwise(events))
    refused("bench model.json --repeat 2 --trace model.onnx/trace.json", "model.onnx/trace.json")
