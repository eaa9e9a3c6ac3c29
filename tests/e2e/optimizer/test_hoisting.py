"""Work that moves out of loops, and rounds that are counted before they run."""

import re
from pathlib import Path

import numpy as np

from harness import assert_close, compile_case, constant, graph, normal, reference, refused, save_npz, weights


def compiled(case):
    """The pair, and the lines of the optimised graph that lie in loops."""
    pair = compile_case(case, "--dump-code graph")
    depths, inside = [], []
    for line in Path("model.graph").read_text().splitlines():
        word = line.split("(")[0].strip()
        if word in ("if", "loop"):
            depths.append(word)
        elif word == "end":
            depths.pop()
        elif "loop" in depths:
            inside.append(line)
    return pair, inside


def count(kind, lines):
    return sum(f"= {kind}(" in line for line in lines)


def assert_right(pair, *cases):
    for case in cases:
        assert_close(pair.run(case.inputs), reference(case))


def test_invariant_work_runs_once_and_only_if_the_loop_does():
    text = """
        y = Loop(n, "", x) <body = b (int64 i, bool c, u) => (d, next) {
            d = Identity(c)
            square = MatMul(m, m)  picked = Gather(square, index)  huge = Expand(picked, shape)
            running = CumSum(huge, zero)  total = ReduceMean(running)
            tiled = Tile(w, repeats)  wide = MatMul(u, tiled)  mean = ReduceMean(wide)
            more = Add(u, total)  next = Add(more, mean) }>"""
    values = {"n": np.int64(3), "x": normal(1, 4), "m": normal(4, 4), "index": np.int64(2)}
    case = graph(text, values, shape=np.int64([5, 4]), zero=0, w=weights(4, 8), repeats=[1, 2100])
    pair, inside = compiled(case)
    assert (count("matmul", inside), count("routine", inside)) == (1, 0)
    assert re.search(r"constant %\d+: float32\[4, 16800\]", Path("model.graph").read_text())
    assert_right(pair, case)
    hopeless = case.fed(n=np.int64(0), index=np.int64(9), shape=np.int64([1 << 44, 4]))
    assert_close(pair.run(hopeless.inputs), {"y": case.inputs["x"]})


def test_random_numbers_are_drawn_in_each_round():
    text = """y = Loop(n, "") <body = b (int64 i, bool c) => (d, row) {
        d = Identity(c)  drawn = RandomUniform<shape = [4]>()  row = Neg(drawn) }>"""
    case = graph(text, n=np.int64(5))
    assert len(np.unique(compile_case(case).run(case.inputs)["y"])) == 20


def test_a_while_loop_as_tf2onnx_writes_it():
    """It carries its counter, its limit and its weights, and compares as floats."""
    text = """
        limit = Cast<to = 1>(steps)  go = Less(none, limit)
        t, h, s, ws, all = Loop(most, go, zero, h0, steps, w) <
            body = b (int64 i, bool c, t0, h1, s1, w1) => (d, t1, h2, s2, w2, row) {
                t1 = Add(t0, one)  s2 = Identity(s1)  w2 = Identity(w1)
                xt = Gather(x, t0)  a = MatMul(xt, w1)  r = MatMul(h1, u)  z = Add(a, r)  h2 = Tanh(z)
                row = Identity(h2)  p = Cast<to = 1>(t1)  q = Cast<to = 1>(s1)  d = Less(p, q) }>"""
    values = {"x": normal(6, 2, 5), "h0": normal(2, 7), "steps": np.int32(6), "most": np.int64(99)}
    constants = {"none": 0.0, "w": weights(5, 7), "u": weights(7, 7)}
    case = graph(text, values | constants, zero=constant(np.int32(0)), one=constant(np.int32(1))).freed(
        [6, 2]
    )
    pair, inside = compiled(case)
    assert count("matmul", inside) == 1
    assert not any("read_size" in line for line in inside)
    assert_right(pair, case, case.fed(steps=np.int32(1)), case.fed(most=np.int64(4)))
    for idle in case.fed(steps=np.int32(-3)), case.fed(most=np.int64(0), x=normal(0, 2, 5)):
        outputs = pair.run(idle.inputs)
        assert (outputs["t"], outputs["all"].shape) == (0, (0, 2, 7))
    save_npz("inputs.npz", case.fed(steps=np.int32(7)).inputs)
    refused("run model -i inputs.npz", "Gather", "out of range")


def test_products_of_what_the_counter_picks():
    text = """
        h, g = Scan<num_scan_inputs = 2, scan_input_axes = [1, 0], scan_input_directions = [1, 0],
            body = b (h1, g1, xt, vt) => (h2, g2) {
                scaled = Relu(xt)  both = Concat<axis = 1>(scaled, xt, h1, xt)
                z = MatMul(both, w)  h2 = Tanh(z)
                a = MatMul(left, vt)  r = Relu(a)  e = MatMul(r, right)  g2 = Add(e, g1) }>(h0, g0, x, v)
        rows = SplitToSequence<keepdims = 0>(v)
        k, down = Loop(n, "", last, g0) <body = b (int64 i, bool c, k1, u) => (d, k2, next) {
            d = Identity(c)  k2 = Sub(k1, one)  row = SequenceAt(rows, k1)  p = MatMul(row, right)
            twice = Add(u, u)  next = Add(twice, p) }>"""
    values = {"x": normal(2, 6, 3), "v": normal(6, 4), "h0": normal(2, 5), "g0": normal(7), "n": np.int64(9)}
    matrices = {"w": weights(14, 5), "left": weights(4, 4), "right": normal(4, 7)}
    case = graph(text, values | matrices, last=5, one=1).freed([6, 2])
    pair, inside = compiled(case)
    assert count("matmul", inside) == 1
    assert_right(pair, case, case.fed(n=np.int64(0)))
    save_npz("inputs.npz", case.fed(n=np.int64(100_000)).inputs)
    refused("run model -i inputs.npz", "position -7 is out of range")


def test_a_loop_that_may_stop_early_looks_no_further():
    text = """y = Loop(most, go, h) <body = b (int64 i, bool c, u) => (d, next) {
        xt = Gather(x, i)  p = MatMul(xt, w)  next = Add(u, p)  d = Gather(goes_on, i) }>"""
    values = {"x": normal(3, 4), "h": normal(5), "goes_on": np.bool_([1, 1, 0])}
    case = graph(text, values, most=1 << 40, go=True, w=weights(4, 5))
    assert_right(compile_case(case), case)


def test_a_body_that_is_sure_to_fail_compiles():
    text = """y, s = Loop(n, "", x, shape) <body = b (int64 i, bool c, u, s1) => (d, next, s2) {
        d = Identity(c)  s2 = Identity(s1)  next = Reshape(u, s1) }>"""
    case = graph(text, n=np.int64(0), x=normal(3), shape=[4])
    assert_close(compile_case(case).run(case.inputs), {"y": case.inputs["x"], "s": np.int64([4])})


def test_counters_wrap_and_round_as_their_types_do():
    text = """
        t, signs, own_signs = Loop(n, "", zero) <body = b (int64 i, bool c, t1) => (d, t2, sign, own_sign) {
            j = Cast<to = 6>(i)  own_hash = Mul(j, factor)  own_sign = Less(own_hash, zero)
            d = Identity(c)  t2 = Add(t1, one)  hash = Mul(t1, factor)  sign = Less(hash, zero) }>
        last_hash = Mul(t, factor)  last_sign = Less(last_hash, zero)
        k = Loop(n, yes, far) <body = b (int64 i, bool c, k1) => (d, k2) {
            k2 = Add(k1, one)  p = Cast<to = 1>(k2)  q = Cast<to = 1>(limit)  d = Less(p, q) }>"""
    numbers = {"zero": 0, "one": 1, "factor": 1103515245, "far": 1 << 27}
    constants = {name: constant(np.int32(number)) for name, number in numbers.items()}
    case = graph(text, constants, n=np.int64(30), limit=np.int32((1 << 27) + 20), yes=True)
    assert_right(compile_case(case), case)


def test_counters_stay_right_for_millions_of_rounds():
    text = """
        last, wrapped = Loop(n, "", zero, no) <body = b (int64 i, bool c, l1, w1) => (d, l2, w2) {
            d = Identity(c)  f = Cast<to = 1>(i)  l2 = Cast<to = 6>(f)
            j = Cast<to = 6>(i)  hash = Mul(j, factor)  w2 = Less(hash, zero) }>"""
    constants = {"zero": constant(np.int32(0)), "factor": constant(np.int32(200))}
    case = graph(text, constants, n=np.int64((1 << 24) + 2), no=False)
    expected = {"last": np.array(1 << 24, np.int32), "wrapped": np.array(True)}
    assert_close(compile_case(case).run(case.inputs), expected)


def test_a_counter_that_outgrows_its_float_is_reported():
    text = """
        k = Loop("", yes, zero) <body = b (int64 i, bool c, k1) => (d, k2) {
            k2 = Add(k1, one)  p = Cast<to = 1>(k2)  q = Cast<to = 1>(limit)  d = Less(p, q) }>"""
    constants = {"zero": constant(np.int32(0)), "one": constant(np.int32(1))}
    case = graph(text, constants, limit=np.int32((1 << 24) + 1), yes=True)
    pair = compile_case(case)
    assert pair.run({"limit": np.array((1 << 24) - 1, np.int32)})["k"] == (1 << 24) - 1
    save_npz("inputs.npz", case.inputs)
    refused("run model -i inputs.npz", "compares its counter in float32")
