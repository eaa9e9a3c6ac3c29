"""Products that read their operands in place or transpose them, in each type that has a micro-kernel."""

import platform

import numpy as np
import pytest

from harness import (
    Case,
    assert_close,
    compile_case,
    constant,
    graph,
    ingot_json,
    integers,
    normal,
    op,
    reference,
    together,
)
from harness.emulated import needs_emulator, run_emulated
from harness.tuning import settings_of
from optimizer.test_fast_paths import templates_called

AVX2 = "--target 'llvm -mcpu=x86-64-v3'" if platform.machine() == "x86_64" else ""


def gemm(
    rows: int, depth: int, columns: int, left: int = 0, right: int = 0, dtype: type = np.float32
) -> Case:
    """`left` and `right` say which operands lie transposed."""
    a, b = normal(rows, depth, dtype=dtype), normal(depth, columns, dtype=dtype)
    operands = a.T.copy() if left else a, b.T.copy() if right else b, normal(columns, dtype=dtype)
    return op("Gemm", *operands, transA=left, transB=right)


def thin_products() -> Case:
    not_finite = normal(37, 67)
    not_finite[[3, 36], [5, 66]] = np.inf, np.nan
    return together(
        gemm(1, 67, 4501),
        gemm(7, 1101, 67),
        gemm(3, 37, 67, right=1),
        gemm(5, 67, 7, left=1, right=1, dtype=np.float64),
        gemm(67, 37, 3),
        gemm(67, 37, 3, left=1),
        op("MatMul", normal(3, 67), not_finite.T.copy()),
        op("MatMul", not_finite, constant(normal(67, 2))),
        op("MatMul", normal(20011), normal(20011)),
        op("MatMul", normal(401, 3, 3), normal(401, 3, 3)),
        op("Einsum", normal(37, 67), normal(37, 67), equation="ij,ij->i"),
        graph("r = Relu(b)  y = MatMul(a, r)", a=normal(2, 1, 3, 37), b=normal(5, 37, 19)),
    )


def tiled_products() -> Case:
    def wrapping(*shape: int, dtype: type) -> np.ndarray:
        return integers(*shape, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max, dtype=dtype)

    return together(
        gemm(37, 131, 67, left=1, right=1),
        gemm(37, 19, 67, left=1, right=1, dtype=np.float64),
        op("MatMul", normal(37, 1101, dtype=np.float64), constant(normal(1101, 19, dtype=np.float64))),
        op("MatMul", wrapping(37, 19, dtype=np.int32), constant(wrapping(19, 21, dtype=np.int32))),
        op("MatMul", wrapping(37, 19, dtype=np.int64), wrapping(19, 21, dtype=np.int64)),
        op("MatMul", wrapping(3, 19, dtype=np.int64), wrapping(19, 21, dtype=np.int64)),
    )


def planar_convolutions() -> Case:
    def conv(image: list[int], filters: list[int], **attributes: object) -> Case:
        return op("Conv", normal(*image), constant(normal(*filters)), normal(filters[0]), **attributes)

    return together(
        conv([2, 1, 37, 67], [1, 1, 5, 5]),
        conv([2, 6, 7, 19], [9, 2, 3, 2], group=3, pads=[0, 2, 3, 1], dilations=[2, 3]),
        conv([1, 19, 7, 19], [67, 19, 1, 1]),
        conv([2, 5, 4501], [5, 1, 4], group=5, pads=[3, 0]),
        op("Conv", normal(1, 2, 3, 7, 19), normal(3, 2, 2, 3, 3), pads=[1] * 6),
    )


@pytest.mark.parametrize(
    ("cases", "templates", "free"),
    [
        (thin_products, {"matmul"}, [1, 37, 401, 4501, 20011]),
        (tiled_products, {"matmul"}, [19, 67, 131]),
        (planar_convolutions, {"conv", "pointwise", "depthwise"}, [7, 37, 67, 4501]),
    ],
)
def test_results_are_right_on_any_threads(cases, templates, free):
    case = cases()
    expected = reference(case)
    for variant, flags in [(case, ""), (case.freed(free), AVX2)]:
        pair = compile_case(variant, flags)
        assert set(templates_called(pair)) == templates
        outputs = pair.run(case.inputs, "--threads 1")
        assert_close(outputs, expected)
        assert_close(pair.run(case.inputs, "--threads 5"), outputs, tolerance=0)


def test_convolutions_between_row_major_tensors_are_planar():
    planar_convolutions().save()
    assert all(
        "planar" in settings_of(one)
        for one in ingot_json("compile model.onnx -o model")["tunables"]
        if one["key"].startswith("conv")
    )


@needs_emulator
def test_results_are_right_with_neon():
    case = together(gemm(3, 37, 67), gemm(3, 37, 7, right=1), gemm(19, 13, 21, 1, 1, np.float64))
    pair = compile_case(case, "--target 'llvm -mtriple=aarch64-linux-gnu'")
    assert_close(run_emulated(pair, case.inputs, "cortex-a53"), reference(case))


def test_each_run_chooses_by_its_rows():
    case = together(
        op("MatMul", normal(5, 37), normal(37, 19)), op("Gemm", normal(5, 37), normal(19, 37), transB=1)
    )
    case = case.freed([5])
    pair = compile_case(case)
    for rows in [0, 1, 4, 5]:
        fed = case.fed(**{name: x[:rows] for name, x in case.inputs.items() if len(x) == 5})
        assert_close(pair.run(fed.inputs), reference(fed))


def test_float64_keeps_its_precision():
    a, b = normal(13, 67, dtype=np.float64), normal(67, 19, dtype=np.float64)
    case = together(op("MatMul", a, constant(b)), op("MatMul", a[0], b))
    assert_close(compile_case(case).run(case.inputs), reference(case), tolerance=1e-14)


def test_a_lone_row_of_wide_elements_takes_its_panels_side_by_side():
    case = together(
        op("MatMul", normal(21, 19, dtype=np.float64), constant(normal(19, 131, dtype=np.float64))),
        op("MatMul", integers(21, 19, dtype=np.int32), constant(integers(19, 131, dtype=np.int32))),
    ).freed([21])
    fed = case.fed(**{name: x[:1] for name, x in case.inputs.items()})
    assert_close(compile_case(case, AVX2).run(fed.inputs, "--threads 3"), reference(fed), tolerance=1e-14)
