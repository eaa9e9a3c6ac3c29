"""com.microsoft.GroupQueryAttention, against ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import pytest

from cuda_rig.runtime import Model, Tensor, call
from harness import (
    assert_close,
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
from harness.checks import check_with_opencl
from harness.decoders import host_array
from harness.sweeps import side_by_side

OPTIONAL_INPUTS = [
    "cos",
    "sin",
    "positions",
    "bias",
    "sinks",
    "k_scale",
    "v_scale",
    "q_norm",
    "k_norm",
    "counts",
]
BOUND = "--cache x3=y1 --cache x4=y2"
TARGETS = ["llvm", "opencl"]

pytestmark = pytest.mark.usefixtures("hurried_pocl")


def past_entries(batch, length, bits):
    if bits == 4:
        return integers(batch, 2, length, 8, low=0, high=256, dtype=np.uint8)
    if bits == 8:
        return integers(batch, 2, length, 16, low=-128, high=128, dtype=np.int8)
    return normal(batch, 2, length, 16)


def grouped(tokens, cached, lengths, *, total=None, is_packed=False, keys=None, outputs=3, **options):
    """`options` are attributes and OPTIONAL_INPUTS. There are 4 heads of 16, which share 2."""
    batch, keys = len(lengths), tokens if keys is None else keys
    new = (
        [normal(batch, tokens, 128), None, None]
        if is_packed
        else [normal(batch, tokens, 64), normal(batch, keys, 32), normal(batch, keys, 32)]
    )
    past = [past_entries(batch, cached, options.get("kv_cache_bit_width")) for _ in range(2)]
    ends = np.int32(lengths) - 1, np.array(total or max(lengths), np.int32)
    rest = [options.pop(name, None) for name in OPTIONAL_INPUTS]
    heads = {"num_heads": 4, "kv_num_heads": 2}
    return op(
        "GroupQueryAttention",
        *new,
        *past,
        *ends,
        *rest,
        outputs=outputs,
        domain="com.microsoft",
        **heads,
        **options,
    )


def rotary(longest=13):
    return {"cos": normal(longest, 8), "sin": normal(longest, 8), "do_rotary": 1}


def variants(tokens, lengths, total):
    """Options that go with any kind of cache."""
    batch = len(lengths)
    return [
        {},
        {"is_packed": True, "softcap": 1.5, "scale": 0.4, "smooth_softmax": 1},
        rotary(total),
        rotary(total) | {"positions": integers(batch, tokens, low=0, high=2), "rotary_interleaved": 1},
        {"bias": normal(1, 4, tokens, total), "sinks": normal(4)},
    ]


@pytest.mark.parametrize("causal", [1, 0])
@pytest.mark.parametrize(
    ("tokens", "cached", "lengths"),
    [(5, 0, [5, 5]), (1, 7, [8, 4]), (5, 7, [12])],
    ids=["prompt", "one_token", "more_tokens"],
)
def test_a_step(tokens, cached, lengths, causal):
    choices = variants(tokens, lengths, max(lengths))
    choices += [{"local_window_size": 3}] if causal else []
    check(
        side_by_side(grouped(tokens, cached, lengths, causal=causal, **more) for more in choices), free=[5, 7]
    )


def resident(length, capacity, window):
    """How many rows of a sliding cache hold tokens."""
    batch = capacity - window + 1
    return length if length <= capacity else length - batch * -(-(length - capacity) // batch)


def specified(case, outputs):
    """With zeros for padding, and for the caches' rows that hold no token."""
    options = {attribute.name: attribute.i for attribute in case.model.graph.node[0].attribute}
    y, *caches = (array.copy() for array in outputs.values())
    for sample, length in enumerate(case.inputs["x5"] + 1):
        y[sample, case.inputs["x16"][sample] if "x16" in case.inputs else length :] = 0
        for cache in caches:
            slides = options.get("sliding_window_cache")
            cache[
                sample,
                :,
                resident(length, cache.shape[2], options["local_window_size"]) if slides else length :,
            ] = 0
    return dict(zip(outputs, [y, *caches], strict=True))


def check_specified(cases, flags, free=()):
    whole = side_by_side(case.freed(free) for case in cases)
    outputs = compile_case(whole, flags).run(whole.inputs)
    for number, case in enumerate(cases):
        expected = reference(case)
        actual = {name: outputs[f"{number}.{name}"] for name in expected}
        assert_close(specified(case, actual), specified(case, expected), what=f"of case {number}")


BUILDS = ["-O0 --checked --target llvm", "--target llvm", "--target llvm --cache *.x3=*.y1 --cache *.x4=*.y2"]
BUILDS += ["--target opencl --cache *.x3=*.y1 --cache *.x4=*.y2"]


@pytest.mark.parametrize("flags", BUILDS)
def test_padded_prompts_without_causality(flags):
    check_specified(
        [grouped(9, 0, [9, 4, 1], causal=0), grouped(9, 12, [3, 9], causal=0, **rotary())], flags, [9]
    )


@pytest.mark.parametrize("flags", BUILDS)
def test_padded_chunks(flags):
    def chunk(tokens, cached, lengths, counts, total, **more):
        return grouped(tokens, cached, lengths, counts=np.int32(counts), total=total, **more)

    cases = [chunk(5, 12, [7, 2, 6], [3, 2, 0], 12, **more) for more in variants(5, [7, 2, 6], 12)]
    cases += [
        chunk(5, 12, [5, 3], [2, 3], 5, **rotary(), positions=integers(2, 5, low=0, high=9)),  # no prompt
        chunk(5, 12, [9], [2], 9, local_window_size=3, **rotary(9)),  # the padding passes the total
        chunk(9, 7, [15, 9], [8, 9], 17),  # the cache grows
        chunk(1, 12, [4, 9], [0, 1], 12),
    ]
    check_specified(cases, flags, [5, 12])


def test_padding_may_hold_anything():
    case = grouped(5, 12, [7], counts=np.int32([3]), total=12)
    expected = specified(case, reference(case))
    for name in ["x0", "x1", "x2"]:
        case.inputs[name][:, 3:] = np.nan
    assert_close(specified(case, compile_case(case).run(case.inputs)), expected)


def sliding(tokens, capacity, lengths, **more):
    return grouped(tokens, capacity, lengths, local_window_size=4, sliding_window_cache=1, **more)


@pytest.mark.parametrize("flags", BUILDS)
def test_a_sliding_cache(flags):
    cases = [sliding(1, 7, [20, 3, 8], **more) for more in variants(1, [20, 3, 8], 20)]
    cases += [
        sliding(1, 4, [9, 2]),
        sliding(9, 4, [9, 9]),
        sliding(9, 7, [21], **rotary(21)),
        sliding(9, 7, [21, 6, 30], counts=np.int32([9, 6, 0]), total=33, bias=normal(3, 1, 9, 33)),
        sliding(9, 4, [3], counts=np.int32([2])),
    ]
    check_specified(cases, flags, [7, 9])


@pytest.mark.parametrize("capacity", [None, 7])
def test_a_context_keeps_a_sliding_cache(capacity):
    """One of free length starts empty, and takes the window's."""
    whole = grouped(30, 0, [30], local_window_size=4)
    expected = reference(whole)["y0"]
    pair = compile_case(sliding(3, capacity or 5, [3]).freed([3, 5]), f"--target llvm {BOUND}")
    assert [cache["evicts"] for cache in json.loads(Path("model.json").read_text())["caches"]] == [True, True]
    with Model(pair) as model:
        for ends in [[2, 3, 4, 5, 6, 7, 8, 9, 18, 19, 21, 30], [11, 12]]:
            for start, end in zip([0, *ends], ends, strict=False):
                new = [whole.inputs[name][:, start:end].copy() for name in ["x0", "x1", "x2"]]
                lengths = np.int32([end - 1]), np.array(end, np.int32)
                y = model.run([*new, Tensor(), Tensor(), *lengths], [Tensor() for _ in range(3)])[0]
                assert_close({"y": host_array(y)}, {"y": expected[:, start:end]}, what=f"up to token {end}")
            call("ingot_context_truncate_cache", model.context, 0)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("epsilons", "q_epsilon", "k_epsilon"),
    [({}, 1e-6, 1e-6), ({"qk_norm_epsilon": 0.5, "k_norm_epsilon": 2.0}, 0.5, 2.0)],
)
def test_norms_of_queries_and_keys(epsilons, q_epsilon, k_epsilon, target):
    """ONNX Runtime has them only for GPUs, so it is given heads that are normalized already."""

    def normalized(x, weight, epsilon):
        heads = x.reshape(*x.shape[:2], -1, 16)
        return (heads / np.sqrt(np.mean(heads**2, -1, keepdims=True) + epsilon) * weight).reshape(x.shape)

    q_norm, k_norm = normal(16), normal(16)
    case = grouped(5, 7, [12], q_norm=q_norm, k_norm=k_norm, **rotary(), **epsilons)
    plain = grouped(5, 7, [12], **rotary())
    given = {name: case.inputs[name] for name in plain.inputs}
    given |= {
        "x0": normalized(given["x0"], q_norm, q_epsilon),
        "x1": normalized(given["x1"], k_norm, k_epsilon),
    }
    check(case, expected=reference(plain.fed(**given)), free=[5, 7], flags=f"--target {target}")


def quantized(bits, kind="PER_TENSOR"):
    """The scales are small enough for some entries to saturate."""
    shape = (1, 2, 1, 16) if kind == "PER_CHANNEL" else (1,)
    scales = {name: uniform(*shape, low=1.5, high=3) / 2 ** (bits - 1) for name in ["k_scale", "v_scale"]}
    return scales | {"kv_cache_bit_width": bits, "k_quant_type": kind, "v_quant_type": kind}


@pytest.mark.parametrize("flags", BUILDS)
def test_a_quantized_cache(flags):
    cases = [
        grouped(5, 0, [5, 3], **quantized(8), is_packed=True),
        grouped(1, 7, [8, 4], **quantized(4, "PER_CHANNEL"), **rotary()),
        grouped(5, 12, [9], **quantized(4), counts=np.int32([3]), total=12),
        sliding(1, 7, [20, 3], **quantized(8, "PER_CHANNEL")),
    ]
    check_specified(cases, flags, [5, 7])


def test_a_quantized_cache_of_halves_or_constants():
    case = grouped(1, 7, [8], **quantized(8, "PER_CHANNEL"))
    check(case, bind=True)
    halves = [x.astype(np.float16) if name in ["x0", "x1", "x2"] else x for name, x in case.inputs.items()]
    node = case.model.graph.node[0]
    case = graph([node], dict(zip(case.inputs, halves, strict=True)))
    assert_close(compile_case(case).run(case.inputs), reference(case), 5e-3)


def test_the_scores_as_an_output():
    options = {"outputs": 4, "local_window_size": 3, "softcap": 1.5, "sinks": normal(4)}
    cases = [grouped(5, 7, [12], qk_output=stage, bias=normal(1, 4, 5, 12), **options) for stage in [1, 2]]
    cases += [grouped(1, 12, [7, 3], qk_output=1, outputs=4, **quantized(8))]
    check_with_opencl(side_by_side(cases), free=[5, 7])


def test_a_cache_that_is_read_without_new_keys():
    cases = [
        grouped(5, 7, [5, 3], keys=0, **rotary()),
        grouped(1, 7, [7, 2], keys=0, **rotary(), positions=integers(2, 1, low=0, high=9)),
        grouped(5, 12, [9], keys=0, local_window_size=3, **quantized(4)),
    ]
    check_with_opencl(side_by_side(cases), free=[5, 7])


def test_each_run_says_whether_there_are_new_keys():
    case = grouped(5, 12, [9], keys=3, **rotary())
    pair = compile_case(case.freed([3, 5]))
    for keys in [5, 0]:
        fed = case.freed([3, 5]).fed(x1=normal(1, keys, 32), x2=normal(1, keys, 32))
        assert_close(pair.run(fed.inputs), reference(fed))
    fed.fed(x5=np.int32([12]), x6=np.int32(13)).save()
    refused("run model.json -i inputs.npz", "the cache holds 12 and there are no new keys")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (grouped(1, 7, [8], causal=0, local_window_size=3), "local_window_size"),
        (grouped(1, 7, [8], causal=0, counts=np.int32([1])), "query_seqlens"),
        (grouped(1, 7, [8], causal=2), "causal is 2"),
        (grouped(1, 7, [8], sliding_window_cache=1), "needs a local_window_size"),
        (sliding(1, 3, [8]), "cannot hold a window of 4"),
        (grouped(1, 7, [8], q_norm=normal(16)), "input 15 is missing"),
        (grouped(1, 7, [8], **quantized(8) | {"k_scale": None}), "input 12"),
        (grouped(1, 7, [8], **quantized(8) | {"k_quant_type": "PER_CHANNEL"}), "asks for 32 scales, not 1"),
        (grouped(1, 7, [8], **quantized(8) | {"kv_cache_bit_width": 2}), "must be 4 or 8"),
        (sliding(1, 7, [8], qk_output=1, outputs=4), "qk_output with sliding_window_cache"),
        (grouped(3, 7, [7], keys=2), "2 new keys for 3 queries"),
        (sliding(1, 7, [7], keys=0), "0 new keys for 1 queries"),
        (grouped(1, 7, [8], kv_cache_bit_width=8), "kv_cache_bit_width"),
    ],
)
def test_options_that_do_not_fit_are_refused(case, message):
    case.save()
    refused("compile model.onnx -o model", message)


@pytest.mark.parametrize(
    "case",
    [
        grouped(1, 7, [9], total=8),
        grouped(2, 7, [5], counts=np.int32([3])),
        grouped(4, 7, [6], counts=np.int32([1]), total=7),
        sliding(2, 4, [9], counts=np.int32([-1])),
    ],
)
def test_lengths_beyond_the_cache_are_reported(case):
    case.save()
    compile_case(case)
    refused("run model.json -i inputs.npz", "seqlens_k")
