"""Whatever in a node would have no effect is refused by name. See also test_operator_schemas.py."""

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import Case, check, graph, normal, op, refused
from harness.custom import refuse_custom

X, IMAGE, FILTERS = normal(4, 4), normal(1, 2, 5, 5), normal(2, 2, 3, 3)


def refuse(case, *patterns):
    onnx.save(case.model, "model.onnx")
    refused("compile model.onnx -o model", *patterns)


def microsoft(name, *operands, **attributes):
    return op(name, *operands, domain="com.microsoft", **attributes)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("LeakyRelu", X, alpah=0.5), 'attribute "alpah"'),
        (op("Relu", X, X, alpha=0.5), r'attribute "alpha" and input 1 \("x1"\) are'),
        (op("Clip", X, min=0.0), 'attribute "min"'),
        (op("ReduceSum", X, [0], axes=[1]), 'attribute "axes"'),
        (op("Constant", value_int=1, value_ints=[2]), 'attribute "value_ints"'),
        (op("Conv", IMAGE, FILTERS, ceil_mode=1), 'attribute "ceil_mode"'),
        (op("GRU", normal(3, 1, 2), normal(1, 3, 2), normal(1, 3, 1), *[None] * 4, normal(1, 3)), "input 7"),
        (op("Reshape", np.array(["a"], object), [1], reduction="none"), 'attribute "reduction"'),
        (op("MaxPool", IMAGE, kernel_shape=[3, 3], auto_pad="VALID", pads=[1] * 4), "pads"),
        (op("Conv", IMAGE, FILTERS, auto_pad="SAME_UPPER", pads=[2] * 4), "pads contradicts"),
        (op("ConvTranspose", IMAGE, FILTERS, auto_pad="SAME_UPPER", pads=[2] * 4), "pads contradicts"),
        (op("Attention", IMAGE, IMAGE, IMAGE, q_num_heads=3, opset=23), "q_num_heads"),
        (op("LeakyRelu", X, alpha=1), '"alpha" is INT where FLOAT'),
        (op("Cast", X, to=1, saturate="no"), '"saturate" is STRING'),
        (op("Cast", X, to=1, round_mode="sideways"), '"sideways"'),
        (op("Pad", X, [0] * 4, mode="mirror"), '"mirror"'),
        (op("Resize", X, None, [1.0, 1.0], mode="linear", nearest_mode="up"), '"up"'),
        (op("Resize", X, None, [1.0, 1.0], mode=""), 'mode is ""'),
        (op("ReduceSum", X, keepdims=2), "keepdims is 2"),
        (
            op("Attention", IMAGE, IMAGE, IMAGE, qk_matmul_output_mode=4, opset=23),
            "qk_matmul_output_mode is 4",
        ),
        (microsoft("GroupNorm", IMAGE, normal(5), normal(5), groups=1, activation=2), "activation is 2"),
        (microsoft("FusedGemm", X, X, activation="LeakyRelu", activation_beta=0.5), "activation_alpha"),
        (
            microsoft("MultiHeadAttention", *[normal(1, 2, 4)] * 3, num_heads=1, outputs=5),
            r'output 4 \("y4"\)',
        ),
    ],
)
def test_a_node(case, message):
    refuse(case, message)


def test_an_attribute_that_is_given_twice():
    case = op("LeakyRelu", X, alpha=0.5)
    case.model.graph.node[0].attribute.append(helper.make_attribute("alpha", 0.25))
    refuse(case, '"alpha" is given twice')


def test_an_attribute_that_states_no_type_has_that_of_its_value():
    case = op("LeakyRelu", X, alpha=0.5)
    (alpha,) = case.model.graph.node[0].attribute
    alpha.ClearField("type")
    check(case, expected={"y0": np.where(X < 0, X / 2, X)})
    alpha.CopyFrom(onnx.AttributeProto(name="alpha", i=1))
    refuse(case, '"alpha" is INT where FLOAT')


def test_what_has_no_meaning_is_taken():
    check(op("Relu", X, __note="from a tool"))
    check(op("MaxPool", IMAGE, kernel_shape=[3, 3], auto_pad="SAME_UPPER", pads=[1] * 4), free=True)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("t = LeakyRelu <alpah = 0.5> (x)", '"alpah"'),
        ("t = Relu(x, x)", "input 1"),
        ("t, u = Relu(x)", "output 1"),
        ("t, u = Identity(x)", "output 1"),
        ('t = Gelu <approximate = "fast"> (x)', '"fast"'),
    ],
)
def test_a_branch_is_refused_when_compiling(node, message):
    branches = f"then_branch = a () => (t) {{ {node} }}, else_branch = b () => (e) {{ e = Neg(x) }}"
    refuse(graph(f"y = If <{branches}> (c)", x=X, c=np.bool_(False)), message)


@pytest.mark.parametrize(
    ("call", "body", "message"),
    [
        ("y = local.F <slop = 0.5> (x)", "Relu(x)", '"slop", which its function does not declare'),
        ("y = local.F <slope = 0.5, slope = 0.25> (x)", "Relu(x)", '"slope" is given twice'),
        ("y = local.F <slope = 1> (x)", "LeakyRelu <alpha: float = @slope> (x)", "INT where FLOAT"),
        ("y = local.F <slope = 0.5> (x)", "LeakyRelu <alpah: float = @slope> (x)", '"alpah"'),
        ("y = local.F <slope = 0.5> (x)", "LeakyRelu <alpha: float = @slop> (x)", 'refers to "slop"'),
        ("y = LeakyRelu <alpha: float = @slope> (x)", "Relu(x)", 'refers to "slope"'),
        ("y = local.F(x, x)", "Relu(x)", "2 inputs"),
        ("y, z = local.F(x)", "Relu(x)", r'no output 1 \("z"\)'),
    ],
)
def test_a_function(call, body, message):
    imports = 'opset_import: ["" : 21, "local" : 1]'
    text = f"""<ir_version: 10, {imports}> g (float[4] x) => (float[4] y) {{ {call} }}
        <domain: "local", {imports}> F <slope> (x) => (y) {{ y = {body} }}"""
    refuse(Case(onnx.parser.parse_model(text), {}), message)


def test_a_custom_operator_takes_no_attribute_for_having_a_tensor_or_size_of_that_name():
    body = "input x: float32[n]\noutput y: float32[n]\ny[i] = x[i]"
    for name in ["x", "n"]:
        refuse_custom(
            body, [normal(5)], f'attribute "{name}", which its operator does not declare', **{name: 1}
        )
