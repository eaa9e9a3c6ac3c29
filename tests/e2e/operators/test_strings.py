"""Tensors of strings, and lookup tables."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import (
    check,
    compile_case,
    constant,
    graph,
    ingot,
    load_npz,
    normal,
    op,
    refused,
    save_npz,
    together,
    weights,
)
from harness.cases import with_output_types

ML = "ai.onnx.ml"
WORDS = np.array([["web", "", "iOS"], ["naïve 日本 🙂", "ios", "web"]])


def at_version(case, version):
    next(opset for opset in case.model.opset_import if opset.domain == ML).version = version
    case.model.graph.output[0].ClearField("type")
    return replace(case, model=with_output_types(case.model))


def encoder(x, version=4, **attributes):
    return at_version(op("LabelEncoder", x, domain=ML, **attributes), version)


def test_a_lookup_feeds_an_embedding():
    text = """
        id = ai.onnx.ml.CategoryMapper<cats_strings = ["ios", "web", "naïve 日本 🙂"],
                                       cats_int64s = [1, 2, 3], default_int64 = 0>(key)
        y = Gather(table, id)"""
    check(graph(text, key=WORDS, table=weights(4, 5)), bind=True, free=True)


def test_both_directions_of_the_first_versions():
    names, numbers = ["ios", "web", "é"], np.int64([[2, 0], [-1, 70]])
    check(
        together(
            op(
                "CategoryMapper",
                numbers,
                domain=ML,
                cats_strings=names,
                cats_int64s=[70, 2, 5],
                default_string="?",
            ),
            encoder(WORDS, 1, classes_strings=names, default_int64=9),
            encoder(numbers, 1, classes_strings=names, default_string="?"),
        ),
        bind=True,
    )


def test_label_encoder_between_all_types():
    keys = {
        "keys_strings": (["web", "", "tv"], WORDS),
        "keys_int64s": ([-(2**63), 7, 2**63 - 1], np.int64([7, 0, 2**63 - 1, -(2**63), 8])),
        "keys_floats": ([np.nan, 0.0, 1.5], np.float32([1.5, -0.0, -np.nan, np.inf, 0])),
    }
    values = {
        "values_strings": ["a", "", "web"],
        "values_int64s": [4, -5, 6],
        "values_floats": [0.5, 2.0, -1.0],
    }
    cases = [
        encoder(x, **{key_name: listed, value_name: given})
        for key_name, (listed, x) in keys.items()
        for value_name, given in values.items()
    ]
    check(together(*cases), bind=True)


def test_tables_in_tensors_where_the_last_of_equal_keys_wins():
    def table(keys, values, default):
        arrays = {"keys_tensor": keys, "values_tensor": values, "default_tensor": default}
        return {name: numpy_helper.from_array(array) for name, array in arrays.items()}

    whole = together(
        encoder(np.int32([5, 9000, 6]), **table(np.int32([5, 9000, 5]), np.int16([1, 2, 3]), np.int16([42]))),
        encoder(
            np.array(["b", "a", "c"]),
            **table(np.array(["a", "b", "a"], object), np.float64([1, 2, 3]), np.float64([0])),
        ),
    )
    names = [output.name for output in whole.model.graph.output]
    check(whole, expected=dict(zip(names, [np.int16([3, 2, 42]), np.float64([2, 3, 0])], strict=True)))


def test_the_first_of_equal_keys_wins_before_version_4():
    check(encoder(np.int64([5, 9, 6]), 2, keys_int64s=[5, 9, 5], values_strings=["a", "b", "c"]))


@pytest.mark.parametrize("kind", ["int64s", "strings"])
def test_a_million_keys(kind):
    numbers = np.arange(2_000_000) * 7_919_000_003 % (1 << 50)
    everything = numbers if kind == "int64s" else numbers[::2].astype(str).repeat(2)
    keys, asked = (
        everything[::2],
        np.concatenate([everything[::2], numbers[1:2000:2].astype(everything.dtype)]),
    )
    case = encoder(asked, **{f"keys_{kind}": keys.tolist()}, values_int64s=range(len(keys)))
    expected = np.concatenate([np.arange(len(keys)), np.full(1000, -1)])
    np.testing.assert_array_equal(compile_case(case).run(case.inputs)["y0"], expected)


def test_strings_move_and_compare():
    text = """
        listed = Constant<value_strings = ["tv", "web", "other"]>()
        single = Constant<value_string = "web">()
        is_web = Equal(a, single)  same = Equal(a, b)
        chosen = Where(is_web, listed, a)
        turned = Transpose(chosen)  flat = Reshape(turned, all)  joined = Concat<axis = 0>(flat, b, weight)
        picked = Gather(joined, positions)  shape = Shape(a)  copy = Identity(b)"""
    b = np.array(["only in b", "ios", "iOS"])
    values = {
        "a": WORDS,
        "b": b,
        "weight": constant(["w", ""], object),
        "all": [-1],
        "positions": np.int64([9, 0, 1, 6, -1]),
    }
    check(graph(text, values), bind=True, free=True)


def test_strings_go_through_control_flow_and_sequences():
    text = """
        pieces = SplitToSequence<keepdims = 0>(x)
        last, seen = Loop(n, "", start) <body = b (int64 i, bool c, u) => (d, next, row) {
            d = Identity(c)  row = SequenceAt(pieces, i)  next = Concat<axis = 0>(row, u) }>"""
    expected = {"last": np.concatenate([WORDS[1], WORDS[0], ["first"]]), "seen": WORDS}
    check(graph(text, x=WORDS, n=np.int64(2), start=np.array(["first"])), expected=expected)


@pytest.fixture
def _echo():
    compile_case(op("Identity", WORDS).freed())


@pytest.mark.usefixtures("_echo")
@pytest.mark.parametrize(
    "array",
    [np.asfortranarray(WORDS), WORDS.astype(">U12"), np.char.encode(WORDS), WORDS[:0], np.full((2, 2), "")],
)
def test_string_files(array):
    np.save("x.npy", array)
    ingot("run model -i x.npy -o y.npz")
    y = load_npz("y.npz")["y0"]
    assert y.shape == array.shape
    assert y.tolist() == (np.char.decode(array) if array.dtype.kind == "S" else array).tolist()


@pytest.mark.usefixtures("_echo")
def test_strings_in_the_other_commands():
    onnx.save_tensor(numpy_helper.from_array(WORDS.astype(object)), "x.pb")
    assert '"naïve 日本 🙂"' in ingot("run model -i x.pb --print-top 2").stdout
    assert "string" in ingot("inspect model.json").stdout
    save_npz("right.npz", {"y0": WORDS})
    save_npz("wrong.npz", {"y0": WORDS[::-1]})
    ingot("verify model.json -i x.pb --expected right.npz")
    assert "6 strings differ" in ingot("verify model.json -i x.pb --expected wrong.npz", status=3).stdout


@pytest.mark.usefixtures("_echo")
@pytest.mark.parametrize(
    ("array", "message"),
    [
        (normal(2, 3), "expected type string"),
        (WORDS.astype(object), "astype"),
        (np.array([[b"\xff"]]), "not UTF-8"),
    ],
)
def test_bad_string_files(array, message):
    np.save("x.npy", array)
    refused("run model -i x.npy -o y.npz", message)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("Neg", WORDS), "not supported on strings"),
        (op("Equal", WORDS, np.int64(0)), "must also hold strings"),
        (op("Gather", normal(2), WORDS), "must also hold strings|cannot hold strings"),
        (
            op("ConstantOfShape", [2], value=helper.make_tensor("v", onnx.TensorProto.STRING, [1], [b"a"])),
            "strings",
        ),
        (
            encoder(np.int64([1]), keys_strings=["a"], values_int64s=[1]),
            "input is int64, but the keys are string",
        ),
        (encoder(WORDS, keys_strings=["a", "b"], values_int64s=[1]), "2 keys, but 1 values"),
    ],
)
def test_refusals(case, message):
    case.save()
    refused("compile model.onnx -o model", message)
