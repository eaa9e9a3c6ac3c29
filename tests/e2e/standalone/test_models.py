"""Whatever a plan can do, an archive does with the pair's bytes."""

import platform
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import ROOT, Case, assert_close, constant, graph, normal, parsed, reference, weights
from harness.forests import mixed_forest
from harness.standalone import StatusError, check_static, compile_static

SCAN = """s, rows = Scan <num_scan_inputs = 1, body = b (float[8] h, float[8] x) => (h2, o) {
    p = MatMul(h, w)  t = Add(p, x)  h2 = Tanh(t)  o = Neg(h2) }> (h0, xs)  y = Relu(rows)"""


def takes_a_capacity(archive):
    return "capacity" in archive.header.functions["arena_bytes"]


def test_a_scan_of_any_length_needs_no_capacity():
    case = graph(SCAN, h0=normal(8), xs=normal(7, 8), w=weights(8, 8)).freed([7])
    assert not takes_a_capacity(check_static(case, case.fed(xs=normal(100, 8))))


def test_an_axis_that_data_picks_does_not_inflate_the_arena():
    case = graph('y = DFT(x, "", axis)', x=normal(1, 10, 12, 1), axis=np.int64(1)).freed()
    archive = check_static(case, case.fed(axis=2))
    assert archive.call("arena_bytes", n10=100, n12=100, capacity=0, threads=1) < 1 << 20


def test_branches_and_a_loop_that_data_ends():
    text = """g (float[3] x, float limit, bool flag) => (doubled, history, chosen) {
      yes = Constant <value = bool {1}> ()
      doubled, history = Loop <body = b (int64 i, bool c, float[3] v) => (more, v2, row) {
        v2 = Add(v, v)  row = Exp(v)  total = ReduceL1 <keepdims = 0> (v2)  more = Less(total, limit)
      }> ("", yes, x)
      chosen = If <then_branch = t () => (float[6] a) { a = Concat <axis = 0> (x, doubled) },
                   else_branch = e () => (float[3] z) { z = Neg(x) }> (flag) }"""
    case = parsed(text, x=normal(3) / 1e6, limit=np.float32(9), flag=np.bool_(True))
    check_static(case, case.fed(limit=np.float32(0), flag=False))


@pytest.mark.parametrize("free", [[], [5, 12]])
def test_skipped_padding_needs_no_capacity(free):
    mask = np.float32(np.arange(12) < np.array([[12], [3], [7], [1], [5]]))
    nodes = """e = Neg(x)  h = MatMul(e, a)  r = Relu(h)  t = MatMul(r, b)  column = Unsqueeze(mask, two)
        is_live = Cast <to = 9> (column)  live = Where(is_live, t, zero)  y = ReduceSum(live, one)"""
    case = graph(
        nodes,
        x=normal(5, 12, 384),
        mask=mask,
        a=weights(384, 1536),
        b=weights(1536, 384),
        zero=0.0,
        one=[1],
        two=[2],
    )
    case = case.freed(free)
    archive = check_static(case, case.fed(mask=np.ones_like(mask)), flags="--dump-code graph")
    assert "read_size" in Path("net.graph").read_text()
    assert not takes_a_capacity(archive)


@pytest.mark.parametrize("flags", ["--weights int4", "--weights int8", "-O1 --checked"])
def test_flags(flags):
    nodes = "h = MatMul(x, a)  g = Gelu(h)  y = MatMul(g, b)"
    case = graph(nodes, x=normal(9, 128), a=weights(128, 96), b=weights(96, 64)).freed([9])
    check_static(case, case.fed(x=normal(1, 128)), flags=flags)


def test_the_reference_level_needs_no_libm():
    case = graph("s = Sin(x)  e = Exp(s)  y = Pow(e, x)", x=normal(40))
    assert_close(compile_static(case, "-O0").run(case.inputs), reference(case))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the fleet is of x86-64 CPUs")
def test_a_fleet():
    case = graph("c = Conv(x, w)  y = Relu(c)", x=normal(2, 8, 14, 14), w=weights(24, 8, 3, 3)).freed([2])
    check_static(case, flags="--target 'llvm -mcpu=x86-64,x86-64-v3,x86-64-v4'")


def test_a_forest():
    check_static(mixed_forest(200))


def test_a_pipeline_from_strings_to_labels():
    rows = {
        "plan": ["basic", "unheard of", "", "premium"],
        "region": ["north", "south", "unheard of", "é"],
        "months": np.float32([1, 40, 7, 2]),
        "monthly_fee": np.float32([80, 20, 55, 99]),
    }
    inputs = {name: np.array(column)[:, None] for name, column in rows.items()}
    archive = check_static(Case(onnx.load(ROOT / "samples/churn/model.onnx"), inputs))
    assert len(archive.header.sizes(inputs)) == 1
    assert '#define NET_OUTPUT_PROBABILITY_KEYS {"leaves", "stays"}' in Path("net.h").read_text()


def test_strings_that_the_model_does_not_know_stay_apart():
    text = """g (string[n] a, string[n] b) => (same, picked, kept) {
        known = Constant <value = string[1] {"known"}> ()  same = Equal(a, b)
        picked = Where(same, known, b)  kept = Compress(a, same) }"""
    words = np.array(["", "known", "know", "known ", *map(str, range(40))])
    case = parsed(text, a=np.repeat(words, len(words)), b=np.tile(words, len(words)))
    archive = check_static(case, case.fed(a=words[:0], b=words[:0]))
    with pytest.raises(StatusError, match="null"):
        archive.run(case.inputs, a=np.zeros(len(words) ** 2, np.uintp))


def test_a_default_is_a_constant():
    case = graph("y = Mul(x, gain)", x=normal(3), gain=constant([1.0, 2.0, 3.0]))
    case.model.graph.input.append(onnx.helper.make_tensor_value_info("gain", onnx.TensorProto.FLOAT, [3]))
    assert list(check_static(case).header.functions["run"]) == ["arena", "x", "y"]


def test_thousands_of_calls():
    """So many that the plan's code is compiled in a hurry."""
    nodes = " ".join(f"x{i + 1} = MatMul(x{i}, turn)" for i in range(2100))
    check_static(graph(nodes, x0=normal(2, 2), turn=constant([[0.6, 0.8], [-0.8, 0.6]])))
