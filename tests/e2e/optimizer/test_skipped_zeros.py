"""Products that leave out the zeros of a ReLU's result, against the plain loops."""

from pathlib import Path

import numpy as np
import pytest

from harness import assert_close, compile_case, constant, graph, normal, together, weights
from optimizer.test_fast_paths import AVX2, TOLERANCE, plain_outputs
from optimizer.test_targets import host_has

pytestmark = pytest.mark.skipif(not host_has("avx2"), reason="the host lacks AVX2")


def uneven(*shape):
    """Along the last axis it goes from all negative to all positive, so that tasks take either path."""
    x = normal(*shape) + np.linspace(-4, 3, shape[-1], dtype=np.float32)
    x[..., 5] = -1
    x[0, 1, 7] = np.inf
    x[0, -1, 9] = np.nan
    return x


def listing_kernels():
    return Path("model.loop").read_text().count("scratch lists")


def test_sparse_and_dense_rows_give_the_plain_sums():
    case = together(
        graph(
            "r = Relu(x)  c = Conv(r, w)  y = Transpose <perm = [0, 2, 1]> (c)",
            x=uneven(2, 139, 301),
            w=weights(109, 139, 1),
        ),
        graph(
            "t = Transpose <perm = [0, 2, 1]> (x)  c = Clip(t, low, high)  y = MatMul(c, w)",
            x=uneven(1, 64, 203),
            w=weights(64, 96),
            low=0.0,
            high=6.0,
        ),
        graph(
            "r = Relu(x)  y = Conv <dilations = [150], pads = [150, 150]> (r, w)",
            x=uneven(1, 140, 301),
            w=weights(130, 140, 3),
        ),
    )
    expected = plain_outputs(case)
    for variant, flags in [(case, "--checked"), (case.freed([2, 301]), "")]:
        pair = compile_case(variant, f"{AVX2} {flags} --disabled-pass winograd --dump-code loop")
        assert listing_kernels() == 3
        outputs = pair.run(case.inputs, "--threads 3")
        assert_close(outputs, expected, TOLERANCE, flags)
        assert_close(pair.run(case.inputs, "--threads 1"), outputs, 0, flags)


def test_a_zero_still_meets_an_infinite_weight():
    w = normal(64, 96)
    w[3, 5] = np.inf
    case = graph("r = Relu(x)  y = MatMul(r, w)", x=-np.abs(normal(200, 64)), w=constant(w))
    assert np.isnan(compile_case(case, AVX2).run(case.inputs)["y"][:, 5]).all()
