"""MatMulBnb4: its answers, and that its weights stay four bits wide."""

import numpy as np
import pytest

from harness import (
    check,
    check_each,
    compile_case,
    constant,
    graph,
    integers,
    normal,
    op,
    reference,
    refused,
    uniform,
)
from harness.sweeps import side_by_side


def parts(depth, columns, block):
    count = depth * columns
    return integers(-(-count // 2), low=0, high=256, dtype=np.uint8), uniform(-(-count // block))


def product(x, columns, block, kind, given=constant, **attributes):
    sizes = {"K": x.shape[-1], "N": columns, "block_size": block, "quant_type": kind} | attributes
    return op(
        "MatMulBnb4", x, *map(given, parts(x.shape[-1], columns, block)), domain="com.microsoft", **sizes
    )


@pytest.mark.parametrize("kind", [0, 1], ids=["fp4", "nf4"])
def test_any_number_of_rows(kind):
    case = product(normal(13, 128), 70, 64, kind).freed([13])
    check_each(case, *({"x0": normal(rows, 128)} for rows in [1, 3, 50]))


def test_blocks_that_run_across_rows_and_weights_from_data():
    cases = [
        product(normal(2, 3, 40), 9, 16, 1),
        product(normal(2, 7), 5, 32, 0),
        product(normal(2, 7), 5, 16, 1, np.asarray),
    ]
    check(side_by_side(cases))


def test_without_transb_the_matrix_is_taken_as_it_is_stored():
    case, x = product(np.eye(32, dtype=np.float32), 32, 16, 1), normal(32, 32)
    stored = reference(case)["y0"].T
    node = case.model.graph.node[0]
    node.attribute.add(name="transB", i=0, type=node.attribute[0].type)
    check(case.fed(x0=x), expected={"y0": x @ stored})


def test_products_of_one_input_keep_their_own_levels():
    nodes, values = "", {"x": normal(2, 64)}
    for k, kind in enumerate([0, 1, 1]):
        values[f"q{k}"], values[f"s{k}"] = map(constant, parts(64, 32, 64))
        attributes = f"K = 64, N = 32, block_size = 64, quant_type = {kind}"
        nodes += f"y{k} = com.microsoft.MatMulBnb4 <{attributes}> (x, q{k}, s{k})  "
    check(graph(nodes, values))


def test_the_weights_stay_narrow():
    assert compile_case(product(normal(1, 512), 256, 64, 1)).inspect()["weight_bytes"] < 0.6 * 512 * 256


@pytest.mark.parametrize(
    ("attributes", "message"),
    [({"quant_type": 2}, "quant_type is 2"), ({"N": 9}, "the codes"), ({"block_size": 32}, "the scales")],
)
def test_bad_nodes_are_named(attributes, message):
    product(normal(2, 32), 8, 16, 0, **attributes).save()
    refused("compile model.onnx -o model", "matmulbnb4", message)
