"""Tensor expressions that a schedule steers."""

import numpy as np
import pytest

from harness import assert_close, compile_case, graph, normal
from harness.custom import SAMPLES, check_custom, custom, kernel_file, refuse_custom

KERNELS = f"--kernels {SAMPLES / 'schedules.ingot'}"
fixed_and_free = pytest.mark.parametrize("is_free", [False, True], ids=["fixed", "free"])


def samples():
    """No split divides any of the sizes."""
    return graph(
        "product = com.acme.TiledMatMul(a, b)  blurred = com.acme.Blur(image)"
        "  y, scale = com.acme.ScaledRows(x)",
        a=normal(19, 37),
        b=normal(37, 21),
        image=normal(13, 35),
        x=normal(2, 3, 11),
    )


def answers(a, b, image, x):
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(image, 1, "edge"), (3, 3))
    scale = 1 / np.sqrt((x * x).sum(-1) + 1)
    return {"product": a @ b, "blurred": windows.mean((2, 3)), "y": x * scale[..., None], "scale": scale}


@pytest.mark.parametrize(("target", "is_free"), [("llvm", False), ("llvm", True), ("opencl", True)])
def test_the_samples(target, is_free):
    case = samples()
    pair = compile_case(case.freed() if is_free else case, f"{KERNELS} --target {target}")
    assert_close(pair.run(case.inputs), answers(**case.inputs))
    assert pair.inspect()["kernel_calls"] == 3
    assert pair.inspect().get("cpu_calls", 0) == 0
    if is_free:
        empty = case.fed(a=normal(2, 0), b=normal(0, 3), image=normal(1, 1), x=normal(2, 3, 0))
        assert_close(pair.run(empty.inputs), answers(**empty.inputs))


@fixed_and_free
def test_the_samples_on_cuda(gpu, is_free):
    case = samples()
    program = gpu.compile(case.freed() if is_free else case, flags=KERNELS)
    assert_close(program.run(case.inputs), answers(**case.inputs))


def test_one_kernel_stores_outputs_of_two_shapes():
    body = """
        input x: float16[p, q, n]
        output c: float16[p, q, n]
        output edge: float16[p, q]
        output a: float16[p, q, n]
        a[i, j, k] = x[i, j, k] + 1
        edge[i, j] = a[i, j, 0]
        b[i in p, j in q, k in n] = a[i, j, k] + 1
        c[i, j, k] = b[i, j, k] + 1
        schedule {
          split c.k by 4 into outer, lane
          bind c.i to blocks
          bind c.lane to threads
          compute a in shared at c.outer
        }"""
    x = np.arange(7 * 5 * 9, dtype=np.float16).reshape(7, 5, 9)
    pair = check_custom(body, [x], x + 3, x[..., 0] + 1, x + 1, free=True, bind=True)
    assert pair.inspect()["kernel_calls"] == 1


def test_a_refusal_points_at_the_directive_but_the_reference_ignores_it():
    body = """
        input x: float32[m, n]
        output y: float32[m]
        y[i] = sum(k in n: x[i, k])
        schedule {
          parallel y.i, y.k
        }"""
    x = normal(3, 5)
    assert refuse_custom(body, [x], "ops.ingot:6:", "would race") == "y.k"
    pair = compile_case(custom(x), f"{kernel_file(body)} -O0")
    assert_close(pair.run({"x0": x}), {"y0": x.sum(1)})
