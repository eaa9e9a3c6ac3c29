"""The corners of the GPU's schedules, which CUDA and OpenCL share."""

from pathlib import Path

import numpy as np
import pytest

from cuda_rig.machines import NEWEST
from harness import assert_close, constant, graph, integers, normal, op, reference, uniform, weights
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
    case = op("MatMul", normal(128, 1000), weights(1000, 60))
    answers(gpu, case, f"cuda -arch={architecture} -processors=1")
    ptx = Path("model.ptx").read_text()
    assert ("cp.async" in ptx, ".extern .shared" in ptx) == (has_more_memory, has_more_memory)


@pytest.mark.parametrize("processors", [1, 132], ids=["large-tiles", "small-tiles"])
def test_halves_lie_either_way_in_shared_memory(gpu, processors):
    """Whole numbers, so that every sum is exact."""

    def x(*shape):
        return integers(*shape, low=-2, high=3).astype(np.float16)

    cases = [
        op("Gemm", x(*[136, 72][::a]), x(*[72, 48][::b]), transA=int(a < 0), transB=int(b < 0))
        for a, b in [(1, 1), (-1, -1)]
    ]
    cases.append(op("Conv", x(1, 3, 17, 16), constant(x(24, 3, 3, 3)), strides=[2, 2], pads=[1, 1, 1, 1]))
    answers(gpu, side_by_side(cases), f"{NEWEST} -processors={processors}", tolerance=0)
    assert "x4.trans" in Path("model.ptx").read_text()


@pytest.mark.parametrize(("architecture", "instruction"), [("sm_75", "dp4a"), ("sm_80", "m16n8k32")])
def test_sums_of_bytes_are_exact(gpu, architecture, instruction):
    case = integer.cases()
    pair = gpu.compile(case, f"cuda -arch={architecture} -processors=2")
    assert instruction in Path("model.ptx").read_text()
    integer.assert_equal(pair.run(case.inputs), integer.plain_outputs(case))


def test_tensor_cores_keep_hidden_keys_out(gpu):
    """The rows of the first tile of queries see nothing but keys that are hidden by a finite bias."""
    q, k, v = (normal(1, 2, length, 24, dtype=np.float16) for length in [40, 300, 300])
    bias = np.where(np.arange(300) % 200 < 130, -np.inf, normal(40, 300)).astype(np.float16)
    bias[:16] = np.where(np.isinf(bias[:16]), -np.inf, -2048)
    with np.errstate(invalid="ignore"):
        logits = np.float16(np.float16(np.float32(q) @ np.float32(k).swapaxes(2, 3)) + bias).astype(float)
    powers = np.exp(logits - logits.max(3, keepdims=True))
    expected = np.float16(powers / powers.sum(3, keepdims=True) @ v)

    text = """t = Transpose<perm = [0, 1, 3, 2]>(k)  s = MatMul(q, t)  z = Add(s, bias)
        p = Softmax(z)  y = MatMul(p, v)"""
    case = graph(text, q=q, k=k, v=v, bias=bias)
    pair = gpu.compile(case)
    assert masked.kernels_named("visibility") == 1
    k[..., 129, :], v[..., 129, :], v[..., 200, 3] = np.nan, np.inf, np.nan
    assert_close(pair.run(case.inputs | {"k": k, "v": v}), {"y": expected}, 4e-3)


def test_tf32_attention_takes_each_mask(gpu):
    case = masked.model(["window", "data"])
    pair = gpu.compile(case, f"{NEWEST} -tensor-cores=tf32")
    masked.check_feed(case, pair, masked.inputs(35, 150), tolerance=4e-3)


def test_a_checked_build_guards_what_tensor_cores_read(gpu):
    q = normal(1, 1, 20, 16, dtype=np.float16)
    case = side_by_side([op("Attention", q, q, q, is_causal=1, opset=23), op("MatMul", q, q[0, 0].T.copy())])
    expected = gpu.compile(case).run(case.inputs)
    assert_close(gpu.compile(case, flags="--checked").run(case.inputs), expected, 0)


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
