"""Models compiled for OpenCL and run on the first device: PoCL, where there is no GPU.

PoCL takes a second to build each program, so most tests put many cases in one model.
To run any other test this way: INGOT_TARGET=opencl pytest tests/e2e/operators/test_reductions.py
"""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest

from harness import (
    assert_close,
    compile_case,
    constant,
    graph,
    integers,
    normal,
    op,
    reference,
    refused,
    save_npz,
    weights,
)
from harness.sweeps import side_by_side
from optimizer.test_blocks import TOLERANCE, bert, resnet, tokens

pytestmark = pytest.mark.usefixtures("opencl")

INTEGERS = [np.int8, np.int16, np.int32, np.int64, np.uint8, np.uint16, np.uint32, np.uint64]


def check_feeds(case, *feeds, tolerance=TOLERANCE):
    """One pair must match ONNX Runtime on the case's inputs, and with each of these replacements."""
    pair = compile_case(case)
    for feed in [{}, *feeds]:
        fed = case.fed(**feed)
        assert_close(pair.run(fed.inputs), reference(fed), tolerance)
    return pair


def check_equals_cpu(cases):
    whole = side_by_side(cases)
    on_cpu = compile_case(whole, "--target llvm", "cpu").run(whole.inputs)
    assert_close(compile_case(whole).run(whole.inputs), on_cpu, tolerance=0)


def devices_of_calls(pair):
    def calls_in(value):
        if isinstance(value, dict) and "tasks" in value:
            yield value
        elif isinstance(value, dict | list):
            for part in value.values() if isinstance(value, dict) else value:
                yield from calls_in(part)

    return {call["device"] for call in calls_in(json.loads(Path(f"{pair.prefix}.json").read_text()))}


def edges_of(dtype):
    limits = np.iinfo(dtype)
    numbers = [0, 1, 2, 7, limits.bits - 1, limits.bits, limits.max, limits.max // 3, limits.min]
    return np.array(numbers + ([-1, -2, -7] if limits.min else [limits.max - 1]), dtype)


def test_integers_at_their_limits_behave_as_on_a_cpu():
    """Where C leaves the result undefined, or OpenCL defines another."""
    cases = []
    for dtype in [np.int8, np.int32, np.int64, np.uint16, np.uint64]:
        a, b = np.meshgrid(edges_of(dtype), edges_of(dtype))
        nodes = """
            sum = Add(a, b)  difference = Sub(a, b)  product = Mul(a, b)  most = Max(a, b)  less = Less(a, b)
            quotient = Div(a, d)  rest = Mod(a, d)  signed_rest = Mod<fmod = 1>(a, d)  size = Abs(a)
            left = BitShift<direction = "LEFT">(a, b)  right = BitShift<direction = "RIGHT">(a, b)
            flipped = BitwiseNot(a)  seventh = Div(a, seven)"""
        divisors = np.where(b == 0, dtype(3), b)
        cases.append(graph(nodes, a=a, b=b, d=divisors, seven=constant(7, dtype), opset=28))
    check_equals_cpu(cases)


def test_conversions_and_special_floats_behave_as_on_a_cpu():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    finite = np.sort(halves[np.isfinite(halves)]).astype(np.float32)
    ties = np.concatenate([(finite[1:] + finite[:-1]) / 2, np.float32([65520, np.inf, np.nan])])
    a, b = np.meshgrid(*[np.float32([np.nan, np.inf, -np.inf, 0, 0.5, -1.5, 2.5, 1e-30])] * 2)
    types = [np.bool_, np.int8, np.uint32, np.uint64, np.float16, np.float64]
    values = np.abs(40 * normal(19)).clip(0, 127) * (np.arange(19) % 3 > 0)
    check_equals_cpu(
        [
            op("CastLike", halves, constant(0, np.float32)),
            op("CastLike", ties, constant(0, np.float16)),
            graph("narrow = Cast<to = 16>(x)  y = Add(narrow, narrow)", x=ties),
            graph("low = Min(a, b)  high = Max(a, b)  even = Round(a)  same = Equal(a, b)", a=a, b=b),
            *(op("CastLike", edges_of(dtype), constant(0, np.float32)) for dtype in INTEGERS),
            *(op("CastLike", values.astype(x), constant(0, y)) for x, y in itertools.permutations(types, 2)),
        ]
    )


def test_no_text_of_the_model_reaches_the_source():
    hostile = '*/ __kernel "; #error'
    case = op("Gather", normal(5, 7), integers(3, low=0, high=5))
    node = case.model.graph.node[0]
    node.name = node.input[0] = case.model.graph.input[0].name = hostile
    case.model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = hostile
    compile_case(case, "--dump-code cl")
    assert "#error" not in Path("model.cl").read_text()


def test_float64_is_asked_for_only_where_it_is_used():
    for dtype in [np.float32, np.float64]:
        compile_case(op("Softmax", normal(3, 5, dtype=dtype)), "--dump-code cl")
        assert ("cl_khr_fp64" in Path("model.cl").read_text()) == (dtype == np.float64)


def test_a_convolutional_network():
    assert devices_of_calls(check_feeds(resnet())) == {"gpu"}


def test_one_pair_takes_any_text():
    assert devices_of_calls(check_feeds(bert().freed(), tokens(1, 1), tokens(2, 67))) == {"gpu"}


def test_control_flow():
    text = """
        last, rows = Loop(n, "", x) <body = b (int64 i, bool c, u) => (d, next, row) {
            m = MatMul(u, w)  row = ReduceSum<keepdims = 0>(m)  is_positive = Greater(row, zero)
            next = If(is_positive) <then_branch = t () => (a) { a = Tanh(m) },
                                    else_branch = e () => (z) { z = Concat<axis = 0>(x, m) }>
            d = Less(i, stop) }>
        states = LSTM<hidden_size = 5>(steps, input_weights, state_weights)"""
    lstm = {"steps": normal(6, 2, 3), "input_weights": weights(1, 20, 3), "state_weights": weights(1, 20, 5)}
    case = graph(text, lstm, n=np.int64(5), x=normal(4, 3), w=weights(3, 3), zero=0.0, stop=np.int64(9))
    check_feeds(case.freed([4]), {"n": np.int64(1)}, {"x": normal(7, 3)})


def test_a_call_on_the_cpu_writes_the_result_of_a_second_branch():
    text = """
        z = If(c) <then_branch = t () => (a) { a = Neg(x) },
                   else_branch = e () => (b) { b = ScatterND(x, at, row) }>
        y = Abs(z)"""
    case = graph(text, c=np.bool_(False), x=normal(700, 4), at=np.int64([[1]]), row=normal(1, 4))
    check_feeds(case.freed([700]))


def test_calls_on_the_cpu_lie_between_those_on_the_device():
    text = """
        scores = Sigmoid(x)  best, positions = TopK(scores, k)
        picked = GatherElements<axis = 1>(x, positions)
        is_high = Greater(scores, half)  where = NonZero(is_high)  pairs = Transpose(where)
        high = GatherND(x, pairs)  total = ReduceSum(high)  y = Mul(picked, best)"""
    case = graph(text, x=normal(5, 37), k=[4], half=0.5, outputs=["y", "high", "total"])
    assert devices_of_calls(check_feeds(case, {"x": -np.abs(normal(5, 37))})) == {"cpu", "gpu"}


def test_an_error_on_the_device_names_its_node():
    text = "[pick] y = Gather(x, i)  [share] z = Div(a, b)"
    case = graph(text, x=normal(5, 7), i=np.int64([0, 4]), a=integers(300), b=integers(300, low=1))
    check_feeds(case)
    for feed, *patterns in [
        ({"i": np.int64([0, 2**40])}, '"pick"', "out of range"),
        ({"b": np.arange(300) - 299}, '"share"', "divided by zero"),
    ]:
        save_npz("inputs.npz", case.fed(**feed).inputs)
        refused("run model -i inputs.npz", *patterns)


def test_empty_tensors():
    case = graph(
        "s = Add(x, x)  y = MatMul(s, w)  z = ReduceSum(s, zero)", x=normal(3, 5), w=weights(5, 7), zero=[0]
    )
    check_feeds(case.freed([3]), {"x": normal(0, 5)})
