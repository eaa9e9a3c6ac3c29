"""Quantized operators. Scales are powers of two where integers must match, so that ties are exact."""

import numpy as np
import pytest
from onnx import TensorProto, helper

from harness import check, constant, graph, integers, normal, op, refused, uniform, weights
from harness.sweeps import at_opset, side_by_side


def codes(*shape, dtype=np.uint8):
    return integers(*shape, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max + 1, dtype=dtype)


def scales(*shape, around=-4):
    return np.exp2(integers(*shape, low=around - 1, high=around + 2)).astype(np.float32)


def quantized(*shape, dtype=np.uint8):
    """A tensor with its scale and zero point."""
    return codes(*shape, dtype=dtype), constant(scales()), constant(codes(dtype=dtype))


def microsoft(name, *operands, **attributes):
    return op(name, *operands, domain="com.microsoft", **attributes)


GRANULARITIES = [((), {}), ((5,), {}), ((7,), {"axis": -1}), ((3, 5, 3), {"axis": 2, "block_size": 3})]


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
def test_quantize_and_dequantize(dtype):
    ties = (integers(3, 5, 7, low=-400, high=400) / 32).astype(np.float32)
    ties[0, 0, :2] = 1e6, -1e6
    cases = [
        op(name, x, scales(*shape), codes(*shape, dtype=dtype), **attributes)
        for name, x in [("QuantizeLinear", ties), ("DequantizeLinear", codes(3, 5, 7, dtype=dtype))]
        for shape, attributes in GRANULARITIES
    ]
    check(side_by_side(cases), tolerance=0, bind=True, free=[5])


def test_infinities_saturate():
    case = op("QuantizeLinear", np.float32([np.inf, -np.inf, 3e38]), 0.5, constant(3, np.int8))
    check(case, expected={"y0": np.int8([127, -128, 127])}, bind=True)


def test_halves_and_default_zero_points():
    x, steps, scale = uniform(37, high=30, dtype=np.float16), codes(37), constant(0.3, np.float16)
    # The quotient is rounded to float16 first.
    expected = {"0.y0": np.rint(x / scale.array).astype(np.uint8), "1.y0": steps * scale.array}
    cases = [op("QuantizeLinear", x, scale), op("DequantizeLinear", steps, scale)]
    check(side_by_side(cases), expected=expected, tolerance=0)


def test_dynamic_quantization():
    inputs = [normal(5, 37), uniform(37), -uniform(37), np.zeros(5, np.float32)]
    check(side_by_side(op("DynamicQuantizeLinear", x, outputs=3) for x in inputs), bind=True, free=[37])


def test_integer_products():
    x, w = codes(2, 4, 7, 5), constant(codes(6, 2, 3, 3))
    cases = [
        op("ConvInteger", x, w, codes(), codes(), group=2, pads=[1, 2, 0, 1]),
        op("MatMulInteger", codes(2, 7, 37), constant(codes(37, 19)), codes(), codes(19)),
        op("MatMulInteger", codes(7, 37, dtype=np.int8), codes(37, 19, dtype=np.int8)),
    ]
    check(side_by_side(cases), bind=True, free=[7])


def test_zero_points_for_each_row():
    a, b, zeros = codes(5, 7), codes(7, 3), codes(5)
    expected = (a.astype(np.int32) - zeros[:, None]) @ b.astype(np.int32)
    check(op("MatMulInteger", a, b, zeros), expected={"y0": expected})


def test_requantized_products():
    filters = constant(codes(6, 4, 3, 3, dtype=np.int8) // 2), scales(6), np.zeros(6, np.int8)
    output = 4.0, constant(128, np.uint8)
    bias = integers(6, low=-9999, high=9999, dtype=np.int32)
    cases = [
        op("QLinearConv", *quantized(2, 4, 7, 5), *filters, *output, bias, pads=[1, 1, 1, 1]),
        op("QLinearMatMul", *quantized(2, 7, 37), codes(37, 6), scales(6), codes(6), *output),
        microsoft("QGemm", *quantized(7, 37), codes(6, 37), scales(6), codes(6), bias, *output, transB=1),
        microsoft("QGemm", *quantized(37, 7), *quantized(37, 6), transA=1, alpha=0.5),
        microsoft(
            "MatMulIntegerToFloat",
            codes(7, 37),
            codes(37, 6),
            scales(),
            scales(6),
            codes(),
            codes(6),
            normal(6),
        ),
        microsoft("DynamicQuantizeMatMul", normal(7, 37), codes(37, 6), scales(6), codes(6), normal(6)),
    ]
    check(side_by_side(cases), bind=True, free=[7])


def test_quantized_transformer_layers():
    def table(*shape):
        return constant(codes(*shape))

    ids, mask = integers(2, 5, low=0, high=3, dtype=np.int32), np.int32([[1, 1, 1, 0, 0], [1, 1, 1, 1, 1]])
    tables = table(3, 8), table(6, 8), table(3, 8), table(8), table(8)
    parameters = [constant(scales()) for _ in tables] + [table() for _ in tables]
    steps = constant(scales(around=-7)), constant(scales(24, around=-7))
    projection = codes(2, 5, 8), table(8, 24), weights(24), *steps
    cases = [
        microsoft("QEmbedLayerNormalization", ids, ids, *tables, mask, *parameters, outputs=2),
        microsoft("QAttention", *projection, mask, codes(), table(24), num_heads=2),
    ]
    check(side_by_side(cases), free=[5])


def test_dynamically_quantized_lstm():
    def layer(directions, *columns, **attributes):
        matrices = constant(codes(directions, 7, 20)), constant(codes(directions, 5, 20))
        zero_points = constant(np.full((directions, *columns), 119, np.uint8))
        parameters = constant(scales(directions, *columns, around=-8)), zero_points
        operands = normal(3, 1, 7), *matrices, weights(directions, 40), *[None] * 4, *parameters, *parameters
        return microsoft("DynamicQuantizeLSTM", *operands, hidden_size=5, outputs=3, **attributes)

    check(side_by_side([layer(1), layer(2, 20, direction="bidirectional")]), free=[3])


def test_requantized_layers():
    # With this scale no result is near a tie, where ONNX Runtime's own operators differ from each other.
    output = 0.0731, constant(100, np.uint8)
    overhanging = {"kernel_shape": [3, 3], "strides": [2, 2], "ceil_mode": 1, "count_include_pad": 1}
    cases = [
        microsoft("QLinearAdd", *quantized(3, 7), *quantized(7), *output),
        microsoft("QLinearMul", *quantized(3, 7), *quantized(3, 1), *output),
        microsoft("QLinearSigmoid", *quantized(3, 7), *output),
        microsoft("QLinearLeakyRelu", *quantized(3, 7), *output, alpha=0.2),
        microsoft("QLinearWhere", normal(3, 7) > 0, *quantized(3, 7), *quantized(3, 7), *output),
        microsoft("QLinearConcat", *output, *quantized(3, 7), *quantized(2, 7), axis=0),
        microsoft("QLinearAveragePool", *quantized(1, 3, 7, 5), *output, kernel_shape=[2, 3]),
        microsoft("QLinearAveragePool", *quantized(1, 3, 6, 6), *output, **overhanging),
        microsoft("QLinearGlobalAveragePool", *quantized(1, 3, 7, 5), *output, channels_last=1),
    ]
    check(side_by_side(cases), free=[7])


@pytest.mark.parametrize("name", ["QLinearAdd", "QLinearMul"])
def test_ties_are_rounded_after_the_zero_point_is_added(name):
    def operand(*shape):
        return integers(*shape, low=0, high=16, dtype=np.uint8), 0.5, constant(7, np.uint8)

    check(microsoft(name, *operand(9, 32), *operand(9, 32), 1.0, constant(101, np.uint8)))


def test_a_quantized_softmax_has_a_whole_number_of_steps():
    nodes = "y = com.microsoft.QLinearSoftmax <opset = 13> (x, s, z, t, z)"
    check(graph(nodes, x=codes(9, 5), s=0.02, t=1 / 255, z=constant(0, np.uint8)))


@pytest.mark.parametrize("bits", [4, 8])
def test_matmul_n_bits(bits):
    def product(zeros):
        operands = (
            normal(2, 5, 40),
            constant(codes(7, 3, 2 * bits)),
            constant(scales(7, 3)),
            zeros,
            None,
            weights(7),
        )
        return microsoft("MatMulNBits", *operands, K=40, N=7, bits=bits, block_size=16)

    check(side_by_side([product(None), product(constant(codes(7, (3 * bits + 7) // 8)))]), free=[5])


def narrow(element_type, low, high, *shape):
    return constant(
        integers(*shape, low=low, high=high).astype(helper.tensor_dtype_to_np_dtype(element_type))
    )


def test_weights_narrower_than_a_byte():
    types = [
        (TensorProto.INT4, -8, 8),
        (TensorProto.UINT4, 0, 16),
        (TensorProto.INT2, -2, 2),
        (TensorProto.UINT2, 0, 4),
    ]
    cases = [
        op("DequantizeLinear", narrow(*kind, 3, 7), scales(3, 2), narrow(*kind, 3, 2), block_size=4, opset=25)
        for kind in types
    ]
    check(side_by_side(cases), tolerance=0)


def test_gather_block_quantized():
    nibbles, rows = (TensorProto.UINT4, 0, 16), np.array([[4, 0, -1]])
    tables = [
        (narrow(*nibbles, 5, 64), None),
        (narrow(*nibbles, 5, 64), narrow(*nibbles, 5, 4)),
        (constant(codes(5, 32)), None),
        (constant(codes(5, 32)), constant(codes(5, 2))),
    ]
    cases = [
        microsoft("GatherBlockQuantized", data, rows, constant(scales(5, 4)), zeros, block_size=16)
        for data, zeros in tables
    ]
    check(side_by_side(cases), tolerance=0, bind=True)


def test_packed_blocks():
    scale, body = normal(6, 1, dtype=np.float16), codes(6, 32)
    nibbles = np.hstack([body[:, :16] & 15, body[:, :16] >> 4]).astype(np.float32)
    formats = {
        "gguf:q4_0": (body[:, :16], nibbles - 8),
        "gguf:q8_0": (body, body.view(np.int8).astype(np.float32)),
    }
    for name, (packed, steps) in formats.items():
        case = op(
            "DequantizePacked", np.hstack([scale.view(np.uint8), packed]).ravel(), format=name, shape=[3, 64]
        )
        check(at_opset(29, case), expected={"y0": (scale * steps).reshape(3, 64)}, tolerance=0, bind=True)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("DequantizePacked", codes(17), format="gguf:q4_0", shape=[32]), "must have size 18"),
        (op("DequantizePacked", codes(66), format="gguf:iq2_xxs", shape=[256]), "not supported"),
    ],
)
def test_malformed_nodes(case, message):
    case.save()
    refused("compile model.onnx -o model", message)


LEFT, RIGHT, RESULT = quantized(3, 5), quantized(5, 4), (0.5, codes())
IMAGE, FILTERS = quantized(1, 2, 5, 5), codes(4, 2, 3, 3)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("DequantizeLinear", codes(3, 5), scales(4)), "4 scales, but axis 1 has size 5"),
        (op("DequantizeLinear", codes(3, 5), scales(5), axis=2), "axis 2 is out of range"),
        (op("DequantizeLinear", codes(3, 5), scales(3, 5)), "there is no block_size"),
        (op("DequantizeLinear", codes(3, 5), scales(5), codes(3)), "zero point must have size 5, not 3"),
        (op("DequantizeLinear", codes(3, 5), scales(), codes(dtype=np.int8)), "must be uint8, not int8"),
        (op("DequantizeLinear", codes(3, 5), codes()), "where floats are needed"),
        (op("DequantizeLinear", codes(3, 8), scales(3, 3), block_size=4), "blocks of 4 must have size 2"),
        (op("QuantizeLinear", normal(8), scales(1), axis=0, block_size=4), "blocks of 4 must have size 2"),
        (op("QuantizeLinear", normal(3, 8), scales(3, 2), block_size=-4), "block_size is -4"),
        (op("QuantizeLinear", normal(3, 5), scales(), codes(5)), "zero point must have rank 0"),
        (op("MatMulInteger", LEFT[0], RIGHT[0], codes(5)), r"\(input 2\) must have size 3, not 5"),
        (op("MatMulInteger", LEFT[0], RIGHT[0], None, codes(5, 4)), "size 5 of the zero point"),
        (op("ConvInteger", IMAGE[0], FILTERS, codes(2)), "must have one element"),
        (op("QLinearConv", *IMAGE, FILTERS, scales(2), codes(), *RESULT), r"\(input 4\) must have size 4"),
        (op("QLinearMatMul", *LEFT, *RIGHT, scales(4), codes()), "must have one element"),
        (microsoft("QGemm", *LEFT, RIGHT[0], scales(5), codes()), r"\(input 4\) must have size 4"),
        (microsoft("QLinearAdd", *LEFT, LEFT[0], scales(), codes(5), *RESULT), "must have one element"),
        (microsoft("DynamicQuantizeMatMul", normal(3, 5), RIGHT[0], scales(3)), "must have size 4"),
    ],
)
def test_parameters_that_do_not_fit(case, message):
    case.save()
    refused("compile model.onnx -o model", f'node "{case.model.graph.node[0].name}"', message)
