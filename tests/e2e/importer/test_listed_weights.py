"""Weights that an exporter listed as inputs cost nothing, and can still be replaced."""

import numpy as np
from onnx import helper

from harness import (
    assert_close,
    compile_case,
    graph,
    ingot_json,
    normal,
    reference,
    refused,
    uniform,
    weights,
)


def listing_its_weights(case):
    proto = case.model.graph
    proto.input.extend(helper.make_tensor_value_info(w.name, w.data_type, w.dims) for w in proto.initializer)
    return case


def network():
    text = """c = Conv(x, w, bias)  n = BatchNormalization(c, scale, shift, mean, variance)
        m = Mul(n, gain)  s = Squeeze(m, axes)  y = Reshape(s, shape)"""
    statistics = {name: weights(64) for name in ["scale", "shift", "mean"]}
    statistics["variance"] = list(uniform(64) ** 2 + 1)
    return graph(
        text,
        statistics,
        x=normal(1, 128, 4, 4),
        w=weights(64, 128, 1, 1),
        bias=weights(64),
        gain=weights(4),
        axes=[0],
        shape=[64, -1],
    )


def test_a_run_that_gives_none_has_the_kernels_and_weights_of_constants():
    network().save("plain.onnx")
    listing_its_weights(network()).save("listed.onnx")
    plain, listed = (ingot_json(f"compile {name}.onnx -o {name}") for name in ["plain", "listed"])
    assert listed["kernel_calls"] == plain["kernel_calls"]
    assert listed["weight_bytes"] < 1.1 * plain["weight_bytes"]


def test_small_ones_need_no_flag():
    case = listing_its_weights(network())
    pair = compile_case(case)
    for feed in [{}, {"gain": normal(4)}, {"shape": np.int64([-1, 8])}]:
        assert_close(pair.run(case.fed(**feed).inputs), reference(case.fed(**feed)))


def test_large_ones_need_the_flag_that_the_refusal_names():
    case = listing_its_weights(network())
    compile_case(case)
    other = case.fed(w=normal(64, 128, 1, 1))
    other.save()
    refused("run model.json -i inputs.npz", "--overridable w")
    pair = compile_case(case, "--overridable w")
    assert_close(pair.run(other.inputs), reference(other))
    assert_close(pair.run(case.inputs), reference(case))
    refused("compile model.onnx -o model --overridable x", '--overridable names "x"')
