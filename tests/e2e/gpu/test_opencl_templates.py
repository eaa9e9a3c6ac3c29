"""Each GPU template under Oclgrind, at sizes that leave ragged edges.

PoCL runs a block's threads in turn, which hides races. Oclgrind interprets the same source, and reports
races, barriers that not every thread reaches, and accesses that are out of bounds or misaligned. The
bounds that it knows are those of an allocation, a multiple of 64 bytes. Its check for uninitialised values
is left off, since it fails on instructions that its own compiler emits.
"""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from gpu.test_few_rows import attentions_of_few_queries, products_of_few_rows
from harness import (
    INGOT,
    assert_close,
    compile_case,
    constant,
    execute,
    graph,
    integers,
    load_npz,
    normal,
    op,
    reference,
    save_npz,
    weights,
)
from harness.sweeps import side_by_side
from optimizer.test_integer_kernels import codes

pytestmark = pytest.mark.usefixtures("opencl")

OCLGRIND = {
    "OCL_ICD_VENDORS": "/usr/lib/oclgrind/liboclgrind-rt-icd.so",
    "OCLGRIND_DATA_RACES": "1",
    "OCLGRIND_CHECK_API": "1",
    "OCLGRIND_MAX_ERRORS": "4",
    "OCLGRIND_NUM_THREADS": "1",
}


def attention(heads, queries, keys, width, *mask, **attributes):
    operands = (normal(1, heads, length, width) for length in [queries, keys, keys])
    return op("Attention", *operands, *mask, opset=23, **attributes)


def conv(x, *shape, **attributes):
    return op("Conv", x, weights(*shape), weights(shape[0]), **attributes)


def maps():
    return [
        graph("s = Add(x, b)  y = Relu(s)", x=normal(9, 132), b=weights(132)),
        op("Mul", normal(3, 1, 37), normal(7, 1)),
        op("Transpose", normal(3, 37, 45), perm=[0, 2, 1]),
        op("Concat", normal(5, 6), normal(5, 13), axis=1),
        op("Pad", normal(3, 7, 9), [0, 1, 2, 0, 3, 1]),
        op("MaxPool", normal(1, 6, 9, 11), kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    ]


def row_reductions():
    return [
        *(op("Softmax", normal(3, width)) for width in [7, 77, 1100]),
        op("LayerNormalization", normal(5, 132), weights(132), weights(132)),
        op("ArgMax", normal(3, 301), axis=1),
    ]


def column_reductions():
    return [op("ReduceSum", normal(301, 11), [0]), op("Softmax", normal(3, 77, 5), axis=1)]


def matrix_products():
    return [
        graph("p = MatMul(x, w)  y = Relu(p)", x=normal(35, 19), w=weights(19, 38)),
        op("MatMul", normal(3, 7, 36), normal(3, 36, 12)),
        op("Gemm", normal(21, 17), normal(13, 21), transA=1, transB=1),
    ]


def convolutions():
    return [
        conv(normal(2, 3, 7, 9), 10, 3, 3, 3, strides=[2, 2], pads=[1] * 4),
        conv(normal(1, 12, 3, 5), 18, 12, 1, 1),
        conv(normal(1, 16, 5, 4), 12, 8, 3, 2, group=2, dilations=[2, 1], pads=[2, 0, 1, 1]),
    ]


def depthwise_convolutions():
    return [
        conv(normal(2, 12, 9, 11), 12, 1, 3, 3, group=12, pads=[1] * 4),
        conv(normal(1, 7, 13, 10), 7, 1, 5, 5, group=7, strides=[2, 2], pads=[2] * 4),
    ]


def products_of_bytes():
    return [
        op("MatMulInteger", codes(9, 37), constant(codes(37, 11, dtype=np.int8))),
        op(
            "ConvInteger",
            codes(1, 5, 7, 3),
            constant(codes(6, 5, 3, 3)),
            constant(77, np.uint8),
            pads=[1] * 4,
        ),
    ]


def attentions():
    return [attention(1, 19, 71, 16, normal(19, 71)), attention(2, 9, 9, 12, is_causal=1)]


TEMPLATES = [
    (maps, "map"),
    (row_reductions, "reduce"),
    (column_reductions, "reduce"),
    (matrix_products, "matmul"),
    (convolutions, "conv"),
    (depthwise_convolutions, "depthwise"),
    (products_of_bytes, "conv"),
    (attentions, "attention"),
    (products_of_few_rows, "matvec"),
    (attentions_of_few_queries, "few_queries"),
]


def schedules():
    """Of the kernels of model.json, whose names start with them."""
    return [name.rpartition("_")[0] for name in json.loads(Path("model.json").read_text())["kernels"]]


def complaints_about(case, *flags, **switches):
    save_npz("inputs.npz", case.inputs)
    environment = os.environ | OCLGRIND | switches
    line = ["run", "model", "-i", "inputs.npz", "-o", "outputs.npz", *flags]
    return execute(INGOT, *line, env=environment).stderr


def check_under_oclgrind(case, flags=""):
    compile_case(case, flags)
    assert complaints_about(case) == ""
    assert_close(load_npz("outputs.npz"), reference(case))


@pytest.mark.parametrize(("cases", "schedule"), TEMPLATES)
def test_fixed_sizes(cases, schedule):
    check_under_oclgrind(side_by_side(cases()))
    assert schedule in schedules()


@pytest.mark.parametrize(("cases", "schedule"), TEMPLATES)
def test_free_sizes_on_a_small_device(cases, schedule):
    """Each odd size is left free."""
    case = side_by_side(cases()).freed(range(3, 1000, 2))
    check_under_oclgrind(case, "--target 'opencl -max-threads=64 -max-shared-bytes=16384'")
    assert schedule in schedules()


def test_long_sums_for_few_results_are_split():
    terms = integers(40001, low=1).astype(np.float32)  # whole numbers add up exactly in any order
    cases = [op("ReduceSum", terms), op("ReduceMax", normal(3001, 3), [0])]
    check_under_oclgrind(side_by_side(cases))
    assert schedules() == ["reduce"] * 4


def test_the_first_and_last_blocks_of_large_tiles():
    """Only large tensors get vectors in maps, runs of pixels and the largest tiles."""
    cases = [
        op("Relu", normal(301, 404)),
        op("MatMul", normal(1500, 20), weights(20, 1300)),
        conv(normal(1, 64, 67, 67), 64, 1, 3, 3, group=64, pads=[1] * 4),
        attention(48, 131, 67, 8),
    ]
    case = side_by_side(cases)
    compile_case(case)
    assert complaints_about(case, OCLGRIND_QUICK="1") == ""


@pytest.mark.parametrize(
    ("right", "wrong", "complaint"),
    [
        (b"barrier(CLK_LOCAL_MEM_FENCE);", b";", "data race"),
        (b"_memory + ", b"_memory+4+", "Invalid read"),
    ],
    ids=["race", "bounds"],
)
def test_oclgrind_notices_a_planted_fault(right, wrong, complaint):
    case = op("ReduceSum", normal(16, 63), [1])
    compile_case(case)
    library = Path("model.so").read_bytes()
    assert right in library
    Path("model.so").write_bytes(library.replace(right, wrong.ljust(len(right))))
    assert complaint in complaints_about(case, "--skip-checksums")
