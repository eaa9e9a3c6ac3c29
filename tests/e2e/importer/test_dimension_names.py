"""The name of a dimension is a hint: only operators constrain sizes."""

import json
from pathlib import Path

import numpy as np
import pytest

from harness import (
    assert_close,
    check_each,
    compile_case,
    graph,
    ingot_json,
    normal,
    reference,
    refused,
    save_npz,
    weights,
)

ATTENTION = """
    kt = Transpose<perm = [0, 2, 1]>(k)  s = MatMul(q, kt)  m = Add(s, mask)  p = Softmax(m)
    a = MatMul(p, k)  y = MatMul(a, w)"""


def named(case, **names):
    """Gives the first axes of these inputs the names in a string."""
    for value in case.model.graph.input:
        for dim, name in zip(
            value.type.tensor_type.shape.dim, names.get(value.name, "").split(), strict=False
        ):
            if name != "_":
                dim.dim_param = name
    for value in case.model.graph.output:
        value.type.tensor_type.ClearField("shape")
    return case


def attention(batch="batch", length="seq"):
    case = graph(ATTENTION, q=normal(2, 5, 16), k=normal(2, 5, 16), mask=normal(2, 1, 5), w=weights(16, 512))
    return named(case, q=f"{batch} {length}", k=f"{batch} {length}", mask=f"{batch} _ {length}")


def calls_made(pair, inputs):
    save_npz("profiled.npz", inputs)
    report = ingot_json(f"bench {pair.prefix}.json -i profiled.npz --profile --repeat 1")
    # Only a mask that may be long gets a summary.
    return sorted(call["nodes"] for call in report["profile"] if not call["kernel"].startswith("visibility"))


@pytest.mark.parametrize("names", [("batch", "seq"), ("dynamic", "dynamic")])
@pytest.mark.parametrize(
    "flags", ["", "--checked", "--target opencl", "--target 'llvm -mcpu=x86-64,x86-64-v3'"]
)
def test_like_named_axes_may_differ(names, flags):
    case = attention(*names)
    pair = compile_case(case, flags)
    for feed in [{}, {"q": normal(2, 1, 16)}, {"mask": normal(1, 1, 1)}, {"k": normal(1, 5, 16)}]:
        assert_close(pair.run(case.fed(**feed).inputs), reference(case.fed(**feed)))


def test_one_input_may_repeat_a_name():
    case = graph("y = Conv(x, w)", x=normal(2, 3, 7, 9), w=weights(4, 3, 3, 3))
    check_each(named(case, x="dynamic _ dynamic dynamic"), {"x": normal(1, 3, 5, 5)})
    assert "general-version" not in json.dumps(
        ingot_json("compile optimised.onnx -o again --print-pass-times")
    )


def test_an_empty_cache_may_share_the_name_of_what_replaces_it():
    text = """
        k = If(cached) <then_branch = t () => (a) { a = Identity(past) },
                        else_branch = e () => (b) { b = MatMul(encoded, w) }>
        s = Mul(k, q)  y = ReduceSum(s, one)"""
    values = {
        "encoded": normal(2, 7, 4),
        "past": normal(2, 0, 4),
        "q": normal(2, 1, 4),
        "cached": np.bool_(False),
    }
    case = named(
        graph(text, values, w=weights(4, 4), one=[1], outputs=["y", "k"]), encoded="b n", past="b n", q="b"
    )
    check_each(case, {"past": normal(2, 7, 4), "cached": np.bool_(True)}, {"q": normal(1, 1, 4)})


def test_sizes_that_agree_run_the_kernels_that_equal_sizes_would():
    case = attention()
    fixed = compile_case(case, "--dim batch=2 --dim seq=5", "fixed")
    assert calls_made(compile_case(case), case.inputs) == calls_made(fixed, case.inputs)


def test_both_versions_share_the_weights():
    assert compile_case(attention()).inspect()["weight_bytes"] < 1.1 * 16 * 512 * 4


def test_ports_keep_the_files_names():
    described = compile_case(attention()).inspect()
    assert [port["shape"][:2] for port in described["inputs"][:2]] == [["batch", "seq"]] * 2
    assert described["outputs"][0]["shape"] == ["batch", "seq", 512]
    assert not json.loads(Path("model.json").read_text())["outputs"][0]["data_dependent"]


def test_sizes_that_contradict_each_other_name_the_node():
    case = attention()
    compile_case(case)
    save_npz("bad.npz", case.fed(mask=normal(2, 1, 3)).inputs)
    refused("run model.json -i bad.npz -o out.npz", "Add", "5 and 3 do not broadcast")


def test_operators_may_rule_the_names_out():
    case = graph("c = Concat<axis = 0>(a, one)  y = MatMul(c, b)", a=normal(3), b=normal(4), one=weights(1))
    check_each(named(case, a="n", b="n"))


def test_flags_may_give_a_name_two_sizes():
    case = named(graph("y = Mul(a, b)", a=normal(2, 3), b=normal(5, 1, 1)), a="n n", b="n")
    assert_close(compile_case(case, "--input-shapes a:[2,3]").run(case.inputs), reference(case))


def test_checks_that_cannot_all_pass_are_refused_when_compiling():
    case = graph("y = MatMul(x, a)  z = MatMul(x, b)", x=normal(2, 3), a=weights(3, 2), b=weights(4, 2))
    named(case, x="n k").save()
    refused("compile model.onnx -o model", "MatMul", "3 and 4")
