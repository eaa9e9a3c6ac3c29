"""A model's inputs and outputs keep their names and their values, whatever lies between them."""

import pytest
from onnx import helper

from harness import check, graph, integers, normal, weights


@pytest.mark.parametrize(
    ("nodes", "outputs"),
    [
        ("y = Relu(x)", ["x", "y", "w"]),
        ("a = Identity(x)  b = Identity(x)  c = Identity(w)", ["a", "b", "c"]),
        ("a = Relu(x)  b = Identity(a)  c = Flatten <axis = 0> (a)  d = Transpose(a)", ["d", "c", "b", "a"]),
        ("a = Add(x, w)  b = Add(x, w)  c = Concat <axis = 0> (a, x, b, a)", ["a", "b", "c"]),
        ("a = Shape(x)  b = Size(x)  c = Neg(w)  d = Dropout(x)", ["a", "b", "c", "d"]),
        ("a, b = Split <num_outputs = 2> (x)  c = Concat <axis = 0> (a, b)", ["a", "b", "c"]),
    ],
)
def test_outputs_that_are_inputs_constants_views_or_each_other(nodes, outputs):
    case = graph(nodes, x=normal(5, 7), w=weights(7), unused=integers(3), outputs=outputs)
    check(case, tolerance=0, bind=True, free=[5])


def test_any_text_is_a_name():
    names = ["input:0", "input_0", "a/b c", 'quo"te\\', "名前", "0", "{}", "%s\n", "main", "x" * 300]
    nodes = [helper.make_node("Neg", [name], [f"-{name}"], name=name) for name in names]
    case = graph(nodes, {name: normal(5) for name in names})
    summary = check(case, tolerance=0, bind=True, free=True).inspect()
    assert [port["name"] for port in summary["inputs"]] == names
    assert [port["name"] for port in summary["outputs"]] == [f"-{name}" for name in names]
