"""What `run` takes and returns."""

from collections import UserDict

import ml_dtypes
import numpy as np
import pytest

from harness.stand_in import X, assert_same, identity, same_error, same_result, session

V = X[1]


def echo(value_type, value):
    return lambda ort: session(identity(value_type), ort=ort).run(None, {"x": value})[0]


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    ("value_type", "value"),
    [
        ("float[a, b]", X.T),
        ("float[a, b]", X[::-2]),
        ("float[a, b]", np.broadcast_to(V, (4, 2))),
        ("float[a, b]", unaligned(X)),
        ("float[a, b]", np.ma.array(X)),
        ("float[a, b]", X[:0]),
        ("float[a, b]", [[1, 2.5], [True, 4]]),
        ("float[a, b]", [np.ones(2), np.zeros(2)]),
        ("float", unaligned(np.array(1, np.float32))),
        ("int64[n]", []),
        ("int64[n]", [1.7, 2**40]),
        ("int64[n]", np.ones(2, np.longlong)),
        ("bool[n]", [2, 0]),
        ("string[n]", ["a", "é"]),
        ("string[n]", [b"a", 1, None]),
        ("string[n]", np.array(["a", "bcé"])[::-1]),
        ("string[n]", np.array([b"ab", b"c"], "S4")),
        ("seq(float[])", [X.T, V]),
        ("seq(float[])", []),
        ("seq(string[])", [np.array(["a"])]),
        ("optional(float[2])", None),
        ("optional(float[2])", [1, 2]),
    ],
)
def test_a_value_is_converted_alike(value_type, value):
    same_result(echo(value_type, value))


@pytest.mark.parametrize(
    ("value_type", "value", "expected"),
    [
        ("float", np.float32(2), np.array(2, np.float32)),
        ("float", 2, np.array(2, np.float32)),
        ("float[a, b]", X.astype(">f4"), X),
        ("bfloat16[n]", V.astype(ml_dtypes.bfloat16), V.astype(ml_dtypes.bfloat16)),
    ],
)
def test_a_value_that_onnx_runtime_refuses_or_misreads_has_its_plain_meaning(value_type, value, expected):
    assert_same(session(identity(value_type)).run(None, {"x": value}), [expected])


@pytest.mark.parametrize(
    ("value_type", "value", "error", "message"),
    [
        ("float[n, 2]", X.astype(np.float64), "InvalidArgument", r"tensor\(float\), given float64"),
        ("float[n, 2]", X.astype(object), "InvalidArgument", "given string"),
        ("float[n, 2]", V, "InvalidArgument", "invalid rank"),
        (
            "float[n, 2]",
            X.T,
            "InvalidArgument",
            r"invalid dimensions: expected shape \['n', 2\], given \[2, 3\]",
        ),
        ("float[n, 2]", {1: 2}, "InvalidArgument", "given dict"),
        ("float[n, 2]", X.astype(np.complex64), "RuntimeError", "complex64"),
        ("float[n, 2]", [[1, 2], [3]], "RuntimeError", "cannot make"),
        ("float[n, 2]", [["a", "b"]], "RuntimeError", "cannot make"),
        ("float[n, 2]", ((1, 2),), "RuntimeError", "given tuple"),
        ("float[n, 2]", None, "Fail", "not optional"),
        ("int64[n]", [2**70], "RuntimeError", "cannot make"),
        ("string[n]", V, "InvalidArgument", "given float32"),
        ("seq(float[])", X, "InvalidArgument", "given one array"),
        ("seq(float[])", [[1.0]], "RuntimeError", "list of arrays"),
        ("seq(float[])", [np.ones(1)], "RuntimeError", "given float64"),
    ],
)
def test_a_value_is_refused_alike(value_type, value, error, message):
    same_error(echo(value_type, value), error, f'input "x".*{message}')


@pytest.mark.parametrize("names", [None, [], ["z"], ["z", "y"], ["y", "z", "y"], ("z", "y"), {"z": 0}.keys()])
@pytest.mark.parametrize(
    "feed", [{"x": X}, UserDict(x=X), {"x": X, "w": V}, {"x": X, "w": None, "other": None}], ids=range(4)
)
def test_outputs_come_in_the_order_asked_for(names, feed):
    same_result(lambda ort: session(ort=ort).run(names, feed))


def test_the_names_of_outputs_are_read_once():
    same_result(lambda ort: session(ort=ort).run((name for name in "zy"), {"x": X.tolist()}))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((None, {}), "ValueError", "missing.*'x'"),
        ((None, {"x": X, "v": X}), "InvalidArgument", 'input name "v"'),
        ((["v"], {"x": X}), "InvalidArgument", 'output name "v"'),
        (("y", {"x": X}), "TypeError", "list"),
        (([1], {"x": X}), "TypeError", "name"),
        ((None, {"x": X}, 1), "TypeError", "RunOptions"),
        ((None, [X]), "AttributeError", "keys"),
    ],
)
def test_a_call_is_refused_alike(arguments, error, message):
    same_error(lambda ort: session(ort=ort).run(*arguments), error, message)


@pytest.mark.parametrize(("node", "error"), [("Gather(x, i)", "InvalidArgument"), ("Reshape(x, i)", "Fail")])
def test_a_failed_run_is_caught_by_the_same_handler(node, error):
    text = f"(float[n] x, int64[1] i) => (float[m] y) {{ y = {node} }}"
    same_error(lambda ort: session(text, ort=ort).run(None, {"x": V, "i": np.array([5])}), error, "node")


def test_outputs_are_fresh():
    opened = session(identity("float[a, b]"))
    x = X.copy()
    [first] = opened.run(None, {"x": x})
    x += 1
    [second] = opened.run(None, {"x": x})
    second += 1
    assert_same([first, x, second], [X, X + 1, X + 2])


def test_float8_is_returned_as_bytes():
    text = "(float[n] x) => (float8e4m3fn[n] y) { y = Cast<to=17>(x) }"
    same_result(lambda ort: session(text, ort=ort).run(None, {"x": V}))
