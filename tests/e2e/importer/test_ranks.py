"""Ranks that depend on sizes or data, and inputs that declare none."""

import itertools

import numpy as np
import onnx
import pytest

from harness import (
    assert_close,
    check,
    check_each,
    compile_case,
    graph,
    ingot_json,
    normal,
    reference,
    refused,
    weights,
)

YES, NO = np.bool_(True), np.bool_(False)


def undeclared(case, *names):
    """Without the ranks of these inputs and outputs, or else of all outputs."""
    for value in [*case.model.graph.input, *case.model.graph.output]:
        if value.name in names if names else value in case.model.graph.output:
            value.type.tensor_type.ClearField("shape")
    return case


@pytest.mark.parametrize("after", ["Identity(s)", "Softsign(s)", "Shape(s)", "Transpose(s)"])
def test_squeeze_drops_whichever_free_axes_are_one(after):
    case = undeclared(graph(f"s = Squeeze(x)  y = {after}", x=normal(2, 1, 3, 4, 5)).freed([2, 3, 5]))
    sizes = itertools.product([1, 2], [1, 3], [1, 5])
    check_each(case, *({"x": normal(a, 1, b, 4, c)} for a, b, c in sizes), {"x": normal(0, 1, 1, 4, 2)})


def test_squeeze_on_a_gpu():
    case = undeclared(graph("s = Squeeze(x)  y = Neg(s)", x=normal(2, 4)).freed([2]))
    check_each(case, {"x": normal(1, 4)}, flags="--target opencl")


def test_squeeze_of_a_size_from_data():
    case = undeclared(graph("n = NonZero(x)  s = Squeeze(n)  y = Gather(v, s)", x=normal(4), v=normal(4, 3)))
    check_each(case, {"x": np.float32([0, 0, 1, 0])}, {"x": np.zeros(4, np.float32)})


def test_a_rank_that_its_readers_refuse_costs_nothing_and_fails_the_run():
    case = graph("s = Squeeze(x)  y = Gemm(s, w)", x=normal(2, 1, 4), w=weights(4, 3)).freed([2])
    check(case)
    assert ingot_json("compile optimised.onnx -o model")["kernel_calls"] == 1
    case.fed(x=normal(1, 1, 4)).save()
    refused("run model.json -i inputs.npz -o out.npz", "Gemm", "rank")


def test_paths_meet_again_so_that_many_forks_stay_within_the_limit():
    count = 12
    text = "".join(
        f"""s{k} = Squeeze(x{k})  n{k} = Size(s{k})  u{k} = Unsqueeze(n{k}, zero)
            r{k} = Reshape(s{k}, u{k})  t{k + 1} = Concat<axis = 0>(t{k}, r{k}) """
        for k in range(count)
    )
    inputs = {f"x{k}": normal(k + 4, 3) for k in range(count)}
    case = graph(text, inputs, t0=weights(1), zero=[0]).freed(range(4, count + 4))
    check_each(case, {"x0": normal(1, 3), "x7": normal(1, 3)})


def test_a_random_operator_beside_a_fork_draws_once():
    text = """s = Squeeze(x)  r = RandomUniform<shape = [4]>()  a = Add(s, r)  m = ReduceMax<keepdims = 0>(a)
        top = ReduceMax<keepdims = 0>(r)  y = Sub(m, top)"""
    case = graph(text, x=np.zeros((2, 4), np.float32)).freed([2])
    check_each(case, {"x": np.zeros((1, 4), np.float32)})


def test_the_rank_of_a_branch_reaches_an_output():
    text = """v = If(c) <then_branch = t () => (a) { a = ReduceSum<keepdims = 0>(x) },
                         else_branch = e () => (b) { b = Neg(x) }>
        y = Sigmoid(v)  z = Abs(x)"""
    check_each(undeclared(graph(text, c=YES, x=normal(2, 3))), {"c": NO}, free=[2])


def test_carried_values_may_start_as_scalars():
    count = 8
    names = [", ".join(f"{stem}{k}" for k in range(count)) for stem in "yuv"]
    sums = " ".join(f"v{k} = Add(u{k}, row)" for k in range(count))
    text = f"""{names[0]} = Loop(n, "", {", ".join(["zero"] * count)}) <
        body = b (int64 i, bool c, {names[1]}) => (d, {names[2]}) {{
            d = Identity(c)  row = Gather(x, i)  {sums} }}>"""
    case = undeclared(graph(text, n=np.int64(3), x=normal(3, 4), zero=np.float32(0.5)))
    check_each(case, {"n": np.int64(0)}, {"n": np.int64(1)})


def test_a_carried_value_may_gain_an_axis_in_each_round():
    text = """y = Loop(n, "", x) <body = b (int64 i, bool c, u) => (d, v) {
        d = Identity(c)  v = Unsqueeze(u, zero) }>"""
    case = undeclared(graph(text, n=np.int64(3), x=normal(2), zero=[0]))
    assert_close(compile_case(case).run(case.inputs), {"y": case.inputs["x"].reshape(1, 1, 1, 2)})


def test_a_scanned_value_may_have_any_rank():
    text = """y = Loop(n, "") <body = b (int64 i, bool c) => (d, s) {
        d = Identity(c)  row = Gather(x, i)  s = Squeeze(row) }>"""
    case = undeclared(graph(text, n=np.int64(3), x=normal(3, 2, 4)).freed([2]))
    check_each(case, {"x": normal(3, 1, 4)})


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("r = Relu(x)  y = Conv(r, w)", {"x": normal(1, 3, 5, 6), "w": weights(2, 3, 3, 3)}),
        ("y = Gemm(x, z)", {"x": normal(2, 3), "z": normal(3, 4)}),
        ("t = Transpose<perm = [2, 0, 1]>(x)  y = Gemm(z, z)", {"x": normal(2, 3, 4), "z": normal(3, 3)}),
    ],
)
def test_readers_settle_the_rank_of_an_input(text, values):
    check(undeclared(graph(text, values), "x", "z", "y", "t"))


def test_a_declared_output_settles_the_rank_of_an_input():
    check(undeclared(graph("y = MatMul(x, w)", x=normal(2, 5, 3), w=weights(3, 4)), "x"))


def test_a_rank_that_nothing_settles_takes_a_flag():
    case = undeclared(graph("g = Gemm(a, a)  y = Relu(x)", a=normal(2, 2), x=normal(2, 3)), "a", "x", "y")
    case.save()
    refused("compile model.onnx -o model", 'input "x"', "rank", "--input-shapes")
    assert_close(compile_case(case, "--input-shapes x:[?,3]").run(case.inputs), reference(case))


def test_readers_that_no_rank_suits_are_named():
    case = graph("y = Gemm(x, x)  z = Transpose<perm = [0, 2, 1]>(x)", x=normal(2, 2))
    onnx.save(undeclared(case, "x").model, "model.onnx")
    refused("compile model.onnx -o model", 'input "x"', "Transpose")


@pytest.mark.parametrize(
    "taken",
    ["SequenceAt(s, i)", "ConcatFromSequence<axis = 0>(s)", "ConcatFromSequence<axis = 0, new_axis = 1>(s)"],
)
def test_branches_may_give_sequences_of_different_ranks(taken):
    text = f"""s = If(c) <then_branch = t () => (a) {{ a = SequenceConstruct(x, x) }},
                          else_branch = e () => (b) {{ b = SequenceConstruct(v, v, v) }}>
        t = {taken}  y = Neg(t)"""
    case = undeclared(graph(text, c=YES, i=np.int64(-1), x=normal(2, 3), v=normal(4)))
    check_each(case, {"c": NO})


def test_a_position_may_choose_between_ranks():
    text = "f = Flatten(x)  s = SequenceConstruct(x, f)  y = SequenceAt(s, n)"
    check_each(undeclared(graph(text, x=normal(2, 3, 4), n=np.int64(0))), {"n": np.int64(1)})


def test_a_branch_may_choose_between_lists_of_sizes():
    text = """shape = If(c) <then_branch = t () => (a) { a = Constant<value_ints = [-1]>() },
                              else_branch = e () => (b) { b = Constant<value_ints = [3, 1, 2]>() }>
        r = Reshape(x, shape)  y = Softmax(r)"""
    check_each(undeclared(graph(text, c=YES, x=normal(2, 3))), {"c": NO})


@pytest.mark.parametrize("call", ["Unsqueeze(x, v)", "ReduceSum<keepdims = 0>(x, v)", "Expand(x, v)"])
def test_a_list_may_have_a_free_length(call):
    case = undeclared(graph(f"y = {call}", x=normal(3, 1, 1), v=np.int64([1, 2])).freed([2]))
    check_each(case, {"v": np.int64([1])})
    case.fed(v=np.arange(9)).save(inputs="long.npz")
    refused("run optimised.json -i long.npz", "at most 8", "--input-shapes")
