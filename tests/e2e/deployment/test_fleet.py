"""One pair for several CPUs."""

import json
import platform
import re
from pathlib import Path

import numpy as np
import pytest

from harness import assert_close, compile_case, constant, graph, integers, refused, together, weights
from harness.emulated import emulate, run_emulated
from optimizer import test_integer_kernels
from optimizer.test_fast_paths import FAMILIES, TOLERANCE, conv, plain_outputs, product

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the host must be x86-64")

FLEET = "--target 'llvm -mcpu=x86-64-v4,x86-64-v2,x86-64-v3'"


def weights_of_each_variant():
    plan = json.loads(Path("model.json").read_text())
    return [
        {(b["offset"], b["bytes"]) for b in (plan | variant)["buffers"] if b["kind"] == "weight"}
        for variant in [{}, *plan["variants"]]
    ]


def floats():
    """With tiles of one strip and of several, and a table that a lookup and a product share."""
    table = graph(
        "e = Gather(t, ids)  u = Transpose(t)  y = MatMul(e, u)",
        ids=integers(5, low=0, high=1099),
        t=weights(1100, 67),
    )
    firsts = [FAMILIES[name][1][0] for name in ["conv", "depthwise", "expanded_depthwise", "winograd"]]
    grouped = conv([1, 6, 1, 2], 120, [1, 2], group=2)
    return together(*firsts, grouped, product([1], 37, 120), product([67], 29, 50), table)


@pytest.mark.parametrize(
    ("make", "flags", "tolerance"),
    [(floats, "", TOLERANCE), (floats, "--weights f16", 2e-3), (test_integer_kernels.cases, "", 0)],
    ids=["float32", "float16", "int8"],
)
def test_each_cpu_gets_the_answer_from_the_same_weights(make, flags, tolerance):
    case = make()
    pair = compile_case(case, f"{FLEET} {flags}")
    first, *others = weights_of_each_variant()
    assert others == [first, first]
    expected = plain_outputs(case)
    assert_close(pair.run(case.inputs), expected, tolerance)
    assert_close(run_emulated(pair, case.inputs, "Nehalem"), expected, tolerance)


def test_the_best_code_that_the_cpu_can_run_is_chosen():
    # Only a fused multiply-add keeps the last bit of this product.
    near_one = 1 + 2.0**-12
    case = graph(
        "y = MatMul(x, w)",
        x=np.tile(np.float32([-1, near_one]), (8, 1)),
        w=constant(np.tile(np.float32([[1 + 2.0**-11], [near_one]]), (1, 16))),
    )
    pair = compile_case(case, FLEET)
    assert (run_emulated(pair, case.inputs, "Nehalem")["y"] == 0).all()
    assert (run_emulated(pair, case.inputs, "Haswell")["y"] == 2.0**-24).all()
    assert re.search("lacks: [^(]*sse4.2", emulate(pair, case.inputs, "core2duo", status=1).stderr)

    report = pair.inspect()
    flags = Path("/proc/cpuinfo").read_text().split()
    best = "x86-64-v4" if "avx512vl" in flags else "x86-64-v3" if "avx2" in flags else "x86-64-v2"
    assert report["fleet"] == ["x86-64-v2", "x86-64-v3", "x86-64-v4"]
    assert report["target"]["cpu"] == best


def test_a_checked_fleet_with_free_sizes():
    case = product([7], 19, 25)
    pair = compile_case(case.freed([7]), f"{FLEET} --checked")
    for outputs in [pair.run(case.inputs), run_emulated(pair, case.inputs, "Nehalem")]:
        assert_close(outputs, plain_outputs(case), TOLERANCE)


def test_a_fleet_of_aarch64_cpus():
    case = together(product([7], 37, 67), test_integer_kernels.inverted_residual(19, 48, 1))
    pair = compile_case(case, "--target 'llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a53,neoverse-n1'")
    for cpu in ["cortex-a53", "neoverse-n1"]:
        assert_close(run_emulated(pair, case.inputs, cpu), plain_outputs(case), TOLERANCE)


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("llvm -mcpu=x86-64-v2,", "without a name"),
        ("llvm -mcpu=x86-64-v2,z80", "z80"),
        ("llvm -mcpu=haswell,x86-64-v3", "haswell and x86-64-v3"),
        ("cuda -mcpu=x86-64-v2,x86-64-v3", "only for the target llvm"),
    ],
)
def test_a_bad_list_is_refused(small, target, cause):
    refused(f"compile model.onnx -o model --target '{target}'", cause)
