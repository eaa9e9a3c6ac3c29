"""Opsets 1 to 6. ONNX Runtime runs few of their operators, so NumPy or a newer opset gives the answers."""

import numpy as np
import onnx
import pytest

from harness import (
    booleans,
    check,
    check_against,
    compile_case,
    graph,
    ingot_json,
    integers,
    normal,
    op,
    reference,
    refused,
    uniform,
)

IMAGE = normal(2, 3, 4, 3)
PER_CHANNEL = uniform(3)


def answer(*arguments, **attributes):
    return reference(op(*arguments, **attributes))["y0"]


def test_broadcasting_from_an_axis():
    x, channels, middle = uniform(2, 3, 4, 3), PER_CHANNEL[:, None, None], uniform(3, 4)
    flags, chosen, whole = booleans(2, 3, 4, 3), np.array([True, False, True]), integers(3, 3)

    def old(name, a, b, **attributes):
        return op(name, a, b, opset=6, broadcast=1, **attributes)

    functions = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide, "Pow": np.power}
    functions |= {"Less": np.less, "Greater": np.greater}
    logic = {"And": np.logical_and, "Or": np.logical_or, "Xor": np.logical_xor}
    pairs = [(old(name, x, PER_CHANNEL, axis=1), f(x, channels)) for name, f in functions.items()]
    pairs += [
        (old(name, flags, chosen, axis=1), f(flags, chosen[:, None, None])) for name, f in logic.items()
    ]
    pairs += [
        (old("Equal", whole, whole[:, 0], axis=0), whole == whole[:, :1]),
        (old("Add", x, middle, axis=1), x + middle[..., None]),
        (old("Add", x, PER_CHANNEL), x + PER_CHANNEL),
        (old("Add", x, np.ones((1, 1), np.float32), axis=3), x + 1),
        (op("Add", x, x, opset=6), x + x),
    ]
    check_against(pairs, free=[4])


def test_the_first_versions():
    def old(name, *operands, **attributes):
        return op(name, *operands, opset=1, **attributes)

    x, rows, far = IMAGE, normal(3, 3), np.float32([np.inf, -1])
    statistics = [PER_CHANNEL] * 4
    normalized = answer("BatchNormalization", x, *statistics)
    scales = [1.0, 1.0, 2.0, 3.0]
    cell = normal(4, 1, 2), normal(1, 9, 2), normal(1, 9, 3)
    pairs = [
        (old("Relu", x, consumed_inputs=[0]), np.maximum(x, 0)),
        (old("Cast", x, to="INT32"), x.astype(np.int32)),
        (old("Clip", far, min=0.0), np.float32([np.inf, 0])),
        (old("Concat", x, x), np.concatenate([x, x], 1)),
        (old("Dropout", x, is_test=1, ratio=0.3), x),
        (old("Dropout", x), x),
        (old("Gemm", rows, rows, PER_CHANNEL, broadcast=1), rows @ rows + PER_CHANNEL),
        (old("GlobalLpPool", x, p=1.5), (abs(x) ** 1.5).sum((2, 3), keepdims=True) ** (1 / 1.5)),
        (old("LpPool", x, p=3.0, kernel_shape=[2, 2]), answer("LpPool", x, p=3, kernel_shape=[2, 2])),
        (old("PRelu", x, PER_CHANNEL), np.where(x < 0, x * PER_CHANNEL[:, None, None], x)),
        (
            old("Pad", rows, paddings=[0, 2, 1, 0], value=7.0),
            np.pad(rows, [(0, 1), (2, 0)], constant_values=7),
        ),
        (old("Reshape", x, shape=[0, -1]), x.reshape(2, -1)),
        (old("Selu", x), answer("Selu", x, alpha=1.6732, gamma=1.0507)),
        (old("Tile", x, 2.0, 1.0), np.tile(x, [1, 2, 1, 1])),
        (old("Upsample", x, height_scale=2.0, width_scale=3.0), x.repeat(2, 2).repeat(3, 3)),
        (
            old("Upsample", x, height_scale=2.0, width_scale=3.0, mode="bilinear"),
            answer("Upsample", x, scales=scales, mode="linear", opset=7),
        ),
        (old("BatchNormalization", x, *statistics, is_test=1, consumed_inputs=[0, 0, 0, 1, 1]), normalized),
        (old("BatchNormalization", x, *statistics, spatial=0), normalized),
        (
            old("BatchNormalization", x, *statistics, is_test=0),
            answer("BatchNormalization", x, *statistics, training_mode=1, outputs=3),
        ),
        (old("GRU", *cell, hidden_size=3, output_sequence=1), answer("GRU", *cell, hidden_size=3)),
    ]
    check_against(pairs, free=[4])


def test_split_takes_its_sizes_in_the_type_of_the_data():
    x = normal(5, 2)
    check(op("Split", x, [1.0, 4.0], outputs=2, opset=1), expected={"y0": x[:1], "y1": x[1:]})


def test_dropout_that_is_not_a_test_drops():
    case = op("Dropout", np.ones(4000, np.float32), is_test=0, ratio=0.75, outputs=2, opset=6)
    outputs = compile_case(case).run(case.inputs)
    assert 0.2 < outputs["y1"].mean() < 0.3
    np.testing.assert_array_equal(outputs["y0"], 4 * outputs["y1"])


@pytest.mark.parametrize("ir_version", [1, 3])
def test_an_early_file_that_names_no_opset(ir_version):
    case = graph("y = Reshape <shape = [4, -1]> (x)", x=IMAGE, opset=1)
    case.model.ir_version = ir_version
    del case.model.opset_import[:]
    case.model.graph.node[0].attribute[0].ClearField("type")
    check(case, expected={"y": IMAGE.reshape(4, -1)})
    assert ingot_json("inspect plain.onnx")["opsets"] == {"ai.onnx": 1}


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("Add", IMAGE, normal(4), broadcast=1, axis=1, opset=6), "3 and 4 do not broadcast"),
        (op("Add", IMAGE, normal(3, 4), broadcast=1, axis=3, opset=6), "rank 2 does not fit"),
        (op("Add", IMAGE, IMAGE, broadcast=1, opset=7), '"broadcast" is not supported'),
        (op("Relu", IMAGE, consumed_inputs=[0], opset=6), '"consumed_inputs" is not supported'),
        (op("Cast", IMAGE, to="REAL", opset=1), 'no element type "REAL"'),
        (op("GlobalLpPool", IMAGE, p=0.0, opset=1), "p is 0"),
        (op("Relu", IMAGE, opset=99), "opset 99, but Ingot reads 1 to"),
    ],
)
def test_what_no_opset_allowed_is_refused(case, message):
    onnx.save(case.model, "model.onnx")
    refused("compile model.onnx -o model", message)
