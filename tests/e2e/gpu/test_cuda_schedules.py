"""The corners of the GPU's schedules, which CUDA and OpenCL share."""

from pathlib import Path

import numpy as np
import pytest

from cuda_rig.machines import NEWEST
from harness import assert_close, graph, normal, op, reference, uniform, weights
from harness.sweeps import side_by_side
from optimizer import test_integer_kernels as integer
from optimizer import test_masked_attention as masked


def answers(gpu, case, target=NEWEST, tolerance=2e-5):
    pair = gpu.compile(case, target)
    assert_close(pair.run(case.inputs), reference(case), tolerance)
    return pair


@pytest.mark.parametrize(("cores", "tolerance"), [("none", 2e-5), ("tf32", 4e-3)])
@pytest.mark.parametrize("processors", [1, 1000], ids=["large-tiles", "small-tiles-and-splits"])
def test_tiles_of_each_size(gpu, processors, cores, tolerance):
    cases = [
        graph("p = MatMul(x, w)  y = Add(p, r)", x=normal(131, 50), w=weights(50, 252), r=normal(131, 252)),
        op("Gemm", normal(1024, 5), normal(1024, 9), transA=1),
        op("Conv", normal(1, 256, 3, 2), weights(12, 256, 3, 3), weights(12), pads=[1, 1, 1, 1]),
        op("Conv", normal(1, 24, 19, 21), weights(24, 1, 3, 3), group=24, pads=[1, 1, 1, 1]),
        op("Softmax", normal(70, 260)),
        op("Tanh", normal(33, 36)),
    ]
    target = f"{NEWEST} -processors={processors} -tensor-cores={cores}"
    answers(gpu, side_by_side(cases), target, tolerance)


@pytest.mark.parametrize(("architecture", "has_more_memory"), [("sm_75", False), ("sm_80", True)])
def test_later_gpus_copy_in_the_background_into_more_shared_memory(gpu, architecture, has_more_memory):
    case = op("MatMul", normal(49, 1000), weights(1000, 60))
    answers(gpu, case, f"cuda -arch={architecture} -processors=4")
    ptx = Path("model.ptx").read_text()
    assert ("cp.async" in ptx, ".extern .shared" in ptx) == (has_more_memory, has_more_memory)


@pytest.mark.parametrize(("cores", "instruction"), [("none", "dp4a"), ("f16", "m16n8k32")])
def test_sums_of_bytes_are_exact(gpu, cores, instruction):
    case = integer.cases()
    pair = gpu.compile(case, f"{NEWEST} -processors=2 -tensor-cores={cores}")
    assert instruction in Path("model.ptx").read_text()
    integer.assert_equal(pair.run(case.inputs), integer.plain_outputs(case))


def masked_attention(mask, cleans):
    cleaning = "bad = IsNaN(p)  w = Where(bad, zero, p)" if cleans else "w = Identity(p)"
    text = f"s = MatMul(q, k)  m = Add(s, mask)  p = Softmax(m)  {cleaning}  y = MatMul(w, v)"
    queries, keys = mask.shape
    zero = {"zero": 0.0} if cleans else {}
    return graph(text, q=normal(2, queries, 8), k=normal(2, 8, keys), v=normal(2, keys, 6), mask=mask, **zero)


@pytest.mark.parametrize("cleans", [False, True], ids=["keeps-nan", "zeroes-nan"])
@pytest.mark.parametrize("queries", [5, 7], ids=["few-queries", "tiles"])
def test_an_online_softmax_meets_infinities(gpu, queries, cleans):
    mask = np.zeros((queries, 150), np.float32)
    mask[0, :140] = -np.inf  # whole tiles are hidden before the first key that counts
    mask[1] = -np.inf
    mask[2, 149] = 1000  # the highest logit comes last
    mask[3, 70] = np.nan
    case = masked_attention(mask, cleans)
    pair = gpu.compile(case)
    assert pair.inspect()["kernel_calls"] == 1

    scores = case.inputs["q"] @ case.inputs["k"] + mask
    with np.errstate(invalid="ignore"):
        powers = np.exp(scores - scores.max(2, keepdims=True))
    shares = powers / powers.sum(2, keepdims=True)
    expected = (np.nan_to_num(shares) if cleans else shares) @ case.inputs["v"]
    assert_close(pair.run(case.inputs), {"y": expected})


def test_attention_skips_hidden_tiles(gpu):
    case = masked.model(["window"])
    pair = gpu.compile(case)
    assert masked.kernels_named("visibility") == 1
    masked.check_outlier_and_nan(case, pair, 70, 90)


@pytest.mark.parametrize("rows", [3, 9])
def test_sums_of_nothing_are_zero(gpu, rows):
    attention = gpu.compile(masked_attention(normal(rows, 7), cleans=False).freed([7]), prefix="attention")
    outputs = attention.run(masked_attention(normal(rows, 0), cleans=False).inputs)
    assert_close(outputs, {"y": np.zeros((2, rows, 6), np.float32)})

    product = gpu.compile(op("MatMul", normal(rows, 7), normal(7, 4)).freed([7]), prefix="product")
    assert_close(
        product.run({"x0": normal(rows, 0), "x1": normal(0, 4)}), {"y0": np.zeros((rows, 4), np.float32)}
    )


@pytest.mark.parametrize("free", [[], [2100]], ids=["fixed", "free"])
def test_both_devices_write_parts_of_one_concatenation(gpu, free):
    text = "a = Exp(x)  b = Mod<fmod = 1>(u, v)  c = Neg(b)  d = Tanh(z)  y = Concat<axis = 0>(a, c, d)"
    case = graph(text, x=normal(20, 2100), u=normal(2, 2100), v=uniform(2, 2100), z=normal(1, 2100))
    assert answers(gpu, case.freed(free)).inspect()["cpu_calls"] == 1
