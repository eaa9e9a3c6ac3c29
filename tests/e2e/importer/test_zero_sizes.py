"""A 0 in Reshape's list copies the input's size, wherever the 0 comes from."""

import itertools

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from harness import Case, assert_close, compile_case, normal, reference, refused, save_npz

SIZES = """one = Constant <value_ints = [1]> ()  two = Constant <value_ints = [2]> ()
    four = Constant <value_ints = [4]> ()  rest = Constant <value_ints = [-1]> ()
    b = Shape <end = 1> (x)  n = Shape <start = 1, end = 2> (x)  m = Shape(other)"""


def reshaping(nodes):
    """A model of x: [B, N, 4] and other: [M]."""
    text = f"g (float[B, N, 4] x, float[M] other) => (y) {{ {SIZES} {nodes} }}"
    return Case(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {text}'), {})


def to(sizes, source="x", result="y", attributes=""):
    shape = f"{result}_shape"
    return f"{shape} = Concat <axis = 0> ({sizes})  {result} = Reshape {attributes} ({source}, {shape})"


WEIGHTS = f"w = Constant <value = float[4, 4] {{{', '.join(map(str, range(16)))}}}> ()"


@pytest.mark.parametrize(
    "nodes",
    [
        to("n, rest"),
        to("rest, b"),
        to("m, rest"),
        to("b, m, four"),
        f"rows = Mul(b, n)  {to('rows, rest')}",
        f"half = Div(n, two)  {to('half, rest')}",
        f"odd = Mod(m, two)  {to('odd, rest')}",
        f"fewer = Sub(m, one)  {to('fewer, rest')}",
        f"tail = Slice(other, one, four)  k = Shape(tail)  {to('k, rest')}",
        f"at = NonZero(other)  k = Shape <start = 1> (at)  {to('k, rest')}",
        f"{to('n, rest', result='r')}  y = ReduceSum <keepdims = 0> (r, one)",
        f"{to('n, rest', result='r')}  t = Transpose(r)  y = MatMul(r, t)",
        f"{WEIGHTS}  {to('m, rest, four', result='r')}  y = MatMul(r, w)",
        to("n, b, four", attributes="<allowzero = 1>"),
    ],
)
def test_every_size_gives_what_onnx_runtime_does(nodes):
    model = reshaping(nodes)
    pair = compile_case(model)
    runs = 0
    for batch, length, others in itertools.product([0, 2], [0, 1, 2], [0, 1, 2]):
        case = model.fed(x=normal(batch, length, 4), other=normal(others))
        if [batch, length, others].count(0) > 1:
            continue
        try:
            expected = reference(case)
        except Fail:
            continue
        assert_close(pair.run(case.inputs), expected, what=f"at {batch}, {length} and {others}")
        runs += 0 in (batch, length, others)
    assert runs > 0


def test_a_copy_that_no_later_node_can_take_costs_no_fusion_and_is_reported():
    flat, back = to("rows, rest", result="flat"), to("b, n, four", source="p", result="r")
    pair = compile_case(
        reshaping(f"{WEIGHTS} rows = Mul(b, n) {flat} p = MatMul(flat, w) {back} y = Add(r, x)")
    )
    assert pair.inspect()["kernel_calls"] == 1
    save_npz("inputs.npz", {"x": np.zeros((2, 0, 4), np.float32), "other": normal(1)})
    refused("run model.json -i inputs.npz", "a free size is 0")
