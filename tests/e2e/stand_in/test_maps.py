"""Maps as inputs, and ZipMap's outputs: in the stand-in, in a Context and on the command line."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import ingot
from harness import compile_case, ingot_json, refused, save_npz
from harness import ingot as command
from harness.cases import parsed
from harness.stand_in import X, same_error, same_result, session


def ml_case(text):
    case = parsed(f"test {text}")
    case.model.opset_import.add(domain="ai.onnx.ml", version=1)
    return case


ZIPPED = ml_case("""(float[n, 2] x)
    => (seq(map(int64, float)) numbered, seq(map(string, float)) named, float[n, 3] y) {
    numbered = ai.onnx.ml.ZipMap<classlabels_int64s = [5, -3]>(x)
    y = ai.onnx.ml.ArrayFeatureExtractor(x, columns)
    columns = Constant<value_ints = [1, 1, 0]>()
    named = ai.onnx.ml.ZipMap<classlabels_strings = ["é", "a", "é"]>(y) }""")
READ = ml_case("""(map(string, float) words, map(int64, float) numbers)
    => (float[1, 4] a, float[1, 2] b, float[1, k] dense, int64[1, 4] sparse, string[1, 4] spelt) {
    a = ai.onnx.ml.DictVectorizer<string_vocabulary = ["b", "é", "", "b"]>(words)
    b = ai.onnx.ml.DictVectorizer<int64_vocabulary = [9000000000, 1]>(numbers)
    dense = ai.onnx.ml.CastMap(numbers)
    sparse = ai.onnx.ml.CastMap<cast_to = "TO_INT64", map_form = "SPARSE", max_map = 4>(numbers)
    spelt = ai.onnx.ml.CastMap<cast_to = "TO_STRING", map_form = "SPARSE", max_map = 4>(numbers) }""")
FEED = {"words": {"é": 1.5, "unknown": 9.0, "b": -2}, "numbers": {9000000000: 4.0, 3: -2.75, 1: 2.5e10}}


def described(opened):
    return [(port.name, port.type) for port in opened.get_inputs() + opened.get_outputs()]


def as_arrays(lists):
    return {name: np.array(items) for name, items in lists.items()}


def test_a_zip_map_gives_a_list_of_dicts():
    def use(ort):
        opened = session(ZIPPED.model, ort=ort)
        numbered, named, _ = opened.run(None, {"x": X})
        value = opened.run_with_ort_values(["named"], {"x": ort.OrtValue.ortvalue_from_numpy(X)})[0]
        return [
            described(opened),
            [port.shape for port in opened.get_outputs()],
            [list(row.items()) for row in numbered + named],
            opened.run(["named"], {"x": X.tolist()}),
            opened.run(["y", "numbered"], {"x": X[:0]}),
            (value.is_tensor(), value.is_tensor_sequence(), value.data_type()),
        ]

    same_result(use)


def test_a_zip_map_is_its_matrix_with_the_keys_in_the_port():
    pair = compile_case(ZIPPED)
    assert json.loads(Path("model.json").read_text())["version"] == 1
    assert [port.get("keys") for port in pair.inspect()["outputs"]] == [[5, -3], ["é", "a", "é"], None]
    assert 'with the keys "é", "a", "é"' in command("inspect model.json").stdout
    declared = ingot_json("inspect model.onnx")["outputs"][0]
    assert [declared[key] for key in ("dtype", "key_dtype", "value_dtype")] == [
        "sequence",
        "int64",
        "float32",
    ]

    model = ingot.Model("model.json")
    assert [port.keys for port in model.outputs.values()] == [(5, -3), ("é", "a", "é"), ()]
    np.testing.assert_array_equal(ingot.Context(model).run({"x": X})["numbered"], X, strict=True)
    np.testing.assert_array_equal(pair.run({"x": X})["named"], X[:, [1, 1, 0]], strict=True)
    save_npz("expected.npz", {"numbered": X})
    command("verify model.json -i model.in.npz --expected expected.npz")
    command("verify model.onnx -i model.in.npz")


def test_a_zip_map_costs_nothing():
    text = """(float[3, 2] x) => (seq(map(int64, float)) y) {
        s = Softmax(x)  y = ai.onnx.ml.ZipMap<classlabels_int64s = [0, 1]>(s) }"""
    assert len(compile_case(ml_case(text)).usual_steps()) == 1


def test_a_map_is_a_dict():
    def use(ort):
        opened = session(READ.model, ort=ort)
        return described(opened), [port.shape for port in opened.get_inputs()], opened.run(None, FEED)

    same_result(use)
    for wrong, error, message in [
        ({"words": {1: 2.0}}, "InvalidArgument", "expected string keys"),
        ({"words": X}, "InvalidArgument", "expected a dict"),
        ({"words": [{"b": 1.0}]}, "RuntimeError", "expected a dict"),
        ({"numbers": {-1: 1.0}}, "Fail", "a key is negative"),
    ]:
        same_error(
            lambda ort, wrong=wrong: session(READ.model, ort=ort).run(None, FEED | wrong), error, message
        )


def test_maps_that_onnx_runtime_cannot_take_from_python():
    case = ml_case("""(map(int64, string) m, map(string, int64) counts, map(int64, double) wide)
        => (a, b, c, d) {
        d = ai.onnx.ml.DictVectorizer<int64_vocabulary = [0]>(wide)
        a = ai.onnx.ml.DictVectorizer<int64_vocabulary = [7, 8]>(m)
        b = ai.onnx.ml.CastMap(m)
        c = ai.onnx.ml.DictVectorizer<string_vocabulary = ["x"]>(counts) }""")
    compile_case(case)
    context = ingot.Context(ingot.Model("model.json"))
    assert context.model.inputs["m"].declared_type == "map(int64,tensor(string))"

    def run(m, counts):
        *outputs, wide = context.run({"m": m, "counts": counts, "wide": {np.int8(0): 0.1}}).values()
        assert wide.tolist() == [[0.1]]
        return [y.tolist() for y in outputs]

    assert run({8: "2.5", -1: "1e2"}, {"x": 2**62 + 1}) == [[["", "2.5"]], [[100, 2.5]], [[2**62 + 1]]]
    assert run({}, {}) == [[["", ""]], [[]], [[0]]]
    for m, counts, message in [({}, {"x": 1.5}, "int64 values"), ({"8": "1"}, {}, "int64 keys")]:
        with pytest.raises(ingot.InvalidArgumentError, match=message):
            run(m, counts)


def test_a_map_in_a_file_is_two_vectors():
    pair = compile_case(READ)
    # Of equal keys, the last counts.
    arrays = {"words/keys": ["b", "é", "b"], "words/values": [7.0, 1.5, -2]}
    arrays |= {"numbers/keys": [3, 9000000000, 3, 1], "numbers/values": [7, 4, -2.75, 2.5e10]}
    expected = session(READ.model, ort=onnxruntime).run(None, FEED)
    assert [y.tolist() for y in pair.run(as_arrays(arrays)).values()] == [y.tolist() for y in expected]
    assert "map from string to float32" in command("inspect model.json").stdout
    assert pair.inspect()["inputs"] == ingot_json("inspect model.onnx")["inputs"]
    command("run model --fill-mode ones")

    numbers = {name: array for name, array in arrays.items() if name.startswith("numbers")}
    for words, message in [
        ({}, r'"words" \(map from string to float32\) is missing'),
        ({"words": [1.0]}, "named words/keys and words/values"),
        ({"words/keys": ["b"]}, 'expected a map, given "words/keys"'),
        ({"words/keys": ["b"], "words/values": [1.0, 2.0]}, "1 keys, but 2 values"),
        ({"words/keys": [["b"]], "words/values": [1.0]}, 'the keys of input "words"'),
    ]:
        save_npz("inputs.npz", as_arrays(numbers | words))
        refused("run model -i inputs.npz", message)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(float[n, 2] x) => (y) { y = ai.onnx.ml.ZipMap<classlabels_int64s = [1]>(x) }", "1 keys, but the"),
        (
            "(float[2] x) => (z) { y = ai.onnx.ml.ZipMap<classlabels_int64s = [1, 2]>(x)  z = Neg(y) }",
            "sequence",
        ),
        ("(float[2] x) => (y) { y = ai.onnx.ml.CastMap(x) }", "must be a map"),
        ("(map(int64, float) x) => (y) { y = Neg(x) }", "a map is given where a tensor is needed"),
        ("(map(int64, float) x) => (y) { y = Identity(x) }", "a map can only be an input"),
        ("(map(int32, float) x) => (y) { y = ai.onnx.ml.CastMap(x) }", "int64 or strings, not int32"),
        (
            '(map(int64, float) x) => (y) { y = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a"]>(x) }',
            "are strings",
        ),
    ],
)
def test_misused_maps_are_refused(text, message):
    onnx.save(ml_case(text).model, "model.onnx")
    refused("compile model.onnx -o model", message)


def test_a_map_is_no_cache():
    onnx.save(READ.model, "model.onnx")
    refused("compile model.onnx -o model --cache numbers=dense", '"numbers", which is not a plain tensor')
