"""The com.microsoft operators that ONNX Runtime's optimisers write."""

import numpy as np
import pytest
from onnx import helper

from harness import check, graph, integers, normal, op, reference, refused, weights
from harness.sweeps import combinations, side_by_side


def microsoft(name, *operands, **attributes):
    return op(name, *operands, domain="com.microsoft", **attributes)


def int32(*shape, high):
    return integers(*shape, low=0, high=high, dtype=np.int32)


def test_activations():
    x, bias = normal(2, 5, 37), weights(37)
    cases = [
        microsoft("Gelu", x),
        microsoft("BiasGelu", x, bias),
        microsoft("FastGelu", x),
        microsoft("FastGelu", x, bias),
        microsoft("QuickGelu", x, alpha=1.3),
    ]
    check(side_by_side(cases), bind=True, free=[5])


def test_fused_products():
    cases = [
        microsoft("FusedMatMul", normal(3, 3, 3, 3), normal(3, 3, 3, 3), alpha=0.5, **options)
        for options in combinations(transA=[0, 1], transB=[0, 1], transBatchA=[0, 1], transBatchB=[0, 1])
    ]
    convolution = normal(1, 3, 5, 7), weights(4, 3, 3, 3), weights(4)
    cases += [
        microsoft(
            "FusedGemm",
            normal(5, 7),
            weights(9, 7),
            weights(9),
            transB=1,
            activation="LeakyRelu",
            activation_alpha=0.2,
        ),
        microsoft("FusedConv", *convolution, activation="Clip", activation_params=[0.0, 0.5]),
        microsoft("FusedConv", *convolution, activation="HardSwish"),
        microsoft("FusedConv", *convolution, normal(1, 4, 3, 5), activation="Relu"),
    ]
    check(side_by_side(cases), free=[5])


def test_every_activation_of_a_fused_product():
    shared = ["Relu", "Tanh", "Sigmoid"]
    for_gemm = (
        "Celu Elu HardSigmoid LeakyRelu ParametricSoftplus ScaledTanh Selu Softplus Softsign ThresholdedRelu"
    )
    parameters = {"activation_alpha": 0.5, "activation_beta": 0.25, "activation_gamma": 3.0}
    cases = [
        microsoft("FusedGemm", normal(5, 7), weights(7, 9), activation=name, **parameters)
        for name in shared + for_gemm.split()
    ]
    convolution = normal(1, 3, 5, 7), weights(4, 3, 3, 3), None, normal(1, 4, 3, 5)
    cases += [microsoft("FusedConv", *convolution, activation=name) for name in shared]
    cases += [
        microsoft("FusedConv", *convolution, activation="LeakyRelu", activation_params=[0.1]),
        microsoft("FusedConv", *convolution, activation="HardSigmoid", activation_params=[0.3, 0.4]),
    ]
    check(side_by_side(cases))


def test_the_domain_need_not_be_imported():
    case = microsoft("Gelu", normal(5))
    del case.model.opset_import[1:]
    check(case)


def test_operators_that_onnx_adopted_later():
    cases = [
        microsoft("GatherND", normal(5, 7), integers(3, 2, low=0, high=5)),
        microsoft("GridSample", normal(1, 2, 5, 7), normal(1, 3, 3, 2), padding_mode="border"),
        microsoft("Trilu", normal(5, 7), 1, upper=0),
    ]
    check(side_by_side(cases))


@pytest.mark.parametrize(
    "name", ["com.microsoft.nchwc.Conv", "com.microsoft.NhwcMaxPool", "com.microsoft.QLinearConv"]
)
def test_a_layout_for_one_machine_is_refused_with_the_way_out(name):
    graph(f"y = {name}(x)", x=normal(1, 8, 2, 2)).save()
    refused("compile model.onnx -o model", name, "ORT_ENABLE_EXTENDED")


@pytest.mark.parametrize(
    ("fused", "spelled_out"),
    [
        ("y = com.microsoft.BiasAdd(x, b, x)", "s = Add(x, b)  y = Add(s, x)"),
        (
            "y = com.microsoft.BiasSplitGelu(x, b)",
            "s = Add(x, b)  l, r = Split <axis = -1, num_outputs = 2> (s)  g = Gelu(r)  y = Mul(l, g)",
        ),
        (
            "y = com.microsoft.GemmFastGelu(x, w, b)",
            'p = MatMul(x, w)  s = Add(p, b)  y = Gelu <approximate = "tanh"> (s)',
        ),
        (
            "y = com.microsoft.SkipGroupNorm <groups = 2, activation = 1> (x, b, b, x, b)",
            """d = Add(x, x)  s = Add(d, b)  t = Transpose <perm = [0, 3, 1, 2]> (s)
            n = GroupNormalization <num_groups = 2> (t, b, b)  u = Transpose <perm = [0, 2, 3, 1]> (n)
            g = Sigmoid(u)  y = Mul(u, g)""",
        ),
    ],
    ids=["BiasAdd", "BiasSplitGelu", "GemmFastGelu", "SkipGroupNorm"],
)
def test_operators_that_onnx_runtime_has_only_for_gpus(fused, spelled_out):
    values = {"x": normal(2, 3, 5, 6), "w": weights(6, 6), "b": weights(6)}
    check(graph(fused, values), expected=reference(graph(spelled_out, values)))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 2e-3)])
def test_skip_normalization(dtype, tolerance):
    def node(name, *inputs):
        return helper.make_node(name, inputs, [f"{name}.y", "", "", f"{name}.sum"], domain="com.microsoft")

    nodes = [
        node("SkipLayerNormalization", "x", "skip", "gamma", "beta", "bias"),
        node("SkipSimplifiedLayerNormalization", "x", "skip", "gamma", "bias"),
        helper.make_node("SimplifiedLayerNormalization", ["x", "gamma"], ["y"]),
    ]
    parameters = {name: weights(37, dtype=dtype) for name in ["gamma", "beta", "bias"]}
    case = graph(nodes, x=normal(2, 5, 37, dtype=dtype), skip=normal(1, 5, 37, dtype=dtype), **parameters)
    check(case, tolerance=tolerance, free=[5])


def test_the_statistics_of_skip_normalization():
    operands = normal(2, 5, 37), normal(2, 5, 37), weights(37)
    names = ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"]
    check(side_by_side(microsoft(name, *operands, outputs=4) for name in names))


def test_embed_layer_normalization():
    words, mask = int32(2, 5, high=11), np.int32([[1, 1, 1, 0, 0], [1] * 5])
    tables, affine = (weights(11, 19), weights(9, 19)), (weights(19), weights(19))
    cases = [
        microsoft(
            "EmbedLayerNormalization",
            words,
            int32(2, 5, high=2),
            *tables,
            weights(2, 19),
            *affine,
            mask,
            outputs=3,
        ),
        microsoft(
            "EmbedLayerNormalization",
            words,
            None,
            *tables,
            None,
            *affine,
            None,
            int32(1, 5, high=9),
            outputs=2,
        ),
    ]
    check(side_by_side(cases), bind=True, free=[2, 5])


def masks(queries, keys):
    ones = int32(3, queries, keys, high=2)
    ones[..., 0] = 1
    return [None, np.int32([keys, 2, 4]), ones[:, 0], ones]


def test_attention():
    def attention(*rest, width=48, **attributes):
        return microsoft(
            "Attention",
            normal(3, 5, 16),
            weights(16, width),
            weights(width),
            *rest,
            num_heads=2,
            **attributes,
        )

    cases = [
        *(attention(mask) for mask in [*masks(5, 5), np.int32([5, 4, 3, 0, 1, 2])]),
        attention(None, None, normal(1, 2, 5, 5), width=44, qkv_hidden_sizes=[16, 16, 12], scale=0.5),
        attention(masks(5, 12)[2], normal(2, 3, 2, 7, 8), outputs=2, unidirectional=1),
    ]
    check(side_by_side(cases), bind=True, free=[3, 5, 7, 12])


def test_multi_head_attention():
    def attention(*operands, **attributes):
        return microsoft("MultiHeadAttention", normal(3, 5, 16), *operands, num_heads=2, **attributes)

    past = normal(3, 2, 7, 8), normal(3, 2, 7, 8)
    cases = [
        *(attention(normal(3, 7, 16), normal(3, 7, 12), weights(44), mask) for mask in masks(5, 7)),
        attention(normal(3, 7, 16), normal(3, 7, 16), None, np.int32([7, 2, 4, 0, 5, 10, 15, 0, 7, 14, 21])),
        attention(*past, weights(48), None, normal(3, 1, 5, 7)),
        attention(
            normal(3, 5, 16), normal(3, 5, 16), weights(48), None, None, *past, outputs=3, unidirectional=1
        ),
    ]
    check(side_by_side(cases), bind=True, free=[3, 5, 7])


@pytest.mark.parametrize(
    ("queries", "keys", "cached"), [(1, 6, 0), (1, 6, 4), (3, 6, 0), (9, 11, 4), (6, 3, 0)]
)
def test_the_last_query_of_a_unidirectional_attention_sees_every_key(queries, keys, cached):
    new = normal(2, queries, 16), normal(2, keys, 16), normal(2, keys, 16)
    past = [None, None, None, normal(2, 2, cached, 8), normal(2, 2, cached, 8)] if cached else []
    check(
        microsoft("MultiHeadAttention", *new, *past, num_heads=2, unidirectional=1, outputs=3),
        free=[queries, keys],
    )


def test_packed_heads():
    packed = normal(3, 5, 2, 3, 8)
    q, k, v = (packed[:, :, :, part].reshape(3, 5, 16) for part in range(3))
    expected = reference(microsoft("MultiHeadAttention", q, k, v, num_heads=2))
    check(microsoft("MultiHeadAttention", packed, num_heads=2), expected=expected)
    check(microsoft("MultiHeadAttention", q, packed[:, :, :, 1:], num_heads=2), expected=expected)


def test_rotary_embedding():
    positions = integers(2, 5, low=0, high=11)
    cases = [
        microsoft("RotaryEmbedding", normal(2, 5, 24), positions, normal(11, 4), normal(11, 4)),
        microsoft(
            "RotaryEmbedding", normal(2, 3, 5, 8), np.array([3]), normal(11, 4), normal(11, 4), interleaved=1
        ),
        microsoft(
            "RotaryEmbedding",
            normal(2, 5, 24),
            positions,
            normal(11, 2),
            normal(11, 2),
            num_heads=3,
            rotary_embedding_dim=4,
        ),
    ]
    check(side_by_side(cases), bind=True, free=[5])


def test_an_option_that_is_not_implemented_is_refused():
    microsoft("Attention", normal(1, 5, 8), weights(8, 24), weights(24), num_heads=2, do_rotary=1).save()
    refused("compile model.onnx -o model", "do_rotary")
