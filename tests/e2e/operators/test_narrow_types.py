"""Floats of 8 bits and fewer, and integers narrower than a byte. ONNX Runtime lacks most of these."""

import ml_dtypes as ml
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import check, constant, graph, integers, normal, op, refused, uniform
from harness.narrow import FLOAT8S, FLOATS, INTEGERS, NARROW, as_written, every_value, onnx_type
from harness.sweeps import evaluated, side_by_side

OPSET = 28
E4M3, E8M0 = ml.float8_e4m3fn, ml.float8_e8m0fnu

pytestmark = pytest.mark.filterwarnings("ignore:.*encountered in:RuntimeWarning")


def node(op_type, *operands, **attributes):
    return op(op_type, *operands, opset=OPSET, **attributes)


def cast(x, dtype, **attributes):
    return node("Cast", x, to=onnx_type(dtype), **attributes)


def some(dtype, *shape):
    values = every_value(dtype)
    finite = values[np.isfinite(values.astype(np.float32))]
    return finite[integers(*shape, low=0, high=finite.size)]


def check_exactly(pairs, **options):
    """Cases with their outputs, in one model. Zeros must have the right signs too."""
    whole = side_by_side(case for case, *_ in pairs)
    answers = [as_written(np.asarray(y)) for _, *outputs in pairs for y in outputs]
    expected = dict(zip((output.name for output in whole.model.graph.output), answers, strict=True))
    actual = check(whole, expected=expected, tolerance=0, **options).run(whole.inputs)
    for name, y in expected.items():
        assert np.array_equal(np.signbit(actual[name][y == 0]), np.signbit(y[y == 0])), name


def check_as_evaluated(cases, **options):
    check_exactly([(case, *evaluated(case).values()) for case in cases], **options)


@pytest.fixture(params=["cpu", "opencl"])
def _each_target(request):
    if request.param == "opencl":
        request.getfixturevalue("opencl")
        request.getfixturevalue("hurried_pocl")


@pytest.mark.usefixtures("_each_target")
def test_every_code_is_read():
    tables = [every_value(dtype) for dtype in NARROW]
    check_exactly([(cast(x, np.float32), x.astype(np.float32)) for x in tables], bind=True)


def around_ties(dtype, wide):
    """Each value, each tie and its two neighbours in `wide`, and what lies out of range."""
    values = every_value(dtype).astype(wide)
    values = np.unique(values[np.isfinite(values) & (values >= 0)])
    steps = np.append(values, 2 * values[-1] - values[-2])
    ties = (steps[:-1] + steps[1:]) / 2
    x = np.hstack([steps, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), [1e-40, 1e38, np.inf]])
    return np.hstack([x, -x]).astype(wide)


def nearest(x, dtype, saturate):
    """ml_dtypes rounds a float64 twice, unless the first rounding is to odd."""
    single = x.astype(np.float32)
    other = np.nextafter(single, np.float32(np.inf * np.sign(x - single)))
    single = np.where((single != x) & (single.view(np.uint32) % 2 == 0), other, single)
    largest = float(ml.finfo(dtype).max)
    return (np.clip(single, -largest, largest) if saturate else single).astype(np.float32).astype(dtype)


@pytest.mark.usefixtures("_each_target")
@pytest.mark.parametrize("wide", [np.float32, np.float64])
def test_floats_round_once_to_nearest_even(wide):
    pairs = []
    for dtype in FLOATS:
        x = np.append(around_ties(dtype, wide), wide(np.nan))
        for saturate in [1, 0]:
            y = nearest(x, dtype, saturate)
            if dtype not in FLOAT8S:
                y[-1] = ml.finfo(dtype).max
            pairs.append((cast(x, dtype, saturate=saturate), y))
    check_exactly(pairs, bind=True)


@pytest.mark.usefixtures("_each_target")
def test_exponents_round_as_asked():
    pairs = []
    for wide in [np.float32, np.float64]:
        powers = (2.0 ** np.array([-127, -126, -1, 0, 1, 126])).astype(wide)
        inside = np.hstack(
            [powers, powers * 1.5, np.nextafter(powers * 1.5, 0), np.nextafter(powers, np.inf)]
        )
        outside = wide([0, 2.0**-128, -1, 1.25 * 2.0**127, np.inf, np.nan])
        for mode in ["up", "down", "nearest"]:
            rounded = numpy_helper.to_float8e8m0(inside, round_mode=mode).astype(np.float32)
            for saturate, ends in [
                (1, 2.0 ** np.array([-127, -127, -127, 127, 127, np.nan])),
                (0, [np.nan] * 6),
            ]:
                case = cast(np.append(inside, outside), E8M0, saturate=saturate, round_mode=mode)
                pairs.append((case, np.append(rounded, np.float32(ends))))
    check_exactly([*pairs, (cast(np.int32([2**30, 2**30 + 1]), E8M0), np.float32([2**30, 2**31]))], bind=True)


@pytest.mark.usefixtures("_each_target")
def test_floats_round_to_integers_and_integers_wrap():
    reals, whole = (
        np.append(np.arange(-20, 20, 0.25), [np.nan, 1e20]).astype(np.float32),
        np.arange(-300, 300, 7),
    )
    pairs = []
    for dtype in INTEGERS:
        rounded = np.where(np.isin(np.rint(reals), as_written(every_value(dtype))), np.rint(reals), 0)
        pairs += [(cast(reals, dtype), rounded.astype(dtype)), (cast(whole, dtype), whole.astype(dtype))]
    check_exactly(pairs, bind=True)


def test_casts_among_all_kinds():
    e5m2, nibbles = every_value(ml.float8_e5m2), every_value(ml.int4)
    pairs = [
        (cast(e5m2, E4M3), nearest(e5m2.astype(np.float32), E4M3, True)),
        (cast(e5m2, np.float16), e5m2.astype(np.float16)),
        (cast(e5m2, bool), e5m2.astype(np.float32) != 0),
        (cast(nibbles, ml.uint2), (nibbles.astype(np.int8) & 3).astype(ml.uint2)),
        (cast(nibbles, np.uint16), nibbles.astype(np.int8).astype(np.uint16)),
        (cast(nibbles, ml.float4_e2m1fn), nibbles.astype(np.float32).astype(ml.float4_e2m1fn)),
        (cast(np.array([True, False]), E4M3), np.float32([1, 0])),
        (node("CastLike", np.int64([17, 19, -(2**62)]), some(E4M3, 1)), np.float32([16, 20, -448])),
    ]
    views = [(E4M3, np.int8), (E4M3, E8M0), (ml.int4, ml.float4_e2m1fn), (ml.uint2, ml.int2)]
    pairs += [(node("BitCast", every_value(a), to=onnx_type(b)), every_value(a).view(b)) for a, b in views]
    check_exactly(pairs, bind=True)


def test_every_way_to_store_a_constant():
    pairs = []
    for dtype in NARROW:
        x = some(dtype, 3, 7)
        listed = helper.make_tensor("v", onnx_type(dtype), x.shape, x)
        assert listed.int32_data
        pairs += [
            (node("Identity", constant(x)), x),
            (node("Constant", value=listed), x),
            (node("ConstantOfShape", [2], value=numpy_helper.from_array(x[0, :1])), x[0, [0, 0]]),
        ]
    check_exactly(pairs)


@pytest.mark.parametrize("dtype", [E4M3, ml.int4])
def test_elements_move_unchanged(dtype):
    x, row = some(dtype, 2, 3, 4), some(dtype, 2, 1, 4)
    steps = """
        both = SequenceConstruct(x, x)  last = SequenceAt(both, position)
        y = If(flag) <then_branch = a () => (t) { t = Transpose <perm = [0, 2, 1]> (last) },
                      else_branch = b () => (e) { e = Identity(last) }>
        z, rows = Loop(position, , x) <body = g (int64 i, bool go, h) => (bool on, next, seen) {
            on = Identity(go)  next = Concat <axis = 0> (h, x)  seen = Identity(x)
        }>"""
    flow = graph(steps, x=x, position=np.array(1), flag=np.array(True), opset=OPSET)
    check_exactly(
        [
            (node("Reshape", x, [6, 4]), x.reshape(6, 4)),
            (node("Gather", x, np.array([1, 1])), x[[1, 1]]),
            (node("Pad", x, [0, 1, 0, 0, 0, 0]), np.hstack([np.zeros_like(row), x])),
            (node("TensorScatter", x, row), np.hstack([row, x[:, 1:]])),
            (node("Shape", x), x.shape),
            (flow, x.transpose(0, 2, 1), np.vstack([x, x]), x[None]),
        ]
    )


def test_other_operators_that_take_float8():
    tests = {"IsNaN": np.isnan, "IsInf": np.isinf}
    pairs = [(node(name, x), test(x)) for name, test in tests.items() for x in map(every_value, FLOAT8S)]
    x, a, b = every_value(ml.float8_e5m2), integers(3, 5).astype(E4M3), integers(5, 4).astype(E4M3)
    zero, steps = constant(0, E4M3), a.astype(np.float32) @ b.astype(np.float32) / 4
    check_exactly(
        [
            *pairs,
            (node("Dropout", x, outputs=2), x, np.ones(256, bool)),
            (node("QLinearMatMul", a, 0.5, zero, b, 2.0, zero, 4.0, zero), steps.astype(E4M3)),
            (
                node("QLinearMatMul", a, 0.5, zero, b, 2.0, zero, 4.0, np.int8(3)),
                np.rint(steps).astype(np.int8) + 3,
            ),
        ]
    )


GRANULARITIES = [((), {}), ((6,), {"axis": 0}), ((6, 3), {"block_size": 4})]


@pytest.mark.parametrize(("shape", "attributes"), GRANULARITIES)
def test_quantization(shape, attributes):
    x, cases = normal(6, 10) * 8, []
    for dtype in FLOATS + INTEGERS:
        scale, zero = uniform(*shape), np.zeros(shape, dtype) if dtype in FLOATS else some(dtype, *shape)
        cases.append(node("QuantizeLinear", x, scale, zero, **attributes))
        cases.append(node("DequantizeLinear", some(dtype, 6, 10), scale, zero, **attributes))
    check_as_evaluated(cases, bind=True)


def test_options_of_quantization():
    x, codes, powers = normal(6, 8) * 300, some(ml.float4_e2m1fn, 6, 8), uniform(6, 2, high=64).astype(E8M0)
    spread, two = np.repeat(powers.astype(np.float32), 4, 1), np.array(2, E4M3)
    halved = (x.astype(np.float16) / np.float16(0.7)).astype(np.float32)
    check_exactly(
        [
            (node("QuantizeLinear", x, 0.5, output_dtype=onnx_type(E4M3), saturate=0), (2 * x).astype(E4M3)),
            (
                node("QuantizeLinear", x, 0.7, output_dtype=onnx_type(E4M3), precision=onnx_type(np.float16)),
                nearest(halved, E4M3, True),
            ),
            (node("QuantizeLinear", x, 64.0, two), (x / 64 + 2).astype(E4M3)),
            (
                node("DequantizeLinear", every_value(E4M3), 0.5, two),
                (every_value(E4M3).astype(np.float32) - 2) / 2,
            ),
            (
                node("QuantizeLinear", x, powers, block_size=4, output_dtype=onnx_type(E4M3)),
                nearest(x / spread, E4M3, True),
            ),
            (
                node("DequantizeLinear", codes, powers, block_size=4, output_dtype=onnx_type(np.float16)),
                (codes.astype(np.float32) * spread).astype(np.float16),
            ),
        ]
    )


def test_gather_from_a_table_of_floats():
    table, rows = constant(some(E4M3, 40, 64)), np.array([[4, 0, -1]])
    layouts = [((40, 4), 16), ((40, 1), 0), ((1, 1), 0), ((1, 2), 32)]
    cases = [
        op(
            "GatherBlockQuantized",
            table,
            rows,
            constant(uniform(*shape)),
            block_size=size,
            domain="com.microsoft",
        )
        for shape, size in layouts
    ]
    check(side_by_side(cases), tolerance=0)


def truncated(case):
    case.model.graph.initializer[0].raw_data = b"\0"
    return case


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (node("Add", some(E4M3, 2), some(E4M3, 2)), "not supported on float8_e4m3fn"),
        (node("Equal", some(E4M3, 2), some(E4M3, 2)), "not supported on float8_e4m3fn"),
        (
            node("ScatterND", some(ml.int4, 2), [[0]], some(ml.int4, 1), reduction="add"),
            "not supported on int4",
        ),
        (node("Concat", some(E4M3, 2), np.uint8([1]), axis=0), "input 1 must also hold float8_e4m3fn"),
        (node("Concat", some(ml.int4, 2), some(ml.uint4, 2), axis=0), "input 1 must also hold int4"),
        (node("BitCast", some(ml.int4, 2), to=onnx_type(np.uint8)), "int4 and uint8 differ in width"),
        (node("DequantizeLinear", some(ml.int4, 2), 0.5, np.int8(0)), "must be int4, not int8"),
        (node("QuantizeLinear", normal(2), 0.5, output_dtype=onnx_type(E8M0)), "not float8_e8m0fnu"),
        (node("EyeLike", normal(2, 2), dtype=onnx_type(E4M3)), "float8_e4m3fn is not supported here"),
        (truncated(node("Identity", constant(some(ml.int4, 5)))), "int4.*needs 3 bytes, but it has 1"),
    ],
)
def test_refusals(case, message):
    onnx.save(case.model, "model.onnx")
    refused("compile model.onnx -o model", message)
