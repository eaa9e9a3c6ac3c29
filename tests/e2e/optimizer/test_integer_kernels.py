"""Products of bytes in each form of dot product, against the plain loops. Every sum must be exact."""

import re
from pathlib import Path

import numpy as np
import pytest

from harness import Case, compile_case, constant, graph, integers, normal, op, together
from harness.assembly import innermost_loops, vectors_on_stack
from harness.custom import custom, kernel_file
from harness.emulated import needs_emulator, run_emulated
from optimizer.test_fast_paths import winograd_sides

ARM = "-mtriple=aarch64-linux-gnu"
PADDED = {"pads": [1, 1, 1, 1]}
AVX2 = "--target 'llvm -mcpu=x86-64-v3'"


def codes(*shape: int, dtype: type = np.uint8) -> np.ndarray:
    """A third of them are extreme, so that sums which can saturate do."""
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    return np.clip(integers(*shape, low=low - 64, high=high + 64), low, high).astype(dtype)


def bell(*shape: int, spread: int = 35) -> np.ndarray:
    """Spread as trained weights are."""
    return np.clip(normal(*shape) * spread, -128, 127).astype(np.int8)


def conv(x: np.ndarray, w: np.ndarray, **attributes: object) -> Case:
    return op("ConvInteger", x, constant(w), constant(77, x.dtype), **attributes)


def inverted_residual(channels: int, expanded: int, stride: int) -> Case:
    return graph(
        f"""e = QLinearConv(x, s, z, w, t, zero, s, z)
            y = ConvInteger <group = {expanded}, strides = {[stride] * 2}, pads = [1, 1, 1, 1]> (e, v, z)""",
        x=codes(1, channels, 13, 11),
        w=constant(bell(expanded, channels, 1, 1)),
        v=constant(codes(expanded, 1, 3, 3, dtype=np.int8)),
        s=0.5,
        t=2.0**-9,
        z=constant(101, np.uint8),
        zero=constant(0, np.int8),
    )


def cases() -> Case:
    return together(
        op("MatMulInteger", codes(1, 37), constant(codes(37, 67, dtype=np.int8))),
        op("MatMulInteger", codes(131, 301), constant(bell(301, 47))),
        op("MatMulInteger", codes(2, 31, 75, dtype=np.int8), constant(bell(75, 56, spread=25))),
        op("MatMulInteger", codes(2, 1, 7, 19), codes(3, 19, 25, dtype=np.int8)),
        op("MatMulInteger", codes(7, 19, dtype=np.int8), codes(19, 9, dtype=np.int8)),
        conv(codes(2, 3, 23, 29), bell(64, 3, 5, 5, spread=25), strides=[2, 2], **PADDED),
        conv(
            codes(1, 6, 23, 11, dtype=np.int8), codes(15, 2, 3, 2, dtype=np.int8), group=3, pads=[0, 2, 3, 1]
        ),
        conv(codes(1, 5, 11, 7), bell(9, 5, 1, 1), strides=[2, 2]),
        op("ConvInteger", codes(1, 5, 29), codes(9, 5, 3, dtype=np.int8), dilations=[2]),
        conv(codes(2, 33, 11, 15), codes(32, 33, 3, 3, dtype=np.int8), **PADDED),
        conv(codes(1, 19, 11, 23), codes(19, 1, 5, 5, dtype=np.int8), group=19, pads=[2, 1, 1, 2]),
        inverted_residual(67, 48, 2),
    )


def assert_equal(actual: dict[str, np.ndarray], expected: dict[str, np.ndarray]) -> None:
    assert actual.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_array_equal(actual[name], array, name)


def plain_outputs(case: Case) -> dict[str, np.ndarray]:
    return compile_case(case, "-O0", "plain").run(case.inputs)


def test_sums_are_exact_on_the_host():
    case = cases()
    expected = plain_outputs(case)
    for variant, flags in [(case, ""), (case, "--checked"), (case.freed([2, 7, 23, 131]), "")]:
        assert_equal(compile_case(variant, flags).run(case.inputs, "--threads 2"), expected)


@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v2"])
def test_sums_are_exact_with_sse(cpu):
    case = cases()
    assert_equal(compile_case(case, f"--target 'llvm -mcpu={cpu}'").run(case.inputs), plain_outputs(case))


@needs_emulator
@pytest.mark.parametrize(
    ("cpu", "features", "instructions"),
    [
        ("cortex-a53", "+neon", {"sadalp"}),
        ("cortex-a76", "+dotprod", {"sdot"}),
        ("max", "+dotprod,+i8mm", {"smmla", "usmmla"}),
        ("max", "+i8mm -mcpu=cortex-a53,cortex-a76", {"usdot"}),
    ],
)
def test_sums_are_exact_with_neon(cpu, features, instructions):
    case = cases()
    pair = compile_case(case, f"--target 'llvm {ARM} -mattr={features}' --dump-code asm")
    assert instructions <= set(Path("model.asm").read_text().split())
    assert_equal(run_emulated(pair, case.inputs, cpu), plain_outputs(case))


def test_trimmed_weights_serve_any_number_of_rows():
    w = bell(203, 200, spread=30)
    pair = compile_case(op("MatMulInteger", codes(7, 203), constant(w)).freed([7]), AVX2)
    assert "excess of" in Path("model.json").read_text()
    for rows in [0, 1, 2, 3, 129]:
        x = codes(rows, 203)
        assert_equal(pair.run({"x0": x}), {"y0": x.astype(int) @ w})


def test_the_largest_sums_are_exact():
    """With the largest inputs, beside weights that are small enough for the fastest forms to be taken."""
    w, filters = bell(400, 256, spread=25), bell(32, 96, 3, 3)
    w[:, :2] = [127, -128]
    filters[:2] = np.reshape([127, -128], (2, 1, 1, 1))
    a, x = np.full((64, 400), 255, np.uint8), np.full((1, 96, 14, 14), 255, np.uint8)
    case = together(op("MatMulInteger", a, constant(w)), op("ConvInteger", x, constant(filters)))
    product, convolution = compile_case(case, AVX2).run(case.inputs).values()
    assert Path("model.json").read_text().count("excess of") == 1
    assert winograd_sides(AVX2) == [4]
    assert (product == 255 * w.sum(0, dtype=int)).all()
    assert (convolution == 255 * filters.sum((1, 2, 3), dtype=int)[:, None, None]).all()


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        ("-mcpu=haswell", r"vpmaddubsw\s.*ymm"),
        ("-mcpu=alderlake", r"vpdpbusd\s.*ymm"),
        ("-mcpu=skylake-avx512", r"vpmaddubsw\s.*zmm"),
        ("-mcpu=cascadelake", r"vpdpbusd\s.*zmm"),
        (f"{ARM} -mcpu=cortex-a76", r"sdot"),
        (f"{ARM} -mcpu=cortex-a53", r"sadalp"),
    ],
)
def test_each_target_sums_in_registers_with_its_own_instruction(target, instruction):
    case = op("MatMulInteger", codes(128, 256), constant(bell(256, 384)))
    compile_case(case, f"--target 'llvm {target}' --dump-code asm")
    assembly = Path("model.asm").read_text()
    loops = innermost_loops(assembly)
    tiles = [loop for loop in loops if sum(bool(re.search(instruction, line)) for line in loop) >= 16]
    assert tiles
    assert vectors_on_stack(tiles, assembly) == []


CROSSING_LANES = """
    input a: uint8[48]
    input b: int8[48]
    output y: int32[4, 12]
    parallel task in 1 {
      let u: uint8x48 = a[ramp(0, 1, 48)]
      let s: int8x48 = b[ramp(0, 1, 48)]
      let ones: int32x12 = splat(int32(1), 12)
      y[0, ramp(0, 1, 12)] = dot(s, u, dot(u, u, dot(s, s, ones)))
      y[1, ramp(0, 1, 12)] = dot(dot(u, s, int16(0)), int16(1), ones)
      y[2, ramp(0, 1, 12)] = regroup_int32(u)
      let again: int8x48 = regroup_int8(y[2, ramp(0, 1, 12)])
      y[3, ramp(0, 1, 12)] = int32(pick(s, again, 95, 0, 48, 47, 1, 2, 3, 4, 5, 6, 7, 8))
    }"""


def lanes_crossed() -> tuple[Case, dict[str, np.ndarray]]:
    a, b = codes(48), codes(48, dtype=np.int8)
    a[:4], b[:4] = 255, [127, 127, -128, -128]
    u, s = a.astype(int), b.astype(int)
    rows = [
        (s * u + u * u + s * s).reshape(12, 4).sum(1) + 1,
        (u * s).reshape(12, 2, 2).sum(2).clip(-32768, 32767).sum(1) + 1,
        a.view(np.int32),
        np.concatenate([b, a.view(np.int8)])[[95, 0, 48, 47, *range(1, 9)]],
    ]
    return custom(a, b), {"y0": np.array(rows)}


@pytest.mark.parametrize("target", ["llvm", "opencl"])
def test_a_kernel_file_may_cross_lanes(target):
    case, expected = lanes_crossed()
    pair = compile_case(case, f"{kernel_file(CROSSING_LANES)} --target {target}")
    assert_equal(pair.run(case.inputs), expected)
    assert pair.inspect().get("cpu_calls", 0) == 0


def test_a_kernel_file_may_cross_lanes_on_cuda(gpu):
    case, expected = lanes_crossed()
    assert_equal(gpu.compile(case, flags=kernel_file(CROSSING_LANES)).run(case.inputs), expected)


@needs_emulator
@pytest.mark.parametrize("features", ["+neon", "+dotprod"])
def test_a_kernel_file_may_cross_lanes_with_neon(features):
    case, expected = lanes_crossed()
    pair = compile_case(case, f"{kernel_file(CROSSING_LANES)} --target 'llvm {ARM} -mattr={features}'")
    assert_equal(run_emulated(pair, case.inputs, "max"), expected)
