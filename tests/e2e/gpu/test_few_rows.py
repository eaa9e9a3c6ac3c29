"""The GPU's templates for products of a few rows and for attention of a few queries."""

import json
import re
from pathlib import Path

import numpy as np

from harness import assert_close, compile_case, constant, graph, normal, op, reference, weights
from harness.sweeps import side_by_side
from optimizer import test_masked_attention as masked
from optimizer.test_weights import FREE, NBits, exact_answers, n_bits_products, with_rows


def products_of_few_rows():
    """Weights along the depth and across the columns, as floats, as halves and as codes."""
    halves = constant(np.float32(np.float16(normal(136, 10))))
    return [
        graph(
            "s = Abs(x)  p = Gemm(s, w, b)  y = Relu(p)", x=normal(1, 301), w=weights(301, 19), b=weights(19)
        ),
        op("MatMul", normal(3, 136), halves),
        op("MatMul", normal(2, 1, 135), normal(2, 135, 12)),
        op("Conv", normal(2, 24, 1, 1), weights(6, 24, 1, 1), weights(6)),
        NBits(200, 22, 4, 32, "packed").case(rows=1),
        NBits(64, 17, 8, 16).case(rows=2),
    ]


def attentions_of_few_queries():
    """Three heads share their keys in the first, and the second is cut into parts."""
    mask = np.where(np.arange(301) % 100 < 70, normal(2, 301), -np.inf)
    return [
        op("Attention", normal(1, 6, 1, 24), normal(1, 2, 37, 24), normal(1, 2, 37, 10), opset=23),
        op("Attention", normal(1, 1, 2, 8), normal(1, 1, 301, 8), normal(1, 1, 301, 8), mask, opset=23),
    ]


def templates():
    return {name.rpartition("_")[0] for name in json.loads(Path("model.json").read_text())["kernels"]}


def test_narrow_weights_serve_any_number_of_rows(gpu):
    products = n_bits_products()
    case = side_by_side(product.case() for product in products)
    pair = gpu.compile(case.freed([FREE]))
    assert templates() >= {"matmul", "matvec"}
    for rows in [0, 1, 3, 4, 5]:
        fed = with_rows(case, rows)
        assert_close(pair.run(fed.inputs), exact_answers(fed, products))


def test_both_templates_read_one_copy_of_the_weights():
    case = op("MatMul", normal(FREE, 256), weights(256, 128)).freed([FREE])
    pair = compile_case(case, "--target cuda")
    assert templates() >= {"matmul", "matvec"}
    assert pair.inspect()["weight_bytes"] == 256 * 128 * 4


def test_a_cache_of_any_length_is_read_in_whole_vectors():
    text = """keys = Concat<axis = 2>(past_k, k)  values = Concat<axis = 2>(past_v, v)
        y = Attention(q, keys, values)"""
    operands = {name: normal(1, 2, 1, 16) for name in "qkv"} | {
        f"past_{name}": normal(1, 2, 7, 16) for name in "kv"
    }
    case = graph(text, operands, outputs=["y", "keys", "values"], opset=23).freed([7])
    compile_case(case, "--target cuda --cache past_k=keys --cache past_v=values --dump-code ptx")
    kernels = Path("model.ptx").read_text().split(".entry ingot_")
    loads = re.findall(r"ld\.global\S+", next(text for text in kernels if text.startswith("few_queries")))
    assert {".v4." in load for load in loads} == {True}


def test_what_is_not_finite_reaches_only_its_own_results(gpu):
    w, x = normal(37, 9), normal(3, 37)
    w[36, 8], x[2, 36] = np.inf, np.nan  # both lie next to the padding
    case = side_by_side([op("MatMul", x, constant(w)), op("MatMul", x, w)])
    assert_close(gpu.compile(case).run(case.inputs), reference(case))


def test_a_large_activation_with_a_weight_of_zero_costs_no_precision(gpu):
    product = NBits(64, 16)
    case = product.case(rows=1)
    x = case.inputs["x0"]
    x[0, 0, np.flatnonzero(product.matrix == 0)[0] // 16] = 1e9
    spared = abs(x @ product.matrix) < 1e3
    assert spared.any()
    y = gpu.compile(case).run(case.inputs)["y0"]
    assert_close({"y": y[spared]}, {"y": np.float32(x @ product.matrix)[spared]})


def test_a_long_sum_does_not_drift(gpu):
    case = op("MatMul", normal(1, 7), normal(7, 1)).freed([7])
    depth = 1 << 18
    inputs = {"x0": np.full((1, depth), 0.1, np.float32), "x1": np.ones((depth, 1), np.float32)}
    assert_close(gpu.compile(case).run(inputs), {"y0": np.float32([[0.1]]) * depth}, 5e-7)


def test_few_queries_skip_hidden_keys_in_parts(gpu):
    case = masked.model(["window", "data"])
    pair = gpu.compile(case)
    assert templates() >= {"few_queries", "merge", "attention"}
    for queries, keys in [(1, 1), (2, 70), (1, 700)]:
        masked.check_feed(case, pair, masked.inputs(queries, keys))
    masked.check_outlier_and_nan(case, pair, 1, 300)
