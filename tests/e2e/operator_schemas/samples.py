"""Valid nodes: those of ONNX's node tests, and more for the schemas and attributes that those leave out."""

import copy
from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
from onnx import helper, numpy_helper

from harness import constant, graph, integers, normal, op, parsed
from harness.classical import ml
from harness.forests import Branch, classifier, regressor, tree_ensemble
from node_suite.data import NAMES, NodeTest
from node_suite.exceptions import NEEDS_BIND, REFUSED, entry_for

from .schemas import full_name

ROWS, TEXT, IMAGE, FILTERS = normal(4, 4), normal(1, 4, 16), normal(1, 2, 4, 4), normal(2, 2, 1, 1)
WINDOW = {"kernel_shape": [1, 1], "strides": [1, 1], "pads": [0] * 4}
DILATED = WINDOW | {"dilations": [1, 1]}
SCALE, ZERO = np.float32(0.5), np.uint8(3)
INPUTS_CHANGED_IN = {"Cast": 6, "Gemm": 7, "Resize": 11, "Scan": 9, "Split": 2, "Tile": 6}
REDUCTIONS = "L1 L2 LogSum LogSumExp Max Mean Min Prod Sum SumSquare"


def codes(*shape):
    return integers(*shape, low=0, dtype=np.uint8)


def quantized(*shape):
    return codes(*shape), SCALE, ZERO


def int32(*shape):
    return np.ones(shape, np.int32)


def recurrent(name, gates, *more):
    operands = normal(3, 1, 2), normal(1, gates, 2), normal(1, gates, 1), normal(1, 2 * gates), int32(1)
    functions = ["LeakyRelu"] * {"RNN": 1, "GRU": 2, "LSTM": 3}[name]
    options = {"activations": functions, "activation_alpha": [0.1], "activation_beta": [0.1], "clip": 9.0}
    return op(name, *operands, normal(1, 1, 1), *more, hidden_size=1, **options)


def standard():
    sparse = helper.make_sparse_tensor(*map(numpy_helper.from_array, [normal(1), np.int64([0])]), [3])
    constants = {"float": 1.0, "floats": [1.0], "int": 1, "ints": [1], "string": "a", "strings": ["a"]}
    step = "b (float[4] t, float[4] u) => (float[4] v, float[4] w) { v = Add(t, u)  w = Neg(u) }"
    round_ = "b (int64 i, bool go, float[4] u) => (bool on, float[4] v) { on = Identity(go)  v = Neg(u) }"
    directions = "scan_input_directions = [1], scan_output_directions = [1]"
    axes = "scan_input_axes = [1], scan_output_axes = [1]"
    return [
        *(op(f"Reduce{name}", ROWS, axes=[0], opset=11) for name in REDUCTIONS.split()),
        *(op("Constant", **{f"value_{kind}": value}) for kind, value in constants.items()),
        op("Constant", sparse_value=sparse),
        op("Attention", *[IMAGE] * 3, q_num_heads=2, kv_num_heads=2, softmax_precision=1, opset=23),
        op("Attention", *[IMAGE] * 3, is_causal=1, right_window_size=1, opset=25),
        op("Bernoulli", ROWS, seed=1.0, dtype=1),
        op("BatchNormalization", IMAGE, *[normal(2)] * 4, opset=7),
        op("Clip", ROWS, min=0.0, max=1.0, opset=7),
        op("Conv", IMAGE, FILTERS, normal(2), auto_pad="SAME_UPPER", **DILATED),
        op("ConvInteger", codes(1, 2, 4, 4), codes(2, 2, 1, 1), ZERO, ZERO, **DILATED),
        op("ConvTranspose", IMAGE, FILTERS, normal(2), auto_pad="VALID", **DILATED),
        op("DeformConv", IMAGE, FILTERS, IMAGE, **DILATED),
        op("DepthToSpace", IMAGE, blocksize=1),
        op("DFT", normal(1, 4, 1), 4),
        op("Dropout", ROWS, 0.5, seed=1),
        op("FlexAttention", *[IMAGE] * 3, softmax_precision=1, domain="ai.onnx.preview"),
        op("Gemm", ROWS, ROWS, ROWS, beta=0.0),
        op("GlobalLpPool", IMAGE),
        op("GroupNormalization", IMAGE, normal(2), normal(2), num_groups=2),
        graph(f"y = Loop <body = {round_}> (n, c, x)", n=2, c=True, x=normal(4)),
        op("MaxPool", IMAGE, auto_pad="SAME_UPPER", ceil_mode=1, **DILATED),
        op("MaxRoiPool", IMAGE, normal(1, 5), pooled_shape=[1, 1]),
        op("MaxUnpool", IMAGE, integers(1, 2, 4, 4), [1, 2, 4, 4], **WINDOW),
        op("Multinomial", ROWS, seed=1.0),
        op("Not", np.bool_(True)),
        op("Pad", ROWS, pads=[0] * 4, opset=7),
        op("Pad", ROWS, [1] * 4, 0.0, mode="edge"),
        op("QLinearConv", *quantized(1, 2, 4, 4), *quantized(2, 2, 1, 1), SCALE, ZERO, int32(2), **DILATED),
        *(op(f"Random{name}", shape=[2], seed=1.0) for name in ["Normal", "Uniform"]),
        *(op(f"Random{name}Like", ROWS, dtype=1, seed=1.0) for name in ["Normal", "Uniform"]),
        op("Resize", IMAGE, [1.0, 1.0, 2.0, 2.0], opset=10),
        op("Resize", IMAGE, [0.0] * 8, [1.0] * 4),
        op("Resize", IMAGE, [0.0] * 8, constant([], np.float32), [1, 2, 8, 8], opset=11),
        op("RoiAlign", IMAGE, ROWS, np.zeros(4, np.int64)),
        op("Slice", ROWS, starts=[0], ends=[1], axes=[1], opset=7),
        op("Split", ROWS, split=[1, 3], outputs=2, opset=11),
        op("Squeeze", TEXT, axes=[0], opset=11),
        op("TopK", ROWS, k=1, outputs=2, opset=7),
        op("Unsqueeze", ROWS, axes=[0], opset=11),
        op("Upsample", IMAGE, scales=[1.0, 1.0, 2.0, 2.0], opset=7),
        recurrent("RNN", 1),
        recurrent("GRU", 3),
        recurrent("LSTM", 4, normal(1, 1, 1), normal(1, 3)),
        graph(
            f"y, z = Scan <num_scan_inputs = 1, {directions}, {axes}, body = {step}> (s, x)",
            s=normal(4),
            x=ROWS,
        ),
        graph(
            f"y, z = Scan <num_scan_inputs = 1, directions = [1], body = {step}> (n, s, x)",
            n=np.int64([2]),
            s=normal(1, 4),
            x=normal(1, 4, 4),
            opset=8,
        ),
        op("SimplifiedLayerNormalization", ROWS, normal(4), outputs=2),
    ]


def oldest():
    binary = {"Add Sub Mul Div Pow Less Greater": ROWS, "Equal": int32(4, 4), "And Or Xor": ROWS > 0}
    return [
        *(
            op(name, x, x[0], broadcast=1, axis=0, opset=1)
            for names, x in binary.items()
            for name in names.split()
        ),
        op("BatchNormalization", IMAGE, *[normal(2)] * 4, consumed_inputs=[0, 0, 0, 1, 1], opset=1),
        op("Cast", ROWS, to="INT32", opset=1),
        op("Gemm", ROWS, ROWS, normal(4), broadcast=1, opset=1),
        op("Pad", ROWS, paddings=[1] * 4, opset=1),
        op("Reshape", ROWS, shape=[-1], opset=1),
        op("Split", ROWS, [1.0, 3.0], axis=1, outputs=2, opset=1),
        op("Split", ROWS, split=[1, 3], outputs=2, opset=1),
        op("Tile", ROWS, 2.0, 1.0, opset=1),
        op("Upsample", IMAGE, height_scale=2.0, width_scale=2.0, opset=1),
        *(op(name, ROWS, alpha=1.0, beta=2.0) for name in ["Affine", "ParametricSoftplus", "ScaledTanh"]),
        op("Crop", IMAGE, border=[1] * 4, scale=[2, 2]),
        op("DynamicSlice", ROWS, [0], [1], [1]),
        op("GivenTensorFill", [1], input_as_shape=1, extra_shape=[1], values=[1.0]),
        op("GivenTensorFill", shape=[1], values=[1.0]),
        op("ImageScaler", IMAGE, bias=[1.0, 2.0]),
        *(op(name, ROWS) for name in ["MemcpyFromHost", "MemcpyToHost", "Scale"]),
    ]


def within_graphs():
    """Sequences and optionals cannot be a model's inputs and outputs."""
    nodes = """none = SequenceEmpty <dtype = 1> ()  one = SequenceInsert(none, x, zero)
        two = SequenceConstruct(x, x)  rest = SequenceErase(two, zero)  y0 = SequenceAt(one, zero)
        parts = SplitToSequence(x, pair)  y1 = SequenceLength(parts)
        mapped = SequenceMap <body = b (u, v) => (w) { w = Add(u, v) }> (rest, x)
        y2 = ConcatFromSequence <axis = 0> (mapped)
        some = Optional(x)  y3 = OptionalGetElement(some)
        nothing = Optional <type = float[4]> ()  y4 = OptionalHasElement(nothing)"""
    return graph(nodes, x=ROWS, zero=0, pair=2)


def lookups():
    numbers, words = integers(3), np.array(["a"], object)
    return [
        ml("CategoryMapper", numbers, cats_int64s=[1], cats_strings=["a"]),
        ml("LabelEncoder", numbers, classes_strings=["a"]),
        ml("LabelEncoder", ROWS, keys_floats=[1.0], values_int64s=[1]),
        ml("LabelEncoder", numbers, keys_int64s=[1], values_strings=["a"]),
        ml("LabelEncoder", words, keys_strings=["a"], values_floats=[1.0]),
    ]


def classical():
    def reading_map(keys, node):
        case = parsed(f"g (map({keys}, float) x) => (y) {{ y = ai.onnx.ml.{node}(x) }}")
        case.model.opset_import.add(domain="ai.onnx.ml", version=1)
        return case

    two, eight = [1.0] * 2, [1.0] * 8
    linear = {"coefficients": eight, "intercepts": two}
    machine = {"support_vectors": eight, "coefficients": two, "rho": [1.0], "kernel_params": [1.0] * 3}
    pair = machine | {"vectors_per_class": [1, 1], "prob_a": [1.0], "prob_b": [1.0]}
    return [
        ml("Scaler", ROWS, offset=[1.0], scale=[1.0]),
        ml("Normalizer", ROWS),
        ml("Imputer", ROWS, imputed_value_floats=[1.0]),
        ml("Imputer", integers(3), imputed_value_int64s=[1]),
        ml("OneHotEncoder", integers(3), cats_int64s=[1]),
        ml("OneHotEncoder", np.array(["a"], object), cats_strings=["a"]),
        ml("FeatureVectorizer", ROWS, inputdimensions=[4]),
        ml("LinearRegressor", ROWS, targets=2, **linear),
        ml("LinearClassifier", ROWS, outputs=2, classlabels_ints=[0, 1], **linear),
        ml("LinearClassifier", ROWS, outputs=2, classlabels_strings=["a", "b"], **linear),
        ml("SVMRegressor", ROWS, n_supports=2, **machine),
        ml("SVMClassifier", ROWS, outputs=2, classlabels_ints=[0, 1], **pair),
        ml("SVMClassifier", ROWS, outputs=2, classlabels_strings=["a", "b"], **pair),
        ml("ZipMap", ROWS, classlabels_int64s=range(4)),
        ml("ZipMap", ROWS, classlabels_strings=list("abcd")),
        reading_map("int64", "CastMap"),
        reading_map("int64", "DictVectorizer<int64_vocabulary = [1]>"),
        reading_map("string", 'DictVectorizer<string_vocabulary = ["a"]>'),
        op("MurmurHash3", ROWS, domain="com.microsoft"),
        op("CDist", ROWS, ROWS, domain="com.microsoft"),
    ]


def trees():
    def with_tensors(case):
        """Each list of floats as a tensor instead."""
        case = copy.deepcopy(case)
        for attribute in case.model.graph.node[0].attribute:
            if attribute.floats:
                tensor = numpy_helper.from_array(np.float64(attribute.floats))
                attribute.CopyFrom(helper.make_attribute(f"{attribute.name}_as_tensor", tensor))
        return case

    stumps, more = (
        [Branch("LT", 0, 0.0, {0: 1.0}, {0: 2.0})],
        {"nodes_hitrates": [1.0] * 3, "base_values": [1.0]},
    )
    older = [
        regressor(stumps, ROWS, **more),
        *(classifier(stumps, ROWS, c, **more) for c in [[0, 1], ["a", "b"]]),
    ]
    hitrates = numpy_helper.from_array(np.float32([1]))
    return [*older, *map(with_tensors, older), tree_ensemble(stumps, ROWS, nodes_hitrates=hitrates)]


def text():
    words, tokens = np.array(["a"], object), {"mark": 0, "mincharnum": 1, "pad_value": "#"}
    lengths = {"min_gram_length": 1, "max_gram_length": 1, "max_skip_count": 0, "ngram_counts": [0]}
    return [
        op("StringNormalizer", words, locale="C"),
        op(
            "TfIdfVectorizer",
            words,
            mode="TF",
            pool_strings=["a"],
            ngram_indexes=[0],
            weights=[1.0],
            **lengths,
        ),
        op("Tokenizer", words, domain="com.microsoft", separators=[" "], **tokens),
        op("Tokenizer", words, domain="com.microsoft", tokenexp="a", **tokens),
    ]


def microsoft():
    def ms(name, *operands, **attributes):
        return op(name, *operands, domain="com.microsoft", **attributes)

    row, cache, angles, square = normal(16), normal(1, 2, 4, 8), normal(9, 4), normal(16, 16)
    heads = {"num_heads": 2, "scale": 0.5, "mask_filter_value": -99.0}
    projected = heads | {"do_rotary": 0, "past_present_share_buffer": 0, "outputs": 2}
    past, ids, mask, bias = normal(2, 1, 2, 4, 8), int32(1, 4), int32(1, 8), normal(1, 2, 4, 8)
    grouped = [
        *[TEXT] * 3,
        cache,
        cache,
        int32(1),
        np.int32(8),
        angles,
        angles,
        integers(1, 4),
        bias,
        normal(2),
    ]
    grouped_options = {"num_heads": 2, "kv_num_heads": 2, "scale": 0.5, "softcap": 9.0, "outputs": 3}
    grouped_options |= {"do_rotary": 0, "rotary_interleaved": 1, "q_norm_epsilon": 0.1, "k_norm_epsilon": 0.1}
    grouped_options |= {"kv_cache_bit_width": 0, "k_quant_type": "NONE", "v_quant_type": "NONE"}
    cell = normal(3, 1, 2), codes(1, 2, 4), codes(1, 1, 4), normal(1, 8), int32(1), *[normal(1, 1, 1)] * 2
    functions = {
        "activations": ["Tanh"] * 3,
        "activation_alpha": [1.0],
        "activation_beta": [1.0],
        "clip": 9.0,
    }
    activation = {f"activation_{name}": 0.5 for name in ["alpha", "beta", "gamma"]} | {"activation": "Relu"}
    tables = [codes(16, 16)] * 3 + [codes(16)] * 2
    blocks = codes(4, 1, 8), normal(4), codes(4), np.zeros(16, np.int32), normal(4)
    groups = {"groups": 2, "activation": 1}
    rotary = {
        "num_heads": 2,
        "rotary_embedding_dim": 8,
        "interleaved": 1,
        "is_packed_batching": 0,
        "scale": 1.0,
    }
    sizes = {"qkv_hidden_sizes": [16] * 3, "rotary_embedding_dim": 32}
    pixels = quantized(1, 2, 4, 4)
    return [
        ms("Attention", TEXT, normal(16, 48), normal(48), mask, past, bias, **projected, **sizes),
        ms("Attention", TEXT, normal(16, 48), **heads),
        ms("BiasAdd", TEXT, row, TEXT),
        *(ms(name, TEXT, row) for name in ["BiasGelu", "BiasSplitGelu", "FastGelu"]),
        ms("DequantizeLinear", *quantized(4), axis=0),
        ms(
            "DynamicQuantizeLSTM", *cell, normal(1, 3), *[normal(1), codes(1)] * 2, hidden_size=1, **functions
        ),
        ms("DynamicQuantizeMatMul", TEXT, *quantized(16, 16), row),
        ms(
            "EmbedLayerNormalization",
            ids,
            ids,
            *[square] * 3,
            row,
            row,
            ids,
            ids,
            mask_index_type=1,
            outputs=3,
        ),
        ms(
            "FusedConv",
            IMAGE,
            FILTERS,
            normal(2),
            IMAGE,
            activation="Relu",
            activation_params=[0.0],
            **DILATED,
        ),
        ms("FusedGemm", ROWS, ROWS, ROWS, **activation),
        *(ms(name, ROWS, ROWS) for name in ["FusedMatMul", "TransposeMatMul"]),
        ms("GatherBlockQuantized", codes(4, 64), integers(2), normal(4, 1), codes(4, 1)),
        ms("GatherND", ROWS, integers(2, 1)),
        *(ms(name, ROWS) for name in ["Gelu", "QuickGelu"]),
        ms("GemmFastGelu", TEXT, square, row),
        ms("GridSample", IMAGE, normal(1, 3, 3, 2)),
        ms("GroupNorm", IMAGE, normal(4), normal(4), **groups),
        ms("GroupQueryAttention", *grouped, **grouped_options),
        ms("GroupQueryAttention", *grouped, None, None, normal(8), normal(8), int32(1), **grouped_options),
        ms("MatMulBnb4", TEXT, codes(32), normal(4), K=16, N=4, block_size=16, quant_type=1),
        ms("MatMulIntegerToFloat", codes(4, 16), codes(16, 16), SCALE, SCALE, ZERO, ZERO, row),
        ms("MatMulNBits", TEXT, *blocks, K=16, N=4, block_size=16),
        ms("MultiHeadAttention", *[TEXT] * 3, normal(48), mask, bias, cache, cache, outputs=3, **heads),
        ms(
            "QAttention",
            codes(1, 4, 16),
            codes(16, 48),
            normal(48),
            SCALE,
            SCALE,
            mask,
            ZERO,
            ZERO,
            past,
            **projected,
        ),
        ms("QEmbedLayerNormalization", ids, ids, *tables, ids, *[SCALE] * 5, *[ZERO] * 5, outputs=2),
        ms("QGemm", *quantized(4, 4) * 2, int32(4), SCALE, ZERO),
        *(ms(name, *pixels * 2, SCALE, ZERO) for name in ["QLinearAdd", "QLinearMul"]),
        ms("QLinearAveragePool", *pixels, SCALE, ZERO, **WINDOW),
        ms("QLinearConcat", SCALE, ZERO, *pixels * 2, axis=0),
        *(
            ms(f"QLinear{name}", *pixels, SCALE, ZERO)
            for name in ["GlobalAveragePool", "LeakyRelu", "Sigmoid"]
        ),
        graph("y = com.microsoft.QLinearSoftmax <opset = 13> (x, s, z, s, z)", x=codes(4), s=SCALE, z=ZERO),
        ms("QLinearWhere", np.bool_(True), *pixels * 2, SCALE, ZERO),
        ms("QuantizeLinear", ROWS, SCALE, ZERO, axis=0),
        ms("RotaryEmbedding", TEXT, integers(1, 4), angles, angles, **rotary),
        ms("SkipGroupNorm", IMAGE, normal(4), normal(4), IMAGE, normal(4), outputs=2, **groups),
        ms("SkipLayerNormalization", TEXT, TEXT, row, row, row, outputs=4),
        ms("SkipSimplifiedLayerNormalization", TEXT, TEXT, row, row),
        ms("Trilu", ROWS, 1),
    ]


def microsoft_decoding():
    """The attention operators that keep a cache or a state, with the options that `microsoft` leaves out."""

    def ms(name, *operands, **attributes):
        return op(name, *operands, domain="com.microsoft", **attributes)

    token, buffer, angles, gate = normal(1, 1, 16), normal(1, 2, 4, 8), normal(9, 4), normal(1, 4, 2)
    heads, shared = {"num_heads": 2, "scale": 0.5}, {"kv_num_heads": 2, "outputs": 3}
    masks, past, beams = [int32(1, 2), normal(1, 2, 1, 2)], [buffer, buffer, int32(1)], int32(1, 1, 4)
    decoder = {"mask_filter_value": -9.0, "past_present_share_buffer": 1, "output_qk": 1, "outputs": 4}
    packed = [*[token] * 3, *[codes(1, 2, 4, 4)] * 2, int32(1), np.int32(2), *[None] * 5, SCALE, SCALE]
    packing = {"kv_cache_bit_width": 4, "k_quant_type": "PER_TENSOR", "v_quant_type": "PER_TENSOR"}
    sparse = [*[token] * 3, buffer, buffer, int32(1, 2), int32(1, 1), np.int32(2), int32(1), angles, angles]
    blocks = {"sparse_block_size": 16, "do_rotary": 1, "rotary_interleaved": 1}
    rotary = {"rotary_embedding_dim": 8, "interleaved": 1, "is_packed_batching": 1, "mrope_layout": 1}
    return [
        ms("Attention", TEXT, normal(16, 48), *[None] * 4, int32(1), **heads),
        ms("CausalConvWithState", TEXT, normal(4, 1, 2), normal(4), normal(1, 4, 1), outputs=2),
        ms(
            "DecoderMaskedMultiHeadAttention",
            *[*[token] * 3, *masks, *past, int32(1), beams, normal(48)],
            **heads | decoder,
        ),
        ms("GatedRMSNorm", TEXT, normal(8), TEXT),
        ms("GroupQueryAttention", *packed, **heads | shared | packing),
        ms("LinearAttention", *[TEXT] * 3, normal(1, 2, 8, 8), gate, gate, q_num_heads=2, kv_num_heads=2),
        ms("LinearAttentionGate", gate, normal(2), normal(2), gate, outputs=2),
        ms(
            "MRotaryEmbedding",
            TEXT,
            integers(3, 1, 4),
            angles,
            angles,
            mrope_section=[2, 1, 1],
            **heads | rotary,
        ),
        ms("MultiHeadAttention", *[token] * 3, None, *masks, *past, beams, outputs=4, **heads),
        ms("SparseAttention", *sparse, **heads | shared | blocks),
    ]


@cache
def samples():
    """For each operator's name: the models that have a node of it, with that node's position."""
    tests = (NodeTest.named(name) for name in NAMES if not entry_for(name, REFUSED | NEEDS_BIND))
    cases = [test.case() for test in tests if len(test.model.graph.node) == 1]
    found = defaultdict(list)
    for case in [
        *standard(),
        *oldest(),
        within_graphs(),
        *lookups(),
        *classical(),
        *trees(),
        *text(),
        *microsoft(),
        *microsoft_decoding(),
        *cases,
    ]:
        for position, node in enumerate(case.model.graph.node):
            found[full_name(node.domain, node.op_type)].append((case, position))
    return found


def fitted(case, position, schema):
    """A copy in the schema's opset, with all defaults written out. None if the node does not suit it."""
    model = copy.deepcopy(case.model)
    node = model.graph.node[position]
    opset = next(opset for opset in model.opset_import if opset.domain == node.domain)
    turn = INPUTS_CHANGED_IN.get(node.op_type, 0)
    if not schema.allows(node) or (opset.version < turn) != (schema.opset < turn):
        return None
    opset.version = schema.opset
    given = {attribute.name for attribute in node.attribute}
    node.attribute.extend(
        value for name, value in schema.defaults.items() if value.type and name not in given
    )
    if "consumed_inputs" in schema.defaults.keys() - given:
        node.attribute.append(helper.make_attribute("consumed_inputs", [0]))
    return replace(case, model=model)
