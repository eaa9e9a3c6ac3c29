"""Guards in users' kernels, and --checked (docs/reference/safety.md).

For a long run: INGOT_SEEDS=0:100 pytest tests/e2e/custom/test_checked.py -k "random and llvm"
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from custom.test_external import compile_c
from harness import assert_close, compile_case, graph, ingot, normal, reference, refused
from harness.arrays import save_npz
from harness.custom import check_custom, custom, kernel_file
from optimizer.test_random_graphs import assert_near
from random_graphs import random_graph

SEEDS = range(*map(int, os.environ.get("INGOT_SEEDS", "100:102").split(":")))


@pytest.fixture(params=["llvm", "cuda", "opencl"])
def build(request):
    """Compiles a case to model.json, for each kind of device."""
    if request.param == "cuda":
        machine = request.getfixturevalue("emulated")
        return lambda case, flags: machine.compile(case, flags=flags)
    request.getfixturevalue("hurried_pocl")
    return lambda case, flags: compile_case(case, f"{flags} --target {request.param}")


# Each element of `at` steers one access, and all are in bounds at 0. The body starts on line 2.
STEERED = """
input x: float32[n]
input at: int64[9]
output y: float32[8]
local own: float32[6]
shared tile: float32[12]
parallel task in 1 threads t in 4 {
  let sum = x[at[0]]
  y[at[1] + 4 + t] = 1
  sum = sum + lanes_add(x[ramp(index(at[2]), 1, 4)])
  sum = sum + lanes_add(x[ramp(index(at[3]), 3, 4) if ramp(0, 1, 4) < 3])
  own[ramp(index(at[4]), 1, 4)] = 2
  tile[at[5] + t] = 3
  barrier
  sum = sum + own[at[6]] + tile[3 - t]
  let promised in n = index(at[7])
  sum = sum + x[promised if promised < n]
  let found = index(at[8])
  while x[found] != 2 {
    found = found + 1
  }
  y[t] = sum + float32(found)
}"""
X = r'"x" \(tensor "x0"\)'
OVERRUNS = [
    (0, 10, f"8:3: a read of {X} is out of bounds: index 10, extent 10"),
    (0, -1, f"8:3: a read of {X} is out of bounds: index -1, extent 10"),
    (1, 1, '9:3: a write to "y".* is out of bounds: index 8, extent 8'),
    (2, 7, f"10:3: a read of {X} is out of bounds: index 10, extent 10"),
    (3, 5, f"11:3: a read of {X} is out of bounds: index 11, extent 10"),
    (4, -2, '12:3: a write to "own" is out of bounds: index -2, extent 6'),
    (5, 9, '13:3: a write to "tile" is out of bounds: index 12, extent 12'),
    (6, 1 << 40, f'15:3: a read of "own" is out of bounds: index {1 << 40}, extent 6'),
    (7, 1 << 32, f'16:3: "promised" is outside its promised range: index {1 << 32}, extent 10'),
    (8, 3, f"19:3: a read of {X} is out of bounds: index 10, extent 10"),
]


def test_a_users_kernel_is_always_guarded(build):
    x, at = np.arange(10, dtype=np.float32), np.zeros(9, np.int64)
    pair = build(custom(x, at).freed([10]), kernel_file(STEERED))
    assert_close(pair.run({"x0": x, "x1": at}), {"y0": np.float32([22] * 4 + [1] * 4)})
    for site, index, message in OVERRUNS:
        save_npz("bad.npz", {"x0": x, "x1": np.where(np.arange(9) == site, index, 0)})
        refused("run model.json -i bad.npz", f'node "op", kernel Op_0: ops.ingot:{message}')


def test_the_first_of_two_calls_to_fail_keeps_its_index(build):
    body = """
        input x: float32[n]
        input at: int64[1]
        output y: float32[1]
        parallel i in 1 {
          y[0] = x[at[0]]
        }"""
    text = "[first] a = com.acme.Op(x, i)  [second] y = com.acme.Op(a, j)"
    case = graph(text, x=normal(1), i=np.int64([5]), j=np.int64([7]))
    build(case, kernel_file(body))
    case.save()
    refused("run model.json -i inputs.npz", 'node "first".*index 5, extent 1')


def test_what_was_never_written_is_nan(build):
    body = """
        input x: float32[n]
        output y: float32[5, 4]
        output half: float16[n]
        global spare: float32[n]
        global fixed: float32[7]
        shared tile: float32[9]
        local own: float32[3]
        parallel task in 1 threads t in 4 {
          y[0, t] = spare[n - 1]
          y[1, t] = fixed[t + 3]
          y[2, t] = tile[t + 5]
          y[3, t] = own[t % 3]
        }"""
    x = normal(300)
    outputs = build(custom(x, outputs=2).freed([300]), f"{kernel_file(body)} --checked").run({"x0": x})
    assert_close(outputs, {"y0": np.full((5, 4), np.nan, np.float32), "y1": np.full(300, np.nan, np.float16)})


STRAY = """
#include <ingot/external.h>
int32_t stray(IngotCall* call) {
  ((float*)call->outputs[0].data)[*(const int64_t*)call->inputs[1].data] = 1;
  return 0;
}"""


@pytest.mark.parametrize("free", [[], [5]], ids=["arena", "block"])
def test_an_external_function_that_strays_is_caught(free):
    Path("stray.c").write_text(STRAY)
    compile_c("stray.c", "-c")
    kernels = kernel_file("input x: float32[n]\ninput at: int64[1]\noutput y: float32[n]\nextern stray")
    x = normal(5)
    pair = compile_case(custom(x, np.int64([0])).freed(free), f"{kernels} --link stray.o --checked")
    assert_close(pair.run({"x0": x, "x1": np.int64([4])}), {"y0": np.float32([np.nan] * 4 + [1])})
    for index in [5, -1, 68, -64]:
        save_npz("bad.npz", {"x0": x, "x1": np.int64([index])})
        message = f'node "op", its external function: a write to "y0" .* guard zone: index {index}, extent 5'
        refused("run model.json -i bad.npz", message)


def test_the_widest_vectors_are_guarded_too():
    body = """
        input x: float64[n]
        input at: int64[1]
        output y: float64[128]
        parallel task in 1 {
          y[ramp(0, 1, 128)] = x[ramp(index(at[0]), 1, 128)]
        }"""
    x = normal(130, dtype=np.float64)
    check_custom(body, [x, np.int64([2])], x[2:])


def test_level_0_keeps_the_c_librarys_functions():
    body = "input x: float32[n]\noutput y: float32[n]\nparallel i in n {\ny[i] = tanh(x[i])\n}"
    for level, is_called in [(0, True), (3, False)]:
        compile_case(custom(normal(5)), f"{kernel_file(body)} -O{level} --target llvm --dump-code loop")
        assert ("tanh(" in Path("model.loop").read_text()) == is_called


def test_nothing_is_added_without_the_flag(compiled):
    plan = json.loads(Path("model.json").read_text())
    assert "guard_bytes" not in plan
    assert [step.get("guards") for step in plan["steps"]] == [None]


def test_verify_takes_the_flag(small):
    ingot("verify model.onnx --checked")


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_graph(build, seed):
    cases = random_graph(seed).cases()
    pair = build(cases[0], "--checked")
    for case in cases:
        assert_near(pair.run(case.inputs), reference(case))
