"""Custom operators that are written as explicit loops."""

import numpy as np
import pytest

from harness import assert_close, compile_case, graph, normal, refused
from harness.custom import SAMPLES, check_custom, custom, kernel_file, refuse_custom

on_both = pytest.mark.parametrize("target", ["llvm", "opencl"])


def samples_and_answers():
    case = graph(
        "e = Abs(x)  y = com.acme.RunningTotal(e)  z = com.acme.PatchMean(image)",
        x=normal(3, 150),
        image=normal(8, 20),
    )
    means = case.inputs["image"].reshape(2, 4, 5, 4).mean((1, 3))
    return case, {"y": np.abs(case.inputs["x"]).cumsum(1), "z": means}


@on_both
@pytest.mark.parametrize("is_free", [False, True], ids=["fixed", "free"])
def test_the_samples(target, is_free):
    case, expected = samples_and_answers()
    pair = compile_case(
        case.freed() if is_free else case, f"--kernels {SAMPLES / 'loops.ingot'} --target {target}"
    )
    assert_close(pair.run(case.inputs), expected)
    assert pair.inspect().get("cpu_calls", 0) == 0


def test_the_samples_on_cuda(gpu):
    case, expected = samples_and_answers()
    assert_close(gpu.compile(case, flags=f"--kernels {SAMPLES / 'loops.ingot'}").run(case.inputs), expected)


def staging(width):
    return f"""
        input x: float16[128, 128]
        attribute rounds: int
        output y: float16[128, 128]
        output last: float16[8]
        local staged: float16[128, 128]
        local vector: float16[8]
        parallel task in 1 {{
          staged[0:128, 0:128] = x[0:128, 0:128]
          for round in rounds {{
            vector[ramp(0, 1, {width})] = float16(float32(round % 1000))
          }}
          y[0:128, 0:128] = staged[0:128, 0:128]
          last[0:8] = vector[0:8]
        }}"""


@on_both
@pytest.mark.parametrize("rounds", [1, 1_000_000])
def test_filling_one_local_buffer_leaves_another_alone(target, rounds):
    x = normal(128, 128, dtype=np.float16)
    pair = compile_case(custom(x, outputs=2, rounds=rounds), f"{kernel_file(staging(8))} --target {target}")
    assert_close(
        pair.run({"x0": x}), {"y0": x, "y1": np.full(8, (rounds - 1) % 1000, np.float16)}, tolerance=0
    )


@on_both
def test_threads_keep_their_own_values_across_barriers(target):
    body = """
        input x: float32[rows, 6, 10]
        output y: float32[rows, 10, 6]
        global doubled: float32[rows, 16, 4]
        shared tile: float32[6, 10]
        local own: float32[4]
        parallel row in rows threads t in 16 {
          let v = float32(ramp(t, 100, 4))
          own[0:4] = 1
          doubled[ramp((row * 16 + t) * 4, 1, 4)] = 2 * v
          spread tile[0:6, 0:10] = x[row, 0:6, 0:10]
          barrier
          if row % 2 == 0 {
            own[t % 4] = 5
            barrier
            v = v + own[ramp(0, 1, 4)]
          }
          if t < 10 {
            for i in 6 {
              y[row, t, i] = tile[i, t] + lanes_add(v) + doubled[row, t, 1]
            }
          }
        }"""
    x, t = normal(3, 6, 10), np.arange(10)[:, None]
    added = 4 * t + 600 + 2 * (t + 100) + np.array([8, 0, 8])[:, None, None]
    check_custom(body, [x], np.float32(x.swapaxes(1, 2) + added), flags=f"--target {target}")


def test_a_check_names_its_node():
    body = """
        input x: float32[n]
        output y: float32[n]
        parallel i in n {
          y[i] = sqrt(check(x[i] >= 0, x[i], "an element is negative"))
        }"""
    check_custom(body, [np.float32([4, 9])], np.float32([2, 3]), free=[2])
    custom(np.float32([4, -9])).save()
    refused("run optimised.json -i inputs.npz", 'node "op": an element is negative')


@pytest.mark.parametrize(
    ("statement", "message", "culprit"),
    [
        ("x[i] = 1", "is an input", "x[i] = 1"),
        ("y[i] = int32(1)", "int32 is given where float32", "int32(1)"),
        ("y[i] = x[ramp(0, 1, 4)]", "another width", "y[i] ="),
        ("i = 3", "no variable", "i = 3"),
        ("let i = 3", "already declared", "i = 3"),
        ("y[0:4] = x[0:3]", "has 3 elements, but the one that is written has 4", ":3]"),
        ("y[1:5] = y[0:4]", "only where it writes", "y[1:5]"),
        ("y[i] = float16(x[i]) * 2", "only for storage", "* 2"),
    ],
)
def test_a_mistake_is_shown_with_a_caret(statement, message, culprit):
    body = f"input x: float32[n]\noutput y: float32[n]\nparallel i in n {{\n  {statement}\n}}"
    assert refuse_custom(body, [normal(5)], "ops.ingot:5:", message).startswith(culprit)
