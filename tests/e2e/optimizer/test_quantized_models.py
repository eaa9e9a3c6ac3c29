"""Whole quantized graphs: they must run on integer products, and keep their meaning."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

from harness import Case, check, compile_case, constant, graph, integers, normal, reference, weights
from harness.sweeps import side_by_side
from harness.tool import target_flags


def product_types(prefix):
    """The result type of each product in a graph that was dumped."""
    return re.findall(r"%\d+: (\w+)\[.*?\].* = (?:conv|matmul)\b", Path(f"{prefix}.graph").read_text())


class Draft:
    """A QDQ graph. Its scales are powers of two, so that float arithmetic on it is exact."""

    def __init__(self, activations, weights):
        self.activations, self.weights = np.dtype(activations), np.dtype(weights)
        self.lines, self.values = [], {}

    def value(self, operand):
        self.values[name := f"v{len(self.values)}"] = operand
        return name

    def node(self, operator, *operands):
        self.lines.append(f"n{len(self.lines)} = {operator}({', '.join(operands)})")
        return f"n{len(self.lines) - 1}"

    def parameters(self, exponent, zero):
        """`zero` counts from the type's lowest value."""
        zero_point = constant(zero + np.iinfo(self.activations).min, self.activations)
        return self.value(2.0**exponent), self.value(zero_point)

    def input(self, *shape, zero=101):
        codes = integers(*shape, low=0, high=256) + np.iinfo(self.activations).min
        return self.node(
            "DequantizeLinear", self.value(codes.astype(self.activations)), *self.parameters(-5, zero)
        )

    def requantized(self, x, exponent, zero=101):
        parameters = self.parameters(exponent, zero)
        return self.node("DequantizeLinear", self.node("QuantizeLinear", x, *parameters), *parameters)

    def matrix(self, *shape, axis=None):
        """Signed weights are symmetric, and unsigned ones have zero points all over."""
        limits, count = np.iinfo(self.weights), () if axis is None else (shape[axis],)
        codes = integers(*shape, low=limits.min, high=limits.max + 1, dtype=self.weights)
        scale = np.exp2(integers(*count, low=-9, high=-7)).astype(np.float32)
        zero_point = (integers(*count, low=100, high=156) * (limits.min == 0)).astype(self.weights)
        operands = (self.value(constant(array)) for array in (codes, scale, zero_point))
        return self.node(f"DequantizeLinear<axis={axis or 0}>", *operands)

    def bias(self, count):
        codes = constant(integers(count, low=-9999, high=9999, dtype=np.int32))
        return self.node("DequantizeLinear", self.value(codes), self.value(2.0**-13))

    def case(self):
        return graph("\n".join(self.lines), self.values)


def convolutions(d):
    padded = "pads=[1,1,1,1]"
    x = d.input(2, 3, 13, 11)
    x = d.node(f"Conv<{padded}>", x, d.matrix(10, 3, 3, 3, axis=0), d.bias(10))
    x = d.requantized(d.node("Relu", x), -5, zero=7)
    x = d.requantized(d.node(f"MaxPool<kernel_shape=[3,3], strides=[2,2], {padded}>", x), -5, zero=7)
    y = d.node(f"Conv<group=10, {padded}>", x, d.matrix(10, 1, 3, 3, axis=0), d.bias(10))
    y = d.requantized(d.node("Clip", y, d.value(-0.5), d.value(1.5)), -5)
    y = d.requantized(d.node("Conv<group=2>", y, d.matrix(10, 5, 1, 1)), -6)
    total = d.requantized(d.node("Add", x, y), -4)
    joined = d.requantized(d.node("Concat<axis=1>", total, d.requantized(d.node("Mul", x, y), -4)), -3)
    wider = d.requantized(d.node("Pad", joined, d.value([0, 0, 1, 0, 0, 0, 0, 2])), -3)
    filters = d.matrix(20, 3, 3, 3, axis=1 if d.weights == np.int8 else None)
    d.requantized(d.node("ConvTranspose<strides=[2,2]>", wider, filters, d.bias(3)), -2)


def matrices(d):
    x = d.input(13, 24)

    def heads(order):
        y = d.requantized(d.node("MatMul", x, d.matrix(24, 24, axis=1)), -4)
        y = d.node(
            "Reshape",
            d.requantized(d.node("Add", y, d.bias(24)), -3, zero=90 + order[1]),
            d.value([-1, 2, 12]),
        )
        return d.node(f"Transpose<perm={order}>", y)

    d.requantized(d.node("MatMul", heads([1, 0, 2]), heads([1, 2, 0])), 0)
    d.node("Gemm<transB=1, alpha=0.5>", x, d.matrix(7, 24, axis=0), d.bias(7))
    rows = d.node("Gather", d.matrix(9, 24), d.value(np.array([8, 0, -2])))
    d.node("MatMul", rows, d.matrix(24, 5))


@pytest.mark.parametrize(("activations", "stored"), [("uint8", "int8"), ("int8", "int8"), ("uint8", "uint8")])
def test_products_of_dequantized_values(activations, stored):
    drafts = [Draft(activations, stored), Draft(activations, stored)]
    convolutions(drafts[0])
    matrices(drafts[1])
    pair = check(side_by_side(d.case() for d in drafts), tolerance=0, free=[13], flags="--dump-code graph")
    if not target_flags():  # on a GPU, QDQ models keep their float products
        assert set(product_types(pair.prefix)) == {"int32"}


def test_scales_along_the_sum_stay_out_of_integer_products():
    d = Draft("uint8", "int8")
    d.node("MatMul", d.input(5, 24), d.matrix(24, 7, axis=0))
    d.node("Conv", d.input(1, 4, 5, 5), d.matrix(6, 4, 3, 3, axis=1))
    pair = check(d.case(), tolerance=0, flags="--dump-code graph")
    assert product_types(pair.prefix) == ["float32", "float32"]


def test_sums_that_would_pass_int32():
    depth = 70000
    text = "a = DequantizeLinear(x, s)  b = DequantizeLinear(w, s)  y = MatMul(a, b)"
    case = graph(
        text, x=np.full((1, depth), 255, np.uint8), w=constant(np.full((depth, 2), -128, np.int8)), s=1.0
    )
    check(case, expected={"y": np.full((1, 2), -255.0 * 128 * depth, np.float32)}, tolerance=1e-3)


def small_network():
    return graph(
        """a = Conv<pads=[1,1,1,1]>(x, wa, ba)  b = Relu(a)  c = MaxPool<kernel_shape=[2,2]>(b)
           d = Conv<group=16, pads=[1,1,1,1]>(c, wd, ba)  e = Clip(d, low, high)  f = Conv(e, wf)
           g = Add(f, c)  h = Sigmoid(g)  i = Mul(g, h)  j = Concat<axis=1>(i, c)
           k = AveragePool<kernel_shape=[2,2]>(j)  l = GlobalAveragePool(k)
           m = Reshape(l, flat)  y = Gemm<transB=1>(m, wy, by)""",
        x=normal(4, 3, 9, 9),
        wa=weights(16, 3, 3, 3),
        ba=weights(16),
        wd=weights(16, 1, 3, 3),
        low=0.0,
        high=6.0,
        wf=weights(16, 16, 1, 1),
        flat=[4, 32],
        wy=weights(40, 32),
        by=weights(40),
    )


def small_encoder():
    projections = "".join(
        f"{n}0 = MatMul(x, w{n})  {n}1 = Add(b{n}, {n}0)  {n}2 = Reshape({n}1, split)\n"
        f"{n} = Transpose<perm={order}>({n}2)\n"
        for n, order in [("q", [1, 0, 2]), ("k", [1, 2, 0]), ("v", [1, 0, 2])]
    )
    return graph(
        f"""e = Gather(table, ids)  x = LayerNormalization(e, gain)  {projections}
            s = MatMul(q, k)  p = Softmax(s)  m = MatMul(p, v)  t = Transpose<perm=[1,0,2]>(m)
            r = Reshape(t, merge)  o = MatMul(r, wo)  y = Add(o, x)""",
        {f"w{n}": weights(32, 32) for n in "qkvo"} | {f"b{n}": weights(32) for n in "qkv"},
        table=weights(50, 32),
        ids=integers(9, low=0, high=50),
        gain=constant(np.ones(32, np.float32)),
        split=[-1, 2, 16],
        merge=[-1, 32],
    )


class Calibration:
    def __init__(self, inputs):
        self.samples = iter([inputs])

    def get_next(self):
        return next(self.samples, None)


def compile_quantized(case, form, **options):
    """Rounding may differ here and there, but far less than quantizing moves the answer."""
    onnx.save(case.model, "float.onnx")
    options["reduce_range"] = True  # or the reference's sums could saturate
    if form is None:
        quantization.quantize_dynamic("float.onnx", "int8.onnx", **options)
    else:
        quantization.quantize_static("float.onnx", "int8.onnx", Calibration(case.inputs), form, **options)
    quantized = Case(onnx.load("int8.onnx"), case.inputs)
    pair = compile_case(quantized, "--dump-code graph")
    ours, theirs, real = pair.run(case.inputs)["y"], reference(quantized)["y"], reference(case)["y"]
    assert np.linalg.norm(ours - theirs) < 0.3 * np.linalg.norm(theirs - real)
    return pair


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator, None])
def test_a_network_from_the_quantizer(form, per_channel):
    unsigned = (
        {"activation_type": QuantType.QUInt8} if form is not None else {"weight_type": QuantType.QUInt8}
    )
    pair = compile_quantized(small_network(), form, per_channel=per_channel, **unsigned)
    if not target_flags():  # on a GPU, QDQ models keep their float products
        assert set(product_types(pair.prefix)) == {"int32"}


@pytest.mark.parametrize("weight_type", [QuantType.QInt8, QuantType.QUInt8])
@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_projections_merge_and_attention_fuses(per_channel, weight_type):
    pair = compile_quantized(small_encoder(), None, per_channel=per_channel, weight_type=weight_type)
    assert product_types(pair.prefix) == ["int32", "float32", "float32", "int32"]
    assert any(name.startswith("attention") for name in json.loads(Path("model.json").read_text())["kernels"])


def test_a_static_encoder_keeps_its_table_and_weights_in_bytes():
    compile_quantized(small_encoder(), QuantFormat.QDQ, activation_type=QuantType.QUInt8)
    assert not re.search(r"constant %\d+: float32\[\d+, \d+\]", Path("model.graph").read_text())
