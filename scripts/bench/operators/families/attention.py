from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..case import Case, ms, op
from ..operands import codes, constant, floats, given, int7_weights, integers, uniform, weights


def attention(n: int) -> Iterator[Case]:
    heads, tokens, token = floats(n, 8, 128, 64), floats(n, 128, 512), floats(1, 1, 512)
    past = 256 * n
    cache = floats(1, 8, past, 64)
    yield op("Attention", heads, heads, heads, opset=23)
    yield op("Attention", heads, heads, heads, is_causal=1, opset=23) @ "causal"
    yield op("Attention", floats(1, 8, 1, 64), cache, cache, opset=23) @ "one query"
    yield op("ai.onnx.preview.FlexAttention", heads, heads, heads)
    yield ms("MultiHeadAttention", tokens, tokens, tokens, num_heads=8)
    yield ms("Attention", tokens, weights(512, 1536), weights(1536), num_heads=8)
    projection = int7_weights(512, 1536), weights(1536), 0.01, 0.001, None, np.uint8(128)
    yield ms("QAttention", codes(n, 128, 512), *projection, num_heads=8)
    step = token, token, token, None, None, cache, cache, given([past - 1], np.int32)
    yield ms("DecoderMaskedMultiHeadAttention", *step, num_heads=8, past_present_share_buffer=1, outputs=3)
    grouped = {"num_heads": 8, "kv_num_heads": 2, "outputs": 3}
    few, total = floats(n, 128, 128), given(128, np.int32)
    lengths = given([127] * n, np.int32)
    yield ms("GroupQueryAttention", tokens, few, few, None, None, lengths, total, **grouped)
    new, old = floats(1, 1, 128), floats(1, 2, past, 64)
    sizes = given([past], np.int32), given(past + 1, np.int32)
    yield ms("GroupQueryAttention", token, new, new, old, old, *sizes, **grouped) @ "one query"
    empty, layout = floats(n, 2, 128, 64), [np.array([row], np.int32) for row in ([0, 1, 3], [0, 0, 1])]
    operands = tokens, few, few, empty, empty, *layout, total, given([128] * n, np.int32)
    yield ms("SparseAttention", *operands, sparse_block_size=64, **grouped)

    angles, positions = constant(uniform(128, 32, low=-1)), integers(n, 128, high=128)
    yield op("RotaryEmbedding", heads, angles, angles, positions, opset=23)
    yield op("RotaryEmbedding", heads, angles, angles, positions, interleaved=1, opset=23) @ "interleaved"
    yield ms("RotaryEmbedding", tokens, positions, angles, angles)
    yield ms(
        "MRotaryEmbedding", heads, integers(3, n, 128, high=128), angles, angles, mrope_section=[16, 8, 8]
    )

    small, gate = floats(1, 32 * n, 512).then(lambda x: x / 8), uniform(1, 32 * n, 8)
    linear = small, small, small, floats(1, 8, 64, 64), gate.then(np.negative), gate
    yield op("LinearAttention", *linear, q_num_heads=8, kv_num_heads=8, outputs=2, opset=27)
    yield ms("LinearAttention", *linear, q_num_heads=8, kv_num_heads=8, outputs=2)
    yield ms(
        "LinearAttentionGate", floats(n, 1024, 32), weights(32), weights(32), floats(n, 1024, 32), outputs=2
    )


def recurrent(n: int) -> Iterator[Case]:
    for name, gates in ("RNN", 1), ("GRU", 3), ("LSTM", 4):
        for batch, hidden, sides in (1, 256, 1), (16, 128, 2), (1, 32, 1):
            rows = gates * hidden
            parameters = weights(sides, rows, 64), weights(sides, rows, hidden), weights(sides, 2 * rows)
            direction = "bidirectional" if sides == 2 else "forward"
            case = op(name, floats(20 * n, batch, 64), *parameters, hidden_size=hidden, direction=direction)
            yield case @ f"{batch} by {hidden}, {direction}"
    cell = floats(20 * n, 1, 64), int7_weights(1, 64, 1024), int7_weights(1, 256, 1024), *[None] * 5
    quantized = ms("DynamicQuantizeLSTM", *cell, *[[0.001], np.zeros(1, np.int8)] * 2, hidden_size=256)
    yield replace(
        quantized, is_comparable=False
    )  # one code that rounds the other way changes all later steps
