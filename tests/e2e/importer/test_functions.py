"""Local functions, unsorted nodes and sparse weights, and the limits on a model's size."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from harness import Case, check, compile_case, graph, normal, refused


def model(text, *functions, opset=21, **inputs):
    """`text` is the main graph and each function is in the domain "local", all in ONNX's text syntax."""
    imports = f'opset_import: ["" : {opset}, "local" : 1]'
    parsed = onnx.parser.parse_model(f"<ir_version: 10, {imports}> {text}")
    for function in functions:
        is_whole = function.lstrip().startswith("<")
        parsed.functions.append(
            onnx.parser.parse_function(function if is_whole else f'<domain: "local", {imports}> {function}')
        )
    return Case(parsed, inputs)


def test_attributes_defaults_and_left_out_inputs():
    case = model(
        """g (float[2, 3] x, float top) => (float[2, 3] a, float[2, 3] b, float[2, 3] c) {
            a = local.Outer<slope = 0.5, axis = 0>(x, top)
            b = local.Outer(x)
            c = local.Inner(x, "") }""",
        """Outer <axis, slope: float = 0.25> (x, top) => (y) {
            t = local.Inner<alpha: float = @slope>(x, top)
            y = Softmax<axis: int = @axis>(t) }""",
        "Inner <alpha> (x, top) => (y) { t = LeakyRelu<alpha: float = @alpha>(x)  y = Clip(t, , top) }",
        x=normal(2, 3),
        top=np.array(0.3, np.float32),
    )
    check(case, bind=True, free=[2])


def test_overloads_and_a_function_with_its_own_opset():
    case = model(
        "g (float[2, 2, 2] x) => (float[2, 2, 2] a, float[2, 2, 2] b) { a = local.F(x)  b = local.F:old(x) }",
        "F (x) => (y) { y = Neg(x) }",
        '<domain: "local", overload: "old", opset_import: ["" : 11]> F (x) => (y) { y = Softmax(x) }',
        x=normal(2, 2, 2),
    )
    powers = np.exp(case.inputs["x"])
    check(case, expected={"a": -case.inputs["x"], "b": powers / powers.sum((1, 2), keepdims=True)})


def test_a_loop_in_a_function_meets_other_types_in_each_call():
    case = model(
        """g (float[2] x, int64[1, 3] k, int64 n) => (float[?] a, int64[?, 3] b) {
            a = local.Grow<by = 0>(x, n)  b = local.Grow<by = 0>(k, n) }""",
        """Grow <by> (x, n) => (y) {
            y = Loop(n, "", x) <body = b (int64 i, bool c, u) => (d, v) {
                d = Identity(c)  v = Concat<axis: int = @by>(u, x) }> }""",
        x=normal(2),
        k=np.int64([[1, 2, 3]]),
        n=np.array(2),
    )
    check(case, expected={"a": np.tile(case.inputs["x"], 3), "b": np.tile(case.inputs["k"], (3, 1))})


def test_unsorted_nodes_in_graphs_subgraphs_and_functions():
    case = model(
        """g (float[3] x, bool c) => (float[3] y) {
            y = If(c) <then_branch = t () => (b) { b = Add(a, late)  a = Abs(x) },
                       else_branch = e () => (d) { d = Identity(x) }>
            late = local.F(x) }""",
        "F (x) => (y) { y = Mul(t, x)  t = Neg(x) }",
        x=normal(3),
        c=np.array(True),
    )
    x = case.inputs["x"]
    check(case, bind=True, expected={"y": abs(x) - x * x})


def test_errors_name_the_call_and_the_node_within():
    case = model(
        "g (float[3] x, int64[2] i) => (float[2] y) { [call] y = local.F(x, i) }",
        "F (x, i) => (y) { [pick] y = Gather(x, i) }",
        x=normal(3),
        i=np.int64([0, 3]),
    )
    compile_case(case)
    case.save()
    refused("run model -i inputs.npz", "call/pick", "out of range")


def test_only_functions_that_are_called_need_support():
    functions = ["F (x) => (y) { y = Neg(x) }", "G (x) => (y) { y = local.Warp(x) }"]
    compile_case(model("g (float[3] x) => (float[3] y) { y = local.F(x) }", *functions))
    model("g (float[3] x) => (float[3] y) { y = local.G(x) }", *functions).save()
    assert "local.G" not in refused("compile model.onnx -o model", "local.Warp")


def calls(depth, width):
    """Functions that each call the next `width` times."""
    body = " ".join(f"v{k + 1} = local.F{{next}}(v{k})" for k in range(width))
    functions = [
        f"F{level} (v0) => (v{width}) {{ {body.format(next=level + 1)} }}" for level in range(depth - 1)
    ]
    last = f"F{depth - 1} (x) => (y) {{ y = Neg(x) }}"
    return model("g (float[3] x) => (float[3] y) { y = local.F0(x) }", *functions, last, x=normal(3))


def nested_branches(depth):
    """Built in place, since copying a message has a limit of its own."""
    case = graph("y = Neg(x)", x=normal(3), c=np.bool_(True))
    place = case.model.graph
    del place.node[:]
    for level in range(depth):
        node = place.node.add(op_type="If", input=["c"], output=[place.output[0].name])
        node.attribute.add(name="else_branch", type=onnx.AttributeProto.GRAPH).g.output.add(name="x")
        place = node.attribute.add(name="then_branch", type=onnx.AttributeProto.GRAPH).g
        place.output.add(name=f"y{level}")
    place.node.add(op_type="Neg", input=["x"], output=[place.output[0].name])
    return case


@pytest.mark.parametrize(
    "make", [lambda: calls(64, 1), lambda: nested_branches(64)], ids=["calls", "branches"]
)
def test_the_deepest_nesting(make):
    case = make()
    np.testing.assert_array_equal(compile_case(case).run(case.inputs)["y"], -case.inputs["x"])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: calls(65, 1), "nest more than 64 deep"),
        (lambda: nested_branches(65), "nest more than 64 deep"),
        (lambda: nested_branches(300), "nest more than 64 deep"),
        (lambda: calls(40, 10), "more than 2000000 nodes"),
        (lambda: graph("y = Unsqueeze(x, axes)", x=normal(3), axes=list(range(32))), "rank 33"),
        (
            lambda: model("g (float x) => (float y) { y = local.F(x) }", "F (x) => (y) { y = local.F(x) }"),
            "calls itself",
        ),
        (
            lambda: model("g (float x) => (float y) { y = local.F(x, x) }", "F (x) => (y) { y = Neg(x) }"),
            "takes 1",
        ),
    ],
)
def test_past_the_limits(make, message):
    make().save()
    refused("compile model.onnx -o model", message)


def test_a_long_chain_in_reverse_order():
    count = 250_000
    case = graph("y = Neg(x)", x=normal(3))
    case.model.graph.node[0].input[0] = f"v{count}"
    for k in reversed(range(count)):
        case.model.graph.node.add(op_type="Identity", input=[f"v{k}" if k else "x"], output=[f"v{k + 1}"])
    np.testing.assert_array_equal(compile_case(case).run(case.inputs)["y"], -case.inputs["x"])


def sparse(name, indices):
    values = numpy_helper.from_array(np.float32([1.5, -2]), name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


def with_sparse_weights(indices):
    nodes = [
        helper.make_node("Constant", [], ["b"], sparse_value=sparse("", [0, 4])),
        helper.make_node("Sum", ["x", "w", "b"], ["y"]),
    ]
    case = graph(nodes, x=normal(2, 3))
    case.model.graph.sparse_initializer.append(sparse("w", indices))
    return case


def test_sparse_weights():
    case = with_sparse_weights([[0, 1], [1, 2]])
    check(case, expected={"y": case.inputs["x"] + np.float32([[1.5, 1.5, 0], [0, -2, -2]])})


@pytest.mark.parametrize(
    ("indices", "message"), [([1, 6], "index 6"), ([[0, 3], [1, 0]], "index 3"), ([1], "2 values")]
)
def test_bad_sparse_weights(indices, message):
    with_sparse_weights(indices).save()
    refused("compile model.onnx -o model", 'sparse tensor "w"', message)
