"""What the generic loop nest and the products choose by the sizes of a run, and how long sums are split."""

import re
from pathlib import Path

import numpy as np

from harness import assert_close, compile_case, graph, integers, normal, op, reference, together, weights


def check_sizes(make_case, sizes, flags=""):
    """The dimensions of the first of `sizes` are free."""
    free = make_case(sizes[0]).freed([sizes[0]])
    pair = compile_case(free, f"--dump-code graph,loop {flags}")
    for size in sizes:
        case = make_case(size)
        assert_close(pair.run(case.inputs, "--threads 2"), reference(case), what=f"for {size}")


def test_vectors_leave_a_free_axis_that_is_1():
    def case(n):
        return together(
            graph("s = Add(x, b)  y = Tanh(s)", x=normal(5, 37, n), b=normal(37, 1)),
            op("Softmax", normal(5, 37, n), axis=1),
            op("ReduceMax", normal(37, 21, n), [0]),
        )

    check_sizes(case, [3, 1, 2, 70])
    assert len(re.findall(r"^    if n\.\d+ == 1 \{", Path("model.loop").read_text(), re.MULTILINE)) >= 2


def test_vectors_stay_within_the_heads_that_a_reshape_joins():
    scale = weights(72)

    def case(n):
        joined = "n = Neg(x)  t = Transpose <perm = [0, 2, 1, 3]> (n)  r = Reshape(t, shape)"
        shared = {"x": normal(5, 3, n, 24), "shape": [0, 0, 72], "scale": scale}
        return together(
            graph(f"{joined}  y = LayerNormalization(r, scale)", **shared),
            graph(f"{joined}  y = Mul(r, scale)", **shared),
        )

    check_sizes(case, [7, 1, 90])
    assert not re.search(r", 72\] laid out", Path("model.graph").read_text())


def test_a_lone_row_takes_panels_side_by_side():
    shapes = [(19, 168), (40, 230), (5, 33)]
    parameters = [{"w": weights(*shape), "b": weights(shape[1])} for shape in shapes]

    def case(n):
        layers = zip(shapes, parameters, strict=True)
        return together(*(graph("y = Gemm(x, w, b)", x=normal(n, k), **p) for (k, _), p in layers))

    check_sizes(case, [7, 1, 2], "--target 'llvm -mcpu=x86-64-v3'")
    check_sizes(case, [7, 1])


def test_long_sums_with_few_results_are_split_alike_for_any_threads():
    prime = 70001
    with_nan = normal(prime)
    with_nan[-1] = np.nan
    inputs = [normal(prime) + 1, with_nan, integers(prime, 3), normal(300, 400) + 1, normal(1, 70000)]
    expected = [
        inputs[0].sum(dtype=np.float64),
        np.nan,
        inputs[2].min(0),
        inputs[3].mean(dtype=np.float64),
        inputs[4] - np.log(np.exp(inputs[4], dtype=np.float64).sum()),
    ]
    case = together(
        op("ReduceSum", inputs[0], keepdims=0),
        op("ReduceMax", inputs[1], keepdims=0),
        op("ReduceMin", inputs[2], [0], keepdims=0),
        op("ReduceMean", inputs[3], keepdims=0),
        op("LogSoftmax", inputs[4]),
    )
    for variant in case, case.freed([300]):
        pair = compile_case(variant, "--dump-code graph")
        assert Path("model.graph").read_text().count("= reduce(") == 2 * 7
        one, three = (pair.run(case.inputs, f"--threads {threads}") for threads in (1, 3))
        for output, wanted in zip(case.model.graph.output, expected, strict=True):
            np.testing.assert_allclose(one[output.name], wanted, rtol=1e-5)
            np.testing.assert_array_equal(one[output.name], three[output.name])


def test_tasks_grow_with_the_work():
    compile_case(op("Tanh", normal(1 << 23)), "--dump-code loop")
    assert int(re.search(r"parallel task in (\d+)", Path("model.loop").read_text())[1]) > 64
