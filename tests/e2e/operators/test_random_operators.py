"""Random operators: their distributions, and when they repeat. Fixed seeds keep these tests deterministic."""

import numpy as np
import pytest
from onnx import TensorProto

from harness import assert_close, compile_case, graph, normal, op, refused

COUNT = 200_000


def draw(case):
    return compile_case(case).run(case.inputs, "--seed 1")


def assert_follows(samples, quantiles, shares):
    """The share of samples below each quantile must be right to within five standard deviations."""
    below = (samples.reshape(-1, 1) < quantiles).mean(axis=0)
    np.testing.assert_allclose(below, shares, atol=2.5 / np.sqrt(samples.size))


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_distributions(dtype):
    text = (
        "u = RandomUniformLike<low = -1.0, high = 3.0>(x)  n = RandomNormalLike<mean = 1.0, scale = 2.0>(x)"
    )
    outputs = draw(graph(text, x=np.zeros((COUNT // 50, 50), dtype)).freed())
    u, n = outputs["u"], outputs["n"]
    assert u.dtype == n.dtype == dtype
    assert u.shape == n.shape == (COUNT // 50, 50)
    assert u.min() >= -1
    assert u.max() <= 3
    assert_follows(u, [-0.6, 0, 1, 2.6], [0.1, 0.25, 0.5, 0.9])
    assert_follows(n, [-3, -1, 1, 3, 5], [0.02275, 0.15866, 0.5, 0.84134, 0.97725])
    neighbours = [u.ravel()[1:], u.ravel()[:-1], n.ravel()[1:], n.ravel()[:-1]]
    np.testing.assert_allclose(np.corrcoef(neighbours), np.eye(4), atol=5 / np.sqrt(COUNT))


def test_bernoulli():
    y = draw(op("Bernoulli", np.tile(np.float32([0, 0.3, 1]), (COUNT, 1)), dtype=TensorProto.BOOL))["y0"]
    assert y.dtype == bool
    assert not y[:, 0].any()
    assert y[:, 2].all()
    assert_follows(y[:, 1], [1], [0.7])


def test_multinomial():
    logits = np.float32([[1000, -np.inf, 1000 + np.log(3)], [-np.inf, 0, -np.inf]])
    y = draw(op("Multinomial", logits, sample_size=COUNT))["y0"]
    assert y.dtype == np.int32
    assert set(y[0]) == {0, 2}
    assert set(y[1]) == {1}
    assert_follows(y[0], [1], [0.25])


def test_dropout_in_training():
    x = normal(COUNT)
    case = op("Dropout", x, np.float32(0.25), np.bool_(True), outputs=2)
    pair = compile_case(case)
    outputs = pair.run(case.inputs, "--seed 1")
    assert_follows(outputs["y1"], [1], [0.25])
    assert_close(outputs, {"y0": x * outputs["y1"] / np.float32(0.75), "y1": outputs["y1"]})
    assert_close(pair.run(case.inputs | {"x2": np.bool_(False)}), {"y0": x, "y1": np.full(COUNT, True)})
    case.fed(x1=np.float32(1)).save()
    refused("run model -i inputs.npz", "ratio")


def test_only_a_seed_repeats_numbers():
    text = """
        a = RandomUniform<shape = [100000]>()  b = RandomUniform<shape = [100000]>()
        own = RandomNormal<shape = [9], seed = 5.0>()
        rounds = Loop(n, "") <body = body (int64 i, bool c) => (d, r) {
            d = Identity(c)  r = RandomUniform<shape = [4], seed = 1.0>() }>"""
    case = graph(text, n=3)
    pair = compile_case(case)
    first = pair.run({}, "--seed 7 --threads 1")
    assert not np.array_equal(first["a"], first["b"])
    assert len(np.unique(first["rounds"])) == 12
    assert_close(pair.run({}, "--seed 7 --threads 3"), first, tolerance=0)
    assert_close(compile_case(case, "-O0", "plain").run({}, "--seed 7"), first)
    others = [first, pair.run({}, "--seed 8"), pair.run({}), pair.run({})]
    assert len({outputs["a"].tobytes() for outputs in others}) == len(others)
    assert len({outputs["own"].tobytes() for outputs in others}) == 1


def test_all_readers_see_one_draw():
    outputs = draw(graph("r = RandomNormal<shape = [5, 5]>()  t = Transpose(r)  y = Add(r, t)  z = Neg(r)"))
    assert_close({"y": outputs["y"]}, {"y": -(outputs["z"] + outputs["z"].T)})


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("RandomUniform", shape=[-2]), "-2"),
        (op("RandomNormalLike", np.int64([1])), "float type"),
        (op("Multinomial", normal(3)), "rank 1"),
    ],
)
def test_malformed(case, message):
    case.save()
    refused("compile model.onnx -o model", message)
