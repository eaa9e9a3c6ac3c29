"""Work that the compiler must remove, and work that only looks removable."""

from pathlib import Path

import pytest

from harness import check, compile_case, constant, graph, normal, uniform, weights


def calls(case):
    return check(case).inspect()["kernel_calls"]


def test_constants_are_folded():
    nodes = "square = MatMul(a, a)  w = Softmax(square)  y = Add(x, w)"
    assert calls(graph(nodes, x=normal(7, 7), a=weights(7, 7))) == 1


def test_dead_nodes_and_their_weights_are_dropped():
    case = graph("y = Relu(x)  unused = MatMul(x, w)", x=normal(3, 512), w=weights(512, 512), outputs=["y"])
    assert calls(case) == 1
    assert Path("optimised.so").stat().st_size < 512 * 512 * 4


def test_a_repeated_node_runs_once():
    assert (
        calls(graph("a = MatMul(x, w)  b = MatMul(x, w)  y = Mul(a, b)", x=normal(5, 7), w=weights(7, 9)))
        == 1
    )


def test_nodes_that_differ_in_an_attribute_both_run():
    check(graph("a = Softmax <axis = 0> (x)  b = Softmax <axis = 1> (x)  y = Sub(a, b)", x=normal(7, 7)))


def conv_and_norm(nodes, outputs):
    values = {
        "x": normal(1, 5, 7, 9),
        "w": weights(11, 5, 3, 3),
        "s": weights(11),
        "v": constant(uniform(11)),
    }
    return graph(f"c = Conv(x, w)  y = BatchNormalization(c, s, s, s, v)  {nodes}", values, outputs=outputs)


def test_a_batch_norm_after_a_convolution_is_free():
    assert calls(conv_and_norm("", ["y"])) == calls(conv_and_norm("", ["c"]))


@pytest.mark.parametrize(
    ("nodes", "outputs"),
    [("", ["y", "c"]), ("other = Conv <strides = [2, 2]> (x, w)", ["y", "other"])],
    ids=["result", "weight"],
)
def test_folding_a_batch_norm_spares_other_users(nodes, outputs):
    check(conv_and_norm(nodes, outputs))


def test_the_arena_reuses_memory():
    layers = "\n".join(f"t{i + 1} = MatMul(t{i}, w)" for i in range(12))
    pair = compile_case(graph(layers, t0=normal(256, 64), w=weights(64, 64)))
    assert pair.inspect()["arena_bytes"] <= 3 * (256 * 64 * 4)
