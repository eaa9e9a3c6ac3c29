"""Weights of 2 to 16 bits with float activations: their answers, their size, and `--weights`."""

import json
import platform
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper

from harness import (
    Case,
    Pair,
    assert_close,
    check,
    compile_case,
    constant,
    graph,
    ingot,
    ingot_json,
    integers,
    normal,
    op,
    reference,
    refused,
    together,
    uniform,
    weights,
)
from harness.emulated import needs_emulator, run_emulated

FREE = 13  # a size that only the rows have
ROW_COUNTS = [1, 2, 3, 4, 8, FREE, 23, 300]


def kernels(pair: Pair) -> list[str]:
    return json.loads(Path(f"{pair.prefix}.json").read_text())["kernels"]


def weight_bytes(pair: Pair) -> int:
    return pair.inspect()["weight_bytes"]


def with_rows(case: Case, rows: int) -> Case:
    """The same model with other inputs, which have `rows` in place of FREE."""
    resized = {
        name: normal(*(rows if size == FREE else size for size in x.shape), dtype=x.dtype)
        for name, x in case.inputs.items()
        if x.dtype.kind == "f"
    }
    return case.fed(**resized)


def packed(codes: np.ndarray, bits: int) -> np.ndarray:
    """Along the last axis, from each byte's lowest bits up."""
    per_byte = 8 // bits
    padded = np.pad(codes, [(0, 0), (0, -codes.shape[1] % per_byte)])
    return (padded.reshape(len(codes), -1, per_byte) << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


class NBits:
    """A MatMulNBits, and the matrix that it stands for."""

    def __init__(
        self,
        depth: int,
        columns: int,
        bits: int = 4,
        block: int = 32,
        zeros: str = "none",
        groups: np.ndarray | None = None,
        **attributes: int,
    ) -> None:
        blocks = -(-depth // block)
        codes = integers(columns, blocks * block, low=0, high=1 << bits)
        scales = uniform(columns, blocks) / np.float32(1 << bits)
        points = {
            "none": np.full((columns, blocks), 1 << (bits - 1)),
            "packed": integers(columns, blocks, low=0, high=1 << bits),
            "real": uniform(columns, blocks, high=1 << bits),
        }[zeros]
        given = {"packed": packed(points.astype(int), bits), "real": points}.get(zeros)
        block_of = np.arange(depth) // block if groups is None else groups
        self.matrix = ((codes[:, :depth] - points[:, block_of]) * scales[:, block_of]).T
        self.operands = [packed(codes, bits).reshape(columns, blocks, -1), scales, given, groups]
        self.attributes = {"K": depth, "N": columns, "bits": bits, "block_size": block} | attributes

    def case(self, is_constant: bool = True, rows: int = FREE) -> Case:
        operands = [constant(x) if is_constant and x is not None else x for x in self.operands]
        x = normal(1, rows, len(self.matrix))
        return op("MatMulNBits", x, *operands, domain="com.microsoft", **self.attributes)


def n_bits_products(**attributes: int) -> list[NBits]:
    return [
        NBits(200, 150, **attributes),
        NBits(72, 40, 4, 16, "packed", **attributes),
        NBits(300, 7, 8, 128, "real", **attributes),
        NBits(100, 33, 2, 32, "packed", **attributes),
    ]


def exact_answers(case: Case, products: list[NBits]) -> dict[str, np.ndarray]:
    lefts = [x for name, x in case.inputs.items() if name.endswith(".x0")]
    answers = [(x @ product.matrix).astype(np.float32) for x, product in zip(lefts, products, strict=True)]
    return dict(zip((output.name for output in case.model.graph.output), answers, strict=True))


def assert_close_by_level(outputs: dict[str, np.ndarray], case: Case, products: list[NBits]) -> None:
    for product, (name, y) in zip(products, exact_answers(case, products).items(), strict=True):
        is_rounded = product.attributes.get("accuracy_level") == 4
        assert_close({name: outputs[name]}, {name: y}, 0.03 if is_rounded else 1e-5)


def test_weight_only_products_of_any_number_of_rows() -> None:
    products = n_bits_products()
    case = together(*(product.case() for product in products))
    pair = compile_case(case.freed([FREE]), "--checked")
    assert {name.split("_matmul")[0] for name in kernels(pair) if "matmul" in name} == {"packed"}
    for rows in [0, *ROW_COUNTS]:
        fed = with_rows(case, rows)
        assert_close(pair.run(fed.inputs), exact_answers(fed, products))


def test_int8_activations_are_rounded_by_segments() -> None:
    """Integers up to 127, times a power of two for each segment, lose nothing. Anything else loses little."""
    products = n_bits_products(accuracy_level=4)
    case = together(*(product.case() for product in products))
    pair = compile_case(case.freed([FREE]))
    for rows in [1, 3, FREE]:
        fed = with_rows(case, rows)
        assert_close_by_level(pair.run(fed.inputs), fed, products)
        for x in fed.inputs.values():
            x[...] = integers(*x.shape, low=-127, high=128)
            x[..., ::16] = 127
            x[..., :32] = 127 / 4
        assert_close(pair.run(fed.inputs), exact_answers(fed, products))
    for x in fed.inputs.values():
        x[0, 0] = 0
        x[0, 1, 40] = np.nan
    assert_close(pair.run(fed.inputs), exact_answers(fed, products))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the host must be x86-64")
@pytest.mark.parametrize("target", ["llvm -mcpu=x86-64", "llvm -mcpu=x86-64-v2", "opencl"])
@pytest.mark.usefixtures("hurried_pocl")
def test_weight_only_products_on_other_targets(target: str) -> None:
    products = [NBits(72, 40, 4, 16, "packed"), NBits(64, 40, 8, accuracy_level=4)]
    case = together(*(product.case() for product in products))
    pair = compile_case(case.freed([FREE]), f"--target '{target}'")
    for rows in [1, FREE, 23]:
        fed = with_rows(case, rows)
        assert_close_by_level(pair.run(fed.inputs), fed, products)


@needs_emulator
@pytest.mark.parametrize("features", ["+neon", "+dotprod"])
def test_weight_only_products_with_neon(features: str) -> None:
    products = [NBits(72, 40, 4, 16, "packed"), NBits(64, 40, 8, accuracy_level=4)]
    case = together(*(product.case(rows=rows) for rows in [1, 7] for product in products))
    pair = compile_case(case, f"--target 'llvm -mtriple=aarch64-linux-gnu -mattr={features}'")
    assert_close_by_level(run_emulated(pair, case.inputs, "max"), case, products * 2)


def test_quantized_weights_stay_narrow_on_cuda(gpu) -> None:
    products = [NBits(128, 64, zeros="packed", accuracy_level=4), NBits(128, 64, 8)]
    case = together(products[0].case(rows=1), products[1].case())
    pair = gpu.compile(case, "cuda")
    assert_close(pair.run(case.inputs), exact_answers(case, products))
    assert weight_bytes(pair) < 1.02 * case.model.ByteSize()


def test_groups_and_weights_that_are_not_constant() -> None:
    shuffled = np.argsort(normal(96)).astype(np.int32) // 32
    uneven = integers(96, low=0, high=3, dtype=np.int32)
    products = [NBits(96, 20, zeros="packed", groups=groups) for groups in [shuffled, uneven]]
    case = together(*(product.case(is_constant) for is_constant in [True, False] for product in products))
    check(case, expected=exact_answers(case, products * 2))


@pytest.mark.parametrize(
    ("position", "change", "cause"),
    [
        (0, lambda x: x[:, :, :8], "axis 2 of B"),
        (1, lambda x: x[:, :2], "axis 1 of the scales"),
        (1, lambda x: x.T, "axis 0 of the scales"),
        (1, lambda x: x.ravel()[1:], "the scales must have size 60"),
        (2, lambda x: x[:, :1], "axis 1 of the zero points"),
        (2, lambda x: x.astype(np.int32), "zero points.*float32"),
        (3, lambda _: np.full(96, 3, np.int32), "g_idx holds 3"),
        (3, lambda _: np.zeros(95, np.int32), "g_idx has 95"),
    ],
)
def test_operands_that_do_not_fit(
    position: int, change: Callable[[np.ndarray], np.ndarray], cause: str
) -> None:
    product = NBits(96, 20, zeros="packed")
    product.operands[position] = change(product.operands[position])
    product.case().save()
    refused("compile model.onnx -o model", '"matmulnbits"', cause)


def test_block_sizes_that_do_not_fit() -> None:
    for block, cause in [(64, "of B"), (12, "block_size is 12"), (0, "block_size is 0")]:
        NBits(96, 20, block_size=block).case().save()
        refused("compile model.onnx -o model", '"matmulnbits"', cause)
    table = constant(np.zeros((5, 32), np.uint8)), np.array([1]), constant(uniform(5, 2))
    for zeros, block, cause in [(None, 16, "the scales"), (weights(5, 2), 32, "the zero points")]:
        op("GatherBlockQuantized", *table, zeros, block_size=block, domain="com.microsoft").save()
        refused("compile model.onnx -o model", '"gatherblockquantized"', cause)


def dequantized(
    reader: str, x: np.ndarray, element_type: int, shape: tuple, axis: int | None, block: int = 0
) -> Case:
    """`reader` gives y from x and from w, a quantized constant."""
    dtype = helper.tensor_dtype_to_np_dtype(element_type)
    high = 16 if element_type in (TensorProto.INT4, TensorProto.UINT4) else 256
    low = -high // 2 if element_type in (TensorProto.INT4, TensorProto.INT8) else 0
    parameters = [] if axis is None else [shape[axis]]
    if block:
        parameters = [-(-size // block) if i == axis else size for i, size in enumerate(shape)]
    return graph(
        f"w = DequantizeLinear <axis = {axis or 0}, block_size = {block}> (q, scale, zero)  {reader}",
        x=x,
        q=constant(integers(*shape, low=low, high=low + high).astype(dtype)),
        scale=constant(uniform(*parameters) / np.float32(high)),
        zero=constant(integers(*parameters, low=low, high=low + high).astype(dtype)),
    )


def test_dequantized_weights_stay_narrow() -> None:
    product, transposed, conv = "y = MatMul(x, w)", "y = Gemm <transB = 1> (x, w)", "y = Conv(x, w)"
    cases = [
        dequantized(product, normal(FREE, 256), TensorProto.INT4, (256, 96), 0, 32),
        dequantized(product, normal(1, 250), TensorProto.INT8, (250, 90), 1),
        dequantized(transposed, normal(2, 256), TensorProto.UINT4, (96, 256), 1, 64),
        dequantized(transposed, normal(FREE, 256), TensorProto.UINT8, (96, 256), None),
        dequantized(product, normal(FREE, 250), TensorProto.INT4, (250, 96), 0, 20),
        dequantized(product, normal(FREE, 64), TensorProto.UINT4, (64, 256), 1, 32),
        dequantized(conv, normal(1, 32, 18, 18), TensorProto.INT8, (32, 32, 3, 3), 0),
        dequantized(conv, normal(1, 64, 3, 3), TensorProto.INT8, (32, 64, 1, 1), 0),
        dequantized("y = Gather(w, x)", np.array([[5, -1]]), TensorProto.INT4, (96, 256), 1, 32),
    ]
    case = together(*cases)
    pair = check(case, tolerance=2e-5)
    assert weight_bytes(pair) < 1.15 * case.model.ByteSize()


def test_weights_stay_narrow_behind_a_transpose_and_within_a_loop() -> None:
    nodes = """
        t = Transpose(q)  w = DequantizeLinear(t, scale)
        y = Loop(count, , x) <body = g (int64 i, bool go, float[2, 288] h) => (bool on, float[2, 288] next) {
            on = Identity(go)  next = MatMul(h, w)
        }>"""
    q = constant(integers(288, 288, low=-128, high=128, dtype=np.int8))
    case = graph(nodes, x=normal(2, 288), count=np.array(3), q=q, scale=0.001)
    pair = check(case)
    assert weight_bytes(pair) < 1.05 * q.array.size
    assert pair.inspect()["arena_bytes"] < q.array.size


def test_float_weights_are_streamed_for_few_rows() -> None:
    case = together(*(op("MatMul", normal(FREE, depth), weights(depth, 333)) for depth in [200, 203]))
    pair = compile_case(case.freed([FREE]), "--checked")
    assert weight_bytes(pair) < 1.1 * case.model.ByteSize()
    for rows in ROW_COUNTS:
        fed = with_rows(case.freed([FREE]), rows)
        assert_close(pair.run(fed.inputs), reference(fed))


def layers(dtype: type = np.float32) -> Case:
    """One of each kernel that packs weights."""
    nodes = """
        dense = Conv <pads = [1, 1, 1, 1]> (x, filters)
        scaled = Mul(dense, factors)
        strided = Conv <strides = [2, 2]> (scaled, more_filters)
        expanded = Conv(strided, points)
        depthwise = Conv <group = 64> (expanded, stencils)
        flat = Flatten(depthwise)
        y = Gemm <transB = 1> (flat, w)
    """
    shapes = {
        "filters": (32, 32, 3, 3),
        "factors": (32, 1, 1),
        "more_filters": (32, 32, 3, 3),
        "points": (64, 32, 1, 1),
        "stencils": (64, 1, 3, 3),
        "w": (64, 64 * 25),
    }
    values = {name: weights(*shape, dtype=dtype) for name, shape in shapes.items()}
    return graph(nodes, values, x=normal(1, 32, 16, 16, dtype=dtype))


def test_float16_weights_stay_float16() -> None:
    case = layers(np.float16)
    assert weight_bytes(check(case, tolerance=3e-3)) < 1.02 * case.model.ByteSize()


def test_bfloat16_weights_stay_bfloat16() -> None:
    bfloat16 = helper.tensor_dtype_to_np_dtype(TensorProto.BFLOAT16)
    w = normal(300, 256).astype(bfloat16)
    case = graph("wide = Cast <to = 1> (w)  y = MatMul(x, wide)", x=normal(2, 300), w=constant(w))
    pair = check(case, expected={"y": case.inputs["x"] @ w.astype(np.float32)}, free=[2])
    assert weight_bytes(pair) == w.nbytes


def projections(dtype: type) -> Case:
    nodes = "".join(
        f"p{i} = MatMul(x, w{i})  s{i} = Add(p{i}, b{i})  y{i} = Reshape(s{i}, heads) " for i in "qkv"
    )
    values = {f"w{i}": weights(64, 40, dtype=dtype) for i in "qkv"} | {
        f"b{i}": weights(40, dtype=dtype) for i in "qkv"
    }
    return graph(nodes, values, x=normal(5, 64, dtype=dtype), heads=[5, 2, 20])


@pytest.mark.parametrize(("dtype", "flags"), [(np.float16, ""), (np.float32, "--weights int4")])
def test_narrow_projections_are_merged(dtype: type, flags: str) -> None:
    case = projections(dtype)
    merged = compile_case(case, flags)
    assert sum("matmul" in name for name in kernels(merged)) == 1
    apart = compile_case(case, f"{flags} --disabled-pass merge-matmuls", "apart")
    assert_close(merged.run(case.inputs), apart.run(case.inputs))


@pytest.mark.parametrize(("flags", "bytes_each"), [("", 4), ("--weights f16", 2), ("--weights int4", 0.6)])
def test_a_tied_table_is_stored_once(flags: str, bytes_each: float) -> None:
    table = weights(1021, 96)
    values = {"table": table, "w": constant(table.array.T), "ids": np.array([7, -1, 1000])}
    graph("x = Gather(table, ids)  y = MatMul(x, w)", values).save()
    ingot(f"verify model.onnx -i inputs.npz {flags}")
    ingot(f"compile model.onnx -o model {flags}")
    largest_scales = 2 * len(table.array) if "int4" in flags else 0
    assert weight_bytes(Pair("model")) < 1.02 * bytes_each * table.array.size + largest_scales


def test_a_quantized_tied_table_is_stored_once() -> None:
    product = NBits(64, 512)
    codes, scales = product.operands[:2]
    nodes = [
        helper.make_node(
            "GatherBlockQuantized", ["table", "ids", "s"], ["x"], domain="com.microsoft", block_size=32
        ),
        helper.make_node("MatMulNBits", ["x", "b", "s"], ["y"], domain="com.microsoft", **product.attributes),
    ]
    ids = np.array([7, 511])
    case = graph(
        nodes, table=constant(codes.reshape(512, -1)), b=constant(codes), s=constant(scales), ids=ids
    )
    pair = check(case, expected={"y": (product.matrix.T[ids] @ product.matrix).astype(np.float32)})
    largest_scales = 2 * len(scales)
    assert weight_bytes(pair) < 1.02 * (codes.nbytes + scales.nbytes) + largest_scales


@pytest.mark.parametrize(
    ("name", "share", "error"), [("f16", 0.5, 5e-4), ("int8", 0.26, 0.012), ("int4", 0.15, 0.16)]
)
def test_verify_reports_what_converted_weights_cost(name: str, share: float, error: float) -> None:
    case = layers()
    case.save()
    report = ingot_json(f"verify model.onnx -i inputs.npz --weights {name}")
    assert report["match"]
    cost = report["rounding_cost"]
    assert cost["cause"] == f"{name} weights"
    assert cost["weight_bytes"] < 1.08 * share * case.model.ByteSize()

    exact = reference(case)["y"]
    rounded = compile_case(case, f"--weights {name}").run(case.inputs)["y"]
    measured = np.linalg.norm(rounded - exact) / np.linalg.norm(exact)
    assert cost["outputs"][0]["relative_error"] == pytest.approx(measured, rel=0.02)
    assert error / 2 < measured < error * 1.5


def test_verify_reports_what_int8_activations_cost() -> None:
    NBits(64, 40, accuracy_level=4).case().save()
    assert "the cost of int8 activations" in ingot("verify model.onnx").stdout
    assert ingot_json("verify model.onnx --disabled-pass int8-activations")["rounding_cost"] is None


def test_weights_that_a_narrow_type_cannot_hold_stay_as_they_are() -> None:
    w = normal(64, 16)
    w[3, 4], w[5, 6] = 1e6, np.inf
    case = op("MatMul", normal(2, 64), constant(w))
    for name in ["f16", "int4"]:
        assert_close(compile_case(case, f"--weights {name}").run(case.inputs), reference(case))
    refused("compile model.onnx -o model --weights int3", "int4", status=2)
