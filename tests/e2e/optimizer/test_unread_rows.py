"""skip-unread-rows: what lies before a slice or a gather is computed only for the rows that it picks."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import (
    Case,
    assert_close,
    compile_case,
    constant,
    graph,
    normal,
    reference,
    refused,
    save_npz,
    uniform,
    weights,
)
from harness.decoders import caches, decoder, step_inputs, whole_answer


def product_shapes():
    return re.findall(r"float32\[([^]]*)\][^=]* = matmul", Path("model.graph").read_text())


def test_gathers_at_positions_from_data():
    picks = {
        "shared": "Gather <axis = 1> ({}, two_places)",
        "by_sample": "GatherND <batch_dims = 1> ({}, one_each)",
        "pairs": "GatherND({}, places)",
        "elements": "GatherElements <axis = 1> ({}, spread)",
    }
    nodes = "wide = Unsqueeze(one_each, two)  spread = Expand(wide, row)"
    for name in [*picks, "flat"]:
        nodes += f" p_{name} = MatMul(x, w_{name})  n_{name} = LayerNormalization(p_{name}, gain)"
    nodes += "".join(f" {name} = {pick.format(f'n_{name}')}" for name, pick in picks.items())
    case = graph(
        f"{nodes} merged = Flatten <axis = 2> (n_flat)  flat = Gather(merged, two_places)",
        {f"w_{name}": weights(6, 7) for name in [*picks, "flat"]},
        x=normal(3, 10, 6),
        two_places=np.int64([9, -4]),
        one_each=np.int64([[0], [-1], [4]]),
        places=np.int64([[2, 3], [0, 9], [2, 3], [-2, 0]]),
        gain=weights(7),
        two=[2],
        row=[1, 1, 7],
    )
    pair = compile_case(case, "--dump-code graph --checked")
    assert sorted(product_shapes()) == ["2, 1, 7", "3, 1, 7", "3, 1, 7", "3, 2, 7", "4, 1, 7"]
    assert_close(pair.run(case.inputs), reference(case))

    save_npz("bad.npz", case.fed(one_each=[[0], [10], [4]]).inputs)
    refused("run model.json -i bad.npz", "an index is out of range")


@pytest.mark.parametrize("flags", ["", "--cache past.*=present.*"], ids=["plain", "cached"])
def test_the_last_token_of_a_decoder(flags):
    model = decoder("exported").model
    nodes = "final = Constant <value_int = -1> ()  prediction = Gather <axis = 1> (logits, final)"
    model.graph.node.extend(onnx.parser.parse_graph(f"g () => () {{ {nodes} }}").node)
    model.graph.output[0].name = "prediction"
    text = np.arange(9)[None] % 7
    case = Case(model, step_inputs(text, 0, 9) | caches(1, 0))
    pair = compile_case(case, f"--dump-code graph --dim batch=1 {flags}")

    scores, mixed, logits = product_shapes()[-3:]
    assert re.match(r"1, \d+, 1, ", scores)
    assert re.match(r"1, \d+, 1, ", mixed)
    assert logits.startswith("1, 1, ")
    expected = whole_answer(text)
    expected["prediction"] = expected.pop("logits")[:, -1]
    assert_close(pair.run(case.inputs), expected)


def test_slices_go_back_only_through_what_is_row_wise():
    """Each chain starts with a product of its own, and ends with a slice of a few rows."""
    chains = {
        "mixed": "m = Softmax <axis = 1> ({})",
        "joined": "m = Concat <axis = 1> ({}, side)",
        "widened": "m = Concat <axis = 2> ({}, x)",
        "placed": "m = Add({}, positions)",
        "quantized": "q = QuantizeLinear({}, steps)  m = DequantizeLinear(q, steps)",
        "merged": "t = Transpose <perm = [1, 0, 2]> ({})  f = Flatten <axis = 2> (t)  p = MatMul(f, square)"
        "  r = Reshape(p, rows_first)  m = Transpose <perm = [1, 0, 2]> (r)",
        "misaligned": "m = Reshape({}, other_rows)",
    }
    nodes = ""
    for name, chain in chains.items():
        own = re.sub(r"\b([mqtfpr])\b", rf"\1_{name}", chain).format(f"a_{name}")
        nodes += f" a_{name} = MatMul(x, w_{name}) {own} {name} = Slice(m_{name}, start, end, axis, step)"
    case = graph(
        nodes,
        {f"w_{name}": weights(6, 4) for name in chains},
        x=normal(3, 12, 6),
        side=normal(3, 2, 4),
        positions=weights(12, 4),
        steps=constant(uniform(12) / 32),
        square=weights(4, 4),
        rows_first=[12, 3, 4],
        other_rows=[3, 16, 3],
        start=[11],
        end=[2],
        axis=[1],
        step=[-4],
    )
    pair = compile_case(case, "--dump-code graph")
    assert sorted(product_shapes()) == ["3, 12, 4"] * 3 + ["3, 3, 4"] * 4 + ["9, 4"]
    assert_close(pair.run(case.inputs), reference(case))


def test_a_slice_that_also_reverses_the_channels():
    case = graph(
        "a = MatMul(x, w)  y = Slice(a, starts, ends, axes, steps)",
        x=normal(3, 12, 6),
        w=weights(6, 4),
        starts=[0, -1],
        ends=[2, -5],
        axes=[1, 2],
        steps=[1, -1],
    )
    pair = compile_case(case, "--dump-code graph")
    assert product_shapes() == ["3, 2, 4"]
    assert_close(pair.run(case.inputs), reference(case))


def test_a_free_number_of_picks_may_exceed_the_rows():
    text = "x = Relu(nodes)  a = MatMul(x, w)  y = Gather(a, edges)"
    case = graph(text, nodes=normal(1000, 6), w=weights(6, 4), edges=np.arange(5000) // 5).freed([5000])
    compile_case(case, "--dump-code graph")
    assert product_shapes() == ["1000, 4"]
