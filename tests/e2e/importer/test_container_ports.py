"""Sequences and optionals as a model's own inputs and outputs."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import ingot as runtime
from harness import (
    assert_close,
    check,
    compile_case,
    ingot,
    ingot_json,
    normal,
    parsed,
    reference,
    refused,
    save_npz,
)
from harness.cases import Case

EDITS = """g (seq(float[]) s, float[2] x, int64 at) => (seq(float[]) longer, seq(float[]) shorter, int64 n) {
    longer = SequenceInsert(s, x, at)  shorter = SequenceErase(longer)  n = SequenceLength(s) }"""

MAYBE = """g (optional(float[n, 2]) o, float[n, 2] x) => (float[?, 2] y, optional(float[n, 2]) same) {
    same = Identity(o)  has = OptionalHasElement(o)
    y = If(has) <then_branch = t () => (float[?, 2] a) { got = OptionalGetElement(o)  a = Add(got, x) },
                 else_branch = e () => (float[?, 2] b) { b = Neg(x) }> }"""

PICK = "g (seq(float[{}]) s, int64 at) => (float[{}] y) {{ t = SequenceAt(s, at)  y = Neg(t) }}"


def check_all(case, *feeds, flags=""):
    pair = check(case, flags=flags)
    for feed in feeds:
        assert_close(pair.run(case.inputs | feed), reference(Case(case.model, case.inputs | feed)))


def start(case):
    return runtime.Context(runtime.Model(compile_case(case).prefix), threads=1)


def edits():
    return parsed(
        EDITS, s=[normal(3, 2), normal()[...], normal(0, 4), normal(1, 2, 3)], x=normal(2), at=np.array(2)
    )


@pytest.mark.parametrize("flags", ["", "--target opencl"])
def test_a_sequence_holds_any_ranks_or_nothing(flags):
    start = {"at": np.array(0)}
    check_all(edits(), {"s": []} | start, {"s": [normal()[...]] * 2} | start, flags=flags)


@pytest.mark.parametrize("flags", ["", "--target opencl"])
def test_an_optional_is_given_or_not(flags):
    case = parsed(MAYBE, o=normal(3, 2), x=normal(3, 2))
    pair = check(case, flags=flags)
    x = case.inputs["x"]
    for inputs in ({"x": x}, {"x": x, "o": None}):
        assert_close(pair.run(inputs), {"y": -x, "same": None})


def test_lists_and_none_in_python():
    case = edits()
    context = start(case)
    for s in ([normal(2)] * 3, case.inputs["s"], (normal(5, 5), normal(1))):
        inputs = case.inputs | {"s": s}
        assert_close(context.run(inputs), reference(Case(case.model, inputs | {"s": list(s)})))
    assert context.run(case.inputs | {"s": [], "at": np.int64(0)})["shorter"] == []
    assert context.infer_shapes(case.inputs) == {"n": ()}
    for s, message in [
        (normal(3), "expected a list"),
        (None, "expected a list"),
        ([np.int64([1])], 'input "s": expected type float32, given int64'),
        ([normal(2, 3).T], "strides"),
    ]:
        with pytest.raises(runtime.InvalidArgumentError, match=message):
            context.run(case.inputs | {"s": s})
    with pytest.raises(runtime.InvalidArgumentError, match="leave it out of `out`"):
        context.run(case.inputs, out={"longer": normal(3)})

    context, x = start(parsed(MAYBE)), normal(3, 2)
    for o in (None, normal(3, 2), None):
        assert_close(context.run({"x": x, "o": o}), {"y": -x if o is None else o + x, "same": o})
    assert context.run({"x": x})["same"] is None


def test_strings_in_sequences_and_optionals():
    text = """g (optional(seq(string[])) s, optional(string[2]) o)
        => (optional(seq(string[])) t, optional(string[2]) p) { t = Identity(s)  p = Identity(o) }"""
    context = start(parsed(text))
    words = [np.array([["a", ""], ["日本", "a"]], object), np.array([], object), np.array("z", object)]
    for s, o in [(words, None), (None, words[0][1]), ([], None)]:
        assert_close(context.run({"s": s, "o": o}), {"t": s, "p": o})
    assert context.model.inputs["s"].declared_type == "optional(seq(tensor(string)))"


def test_outputs_that_are_always_empty_take_the_declared_type():
    text = """g (float[2] x) => (seq(int32[]) s, optional(int32[3]) o, optional(seq(int32[])) p) {
        s = SequenceEmpty<dtype = 6>()  o = Optional<type = int32[3]>()
        p = Optional<type = seq(int32[])>() }"""
    context = start(parsed(text))
    assert context.run({"x": normal(2)}) == {"s": [], "o": None, "p": None}
    assert {port.dtype for port in context.model.outputs.values()} == {"int32"}


def test_the_rank_of_a_tensor_that_is_taken_out():
    inputs = {"s": [normal(4, 3), normal(5), normal(2, 3)], "at": np.array(2)}
    check(parsed(PICK.format("?, 3", ""), **inputs))
    save_npz("inputs.npz", inputs | {"at": np.array(1)})
    refused("run optimised -i inputs.npz", r"SequenceAt:t.*does not have the shape \[\?, 3\]")

    undeclared = parsed(PICK.format("", ""), **inputs)
    undeclared.save()
    refused("compile model.onnx -o model", "SequenceAt node", "--input-shapes")
    check(undeclared, flags="--input-shapes s:[?,?]")
    undeclared.model.graph.value_info.append(helper.make_tensor_value_info("t", 1, [None, None]))
    check(undeclared)


def test_the_rank_comes_from_a_body_or_from_the_tensors_that_join():
    text = """g (seq(float[]) s, float[1, 3] x) => (seq(float[]) mapped, float[] y) {
        mapped = SequenceMap<body = b (float[h, w] p) => (float[] q) { q = Transpose(p) }>(s)
        longer = SequenceInsert(s, x)  y = ConcatFromSequence<axis = 0>(longer) }"""
    check_all(parsed(text, s=[normal(2, 3), normal(4, 3)], x=normal(1, 3)), {"s": [normal(1, 3)]})


def test_a_round_copies_only_what_it_adds_to_a_sequence():
    text = """g (seq(float[n, 8]) s) => (seq(float[]) t) {
        t = SequenceMap<body = b (float[] p) => (float[] q) { q = Neg(p) }>(s) }"""
    s = [normal(50 + count % 3, 8) for count in range(300)]
    pair = check(parsed(text, s=s))
    calls = ingot_json(f"run {pair.prefix} -i {pair.prefix}.in.npz --profile")["profile"]
    moved = sum(call["gb_per_s"] * call["time_ms"] * 1e6 for call in calls)
    assert moved < 20 * sum(x.nbytes for x in s)


def test_branches_give_sequences_of_other_ranks():
    text = """g (bool c, float[2] a, float[2, 2] b) => (seq(float[]) s) {
        s = If(c) <then_branch = t () => (seq(float[]) p) { p = SequenceConstruct(a, a) },
                   else_branch = e () => (seq(float[]) q) { q = SequenceConstruct(b) }> }"""
    check_all(parsed(text, c=np.array(True), a=normal(2), b=normal(2, 2)), {"c": np.array(False)})


def test_onnx_files_hold_sequences_and_optionals():
    text = """g (seq(float[]) s, optional(float[2]) o, optional(seq(float[])) p)
        => (seq(float[]) s2, optional(float[2]) o2, optional(seq(float[])) p2)
        { s2 = Identity(s)  o2 = Identity(o)  p2 = Identity(p) }"""
    compile_case(parsed(text))

    def save(suffix, s, o, p):
        messages = [
            numpy_helper.from_list(s, f"s{suffix}"),
            numpy_helper.from_optional(o, f"o{suffix}", None if suffix else onnx.OptionalProto.TENSOR),
            numpy_helper.from_optional(p, f"p{suffix}"),
        ]
        for message in messages:
            onnx.save_tensor(message, f"{message.name}.pb")

    verify = "verify model -i s.pb -i o.pb -i p.pb --expected s2.pb --expected o2.pb --expected p2.pb"
    for values in [
        ([], None, []),
        ([normal(2), normal(1, 3)], normal(2), None),
        ([normal(2)], None, [normal(3)]),
    ]:
        save("", *values)
        save("2", *values)
        assert ingot_json(verify)["unchecked"] == []
    save("2", [], normal(2), None)
    differences = ingot(verify, status=3).stdout
    assert "it has 1 tensor, expected 0 tensors" in differences
    assert "it has no value, expected 1 tensor" in differences


def test_the_other_commands_take_them():
    parsed(EDITS.replace("seq(float[]) s,", "seq(float[n]) s,")).save()
    assert ingot_json("verify model.onnx --dim n=3")["match"]
    ingot("compile model.onnx -o model")
    ingot("bench model --dim n=3 --repeat 2 --baseline model")
    assert "sequence of float32" in ingot("inspect model.json").stdout
    for path in ("model.onnx", "model.json"):
        port = {
            "name": "s",
            "dtype": "sequence",
            "shape": ["n"],
            "element_dtype": "float32",
            "sequence": True,
        }
        assert ingot_json(f"inspect {path}")["inputs"][0] == port
    for arrays, message in [
        ({"s": normal(2)}, "name its arrays s/0"),
        ({"s/0": normal(2), "s/2": normal(2)}, 'none is named "s/1"'),
        ({"s": None}, "not optional"),
    ]:
        save_npz("inputs.npz", arrays)
        refused("run model -i inputs.npz --fill-mode zeros", message)


def test_deeper_types_are_refused():
    parsed("g (seq(seq(float[])) s) => (int64 n) { n = SequenceLength(s) }").save()
    refused("compile model.onnx -o model", 'input "s": only tensors, sequences of them')
