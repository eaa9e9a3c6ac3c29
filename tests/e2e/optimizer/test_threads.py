"""A run cuts its tasks for its threads, and no result depends on their number."""

import json
from pathlib import Path

import numpy as np
import pytest

from harness import (
    Pair,
    assert_close,
    compile_case,
    constant,
    graph,
    normal,
    op,
    reference,
    together,
    weights,
)
from optimizer.test_depthwise_chains import block, depthwise
from optimizer.test_fast_paths import (
    AVX2,
    HOST,
    PADDED,
    TOLERANCE,
    attention,
    conv,
    plain_outputs,
    product,
    templates_called,
)
from optimizer.test_integer_kernels import bell, codes
from optimizer.test_integer_kernels import conv as integer_conv
from optimizer.test_paired_products import PAIRED, rows_of_each_kind
from optimizer.test_skipped_zeros import listing_kernels, uneven
from optimizer.test_targets import host_has
from optimizer.test_weights import NBits


def same_on_any_threads(case, flags=HOST):
    pair = compile_case(case, flags)
    assert "size.threads" in json.loads(Path("model.json").read_text())["sizes"]
    alone = pair.run(case.inputs, "--threads 1")
    for threads in [2, 3, 16, 64]:
        for name, array in pair.run(case.inputs, f"--threads {threads}").items():
            assert array.tobytes() == alone[name].tobytes(), f"{name} on {threads} threads"
    return alone


def test_products():
    case = together(
        product([1], 300, 330),
        product([3], 100, 500),
        product([67], 200, 90),
        graph("r = Tanh(x)  y = MatMul(r, w)", x=normal(2, 53, 130), w=normal(2, 130, 70)),
        op("MatMulInteger", codes(131, 301), constant(bell(301, 80))),
    )
    expected = plain_outputs(case)
    for variant in [case, case.freed([53, 67])]:
        assert_close(same_on_any_threads(variant), expected, TOLERANCE)


def test_quantized_weights():
    case = together(NBits(512, 300).case(rows=2), NBits(128, 80).case(rows=19), NBits(128, 80).case(rows=45))
    assert_close(same_on_any_threads(case), plain_outputs(case), TOLERANCE)


def test_convolutions():
    case = together(
        conv([1, 20, 23, 29], 40, [2, 2], dilations=[2, 2], strides=[2, 2], **PADDED),
        conv([1, 70, 9, 11], 50, [3, 3], dilations=[6, 6], pads=[6] * 4),
        conv([1, 33, 23, 18], 70, [3, 3], **PADDED),
        integer_conv(codes(1, 24, 23, 29), bell(40, 24, 2, 3), strides=[2, 2], **PADDED),
        depthwise([1, 70, 13, 29], [3, 3], **PADDED),
        depthwise([1, 70, 403], [5], pads=[2, 2]),
        depthwise([1, 40, 23, 29], [3, 3], dilations=[9, 9], pads=[9] * 4),
        block([1, 8, 57, 54], 24, 3, 1, "y = Conv(d, w)"),
    )
    assert_close(same_on_any_threads(case), plain_outputs(case), TOLERANCE)


def test_attention():
    """Each panel of queries sees another window of more keys than one level of sums takes."""
    ahead = np.arange(4500) - np.arange(100)[:, None] * 20
    window = np.where((ahead >= 0) & (ahead < 2400), 0, -np.inf).astype(np.float32)
    case = together(attention([1, 1], 100, 4500, 8, 8, mask=window), attention([1, 3], 1, 1300, 16, 16))
    assert_close(same_on_any_threads(case), reference(case), TOLERANCE)


@pytest.mark.skipif(not host_has("avx2"), reason="the host lacks AVX2")
def test_sums_that_the_data_chooses():
    zeros = together(
        graph(
            "r = Relu(x)  c = Conv(r, w)  y = Transpose <perm = [0, 2, 1]> (c)",
            x=uneven(1, 64, 301),
            w=weights(96, 64, 1),
        ),
        graph(
            "r = Relu(x)  y = Conv <dilations = [150], pads = [150, 150]> (r, w)",
            x=uneven(1, 128, 301),
            w=weights(96, 128, 3),
        ),
    )
    same_on_any_threads(zeros, f"{AVX2} --disabled-pass winograd --dump-code loop")
    assert listing_kernels() == 2
    rows = np.vstack(rows_of_each_kind(64))[2:].astype(np.float32)
    same_on_any_threads(op("MatMul", rows, weights(64, 192)), PAIRED)


def test_a_deep_product_with_few_results_is_cut_into_parts():
    case = together(
        product([2], 1024, 20), conv([1, 672, 1, 1], 28, [1, 1]), conv([1, 512, 7, 7], 72, [3, 3], **PADDED)
    )
    assert_close(same_on_any_threads(case), reference(case), TOLERANCE)
    templates = templates_called(Pair("model"))
    assert [name for name in templates if name != "map"] == ["conv", "conv", "winograd"]
