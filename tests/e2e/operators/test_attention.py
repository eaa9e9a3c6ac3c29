"""The attention operators of ONNX itself."""

import numpy as np
import pytest

from harness import (
    assert_close,
    booleans,
    check,
    compile_case,
    graph,
    integers,
    normal,
    op,
    reference,
    refused,
    uniform,
)
from harness.sweeps import at_opset, side_by_side


def attention(*operands, **attributes):
    return op("Attention", *operands, opset=23, **attributes)


def heads(queries=5, keys=7, shared=2, dtype=np.float32):
    return (
        normal(3, 4, queries, 8, dtype=dtype),
        normal(3, shared, keys, 8, dtype=dtype),
        normal(3, shared, keys, 6, dtype=dtype),
    )


def test_masks_caches_and_shared_heads():
    past = normal(3, 2, 9, 8), normal(3, 2, 9, 6)
    cases = [
        attention(*heads(shared=4), scale=0.3),
        attention(*heads(shared=1), is_causal=1),
        attention(*heads(), normal(3, 1, 5, 7)),
        attention(*heads(), booleans(5, 7) | np.eye(5, 7, dtype=bool)),
        attention(*heads(), softcap=1.5),
        attention(*heads(keys=5), None, *past, outputs=3, is_causal=1),
        attention(normal(3, 5, 32), normal(3, 7, 16), normal(3, 7, 12), q_num_heads=4, kv_num_heads=2),
    ]
    check(side_by_side(cases), bind=True, free=[3, 5, 7, 9])


def test_halves():
    check(attention(*heads(dtype=np.float16), is_causal=1), tolerance=5e-3)


def plain_attention(q, k, v, is_visible, cap=None):
    k, v = (np.repeat(x, q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = q @ k.swapaxes(2, 3) / np.sqrt(q.shape[3])
    powers = np.exp(cap * np.tanh(scores / cap) if cap else scores) * is_visible
    return {"y0": (powers / np.maximum(powers.sum(3, keepdims=True), 1e-30) @ v).astype(np.float32)}


def test_the_cap_does_not_reveal_hidden_keys():
    x = heads()
    check(attention(*x, is_causal=1, softcap=1.5), expected=plain_attention(*x, np.tri(5, 7), cap=1.5))


@pytest.mark.parametrize("opset", [23, 24])
def test_asking_for_the_scores_changes_nothing(opset):
    x, mask = (
        heads(),
        np.where(booleans(5, 7) | np.eye(5, 7, dtype=bool), normal(5, 7), -1e9).astype(np.float32),
    )
    options = {"outputs": 4, "opset": opset, "softcap": 1.5}
    whole = side_by_side(
        op("Attention", *x, mask, qk_matmul_output_mode=stage, **options) for stage in range(4)
    )
    check(whole)


def test_a_scale_of_zero_weighs_all_keys_alike():
    q, k, v = heads()
    check(attention(q, k, v, scale=0.0), expected=plain_attention(0 * q, k, v, True))


def test_a_query_that_sees_nothing_gives_zeros():
    x, mask = heads(), booleans(5, 7)
    mask[2] = False
    check(attention(*x, mask), expected=plain_attention(*x, mask), bind=True)


def test_a_window_in_a_padded_cache():
    x, lengths = heads(), np.array([7, 3, 6])
    ends = lengths[:, None, None, None]
    ahead = np.arange(7) - (ends - 5 + np.arange(5)[:, None])
    is_visible = (np.arange(7) < ends) & (ahead >= -2) & (ahead <= 1)
    case = op("Attention", *x, None, None, None, lengths, left_window_size=2, right_window_size=1)
    check(at_opset(25, case), expected=plain_attention(*x, is_visible), free=[3, 5, 7])


def test_rotary_embedding():
    def rotary(x, pairs, **attributes):
        caches = normal(11, pairs), normal(11, pairs)
        return op("RotaryEmbedding", x, *caches, integers(2, 5, low=0, high=11), opset=23, **attributes)

    cases = [
        *(rotary(normal(2, 3, 5, 8), 4, interleaved=flag) for flag in [0, 1]),
        *(
            rotary(normal(2, 5, 24), 2, interleaved=flag, num_heads=3, rotary_embedding_dim=4)
            for flag in [0, 1]
        ),
    ]
    check(side_by_side(cases), bind=True, free=[5])


def test_a_position_beyond_the_cache_is_reported():
    case = op("RotaryEmbedding", normal(1, 1, 1, 4), normal(3, 2), normal(3, 2), np.array([[3]]), opset=23)
    case.save()
    compile_case(case)
    refused("run model.json -i inputs.npz", "out of range")


@pytest.mark.parametrize("rule", ["linear", "gated", "delta", "gated_delta"])
def test_linear_attention(rule):
    q, k, v, past = normal(2, 5, 4, 6), normal(2, 5, 2, 6) / 3, normal(2, 5, 2, 83), normal(2, 2, 6, 83)
    decay = -uniform(2, 5, 2, 6) if "gated" in rule else None
    beta = uniform(2, 5, 1, low=0, high=1) if "delta" in rule else None
    state, states = past, []
    for t in range(5):
        state = state if decay is None else state * np.exp(decay[:, t, :, :, None])
        change = (
            v[:, t]
            if beta is None
            else beta[:, t, None] * (v[:, t] - np.einsum("bhkv,bhk->bhv", state, k[:, t]))
        )
        state = state + k[:, t, :, :, None] * change[:, :, None]
        states.append(state)
    history = np.stack(states, 1)
    y = np.einsum("bthk,bthkv->bthv", q, np.repeat(history, 2, 2)) / 6**0.5

    def packed(x):
        return None if x is None else x.reshape(2, 5, -1)

    operands = packed(q), packed(k), packed(v), past, packed(decay), beta
    case = op("LinearAttention", *operands, outputs=3, q_num_heads=4, kv_num_heads=2, update_rule=rule)
    check(at_opset(29, case), expected={"y0": packed(y), "y1": state, "y2": history}, free=[5])


@pytest.mark.parametrize("target", ["llvm", "llvm -mcpu=x86-64"])
def test_few_queries_of_odd_sizes(target):
    def case(heads, shared, queries, keys, depth, width):
        cached = normal(2, shared, keys, depth), normal(2, shared, keys, width)
        return attention(normal(2, heads, queries, depth), *cached, normal(queries, keys))

    whole = side_by_side([case(3, 3, 1, 3, 5, 19), case(14, 1, 2, 37, 20, 8), case(10, 2, 1, 41, 16, 3)])
    assert_close(compile_case(whole, f'--target "{target}"').run(whole.inputs), reference(whole))


def test_a_mask_whose_length_is_free_too_is_fused_and_may_still_be_broadcast():
    case = graph(
        """t = Transpose <perm = [0, 2, 1]> (k)  raw = MatMul(q, t)  scores = Add(raw, mask)
        shares = Softmax(scores)  y = MatMul(shares, v)""",
        q=normal(2, 1, 8),
        k=normal(2, 11, 8),
        v=normal(2, 11, 8),
        mask=normal(13),
    ).freed([11, 13])
    pair = compile_case(case)
    assert pair.inspect()["kernel_calls"] == 3  # with the mask's summary, and the merge of the parts
    for length in (11, 1):
        fed = case.fed(mask=normal(length))
        assert_close(pair.run(fed.inputs), reference(fed))
    case.fed(k=normal(2, 1, 8), v=normal(2, 1, 8)).save()
    refused("run model.json -i inputs.npz", "differ: 13 and 1")
