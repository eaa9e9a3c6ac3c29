"""Sequences and optionals inside a graph."""

import numpy as np
import pytest

from harness import assert_close, check, check_each, compile_case, graph, normal, reference, refused, weights

YES, NO = np.bool_(True), np.bool_(False)

EDITS = """
    s = SequenceConstruct(a, b)
    t = SequenceInsert(s, c, where)
    u = SequenceInsert(t, a)
    v = SequenceErase(u, gone)
    w = SequenceErase(v)
    picked = SequenceAt(u, at)
    count = SequenceLength(w)
    joined = ConcatFromSequence<axis = 1>(v)"""


def edits():
    positions = {"where": np.int64(1), "gone": np.int32(-4), "at": np.int64(-2)}
    return graph(EDITS, positions, a=normal(2, 3), b=normal(2, 5), c=normal(2, 1))


def test_positions_known_now_or_at_run_time():
    check_each(
        edits(),
        {"where": np.int64(-2), "gone": np.int32(3)},
        {"where": np.int64(2), "at": np.int64(0)},
        bind=True,
        free=[2, 5],
    )


@pytest.mark.parametrize("feed", [{"where": np.int64(3)}, {"gone": np.int32(4)}, {"at": np.int64(-5)}])
def test_a_position_out_of_range_stops_the_run(feed):
    case = edits()
    compile_case(case)
    case.fed(**feed).save()
    refused("run model -i inputs.npz", "position -?[345] is out of range")


def test_a_list_may_mix_ranks():
    check(
        graph(
            "s = SequenceConstruct(a, b)  t = SequenceErase(s, zero)  y = SequenceAt(t, zero)",
            a=normal(2),
            b=normal(3, 4),
            zero=0,
        )
    )


def test_splitting_and_joining():
    text = """
        ones = SplitToSequence<axis = 1>(x)  y0 = ConcatFromSequence<axis = 0>(ones)
        bare = SplitToSequence<axis = -2, keepdims = 0>(x)
        y1 = ConcatFromSequence<axis = -1, new_axis = 1>(bare)
        even = SplitToSequence<axis = 1>(x, size)  y2 = SequenceAt(even, last)  y3 = SequenceLength(even)
        odd = SplitToSequence<axis = 1>(x, sizes)  y4 = SequenceAt(odd, last)
        y5 = ConcatFromSequence<axis = 1>(odd)
        unbound = SplitToSequence<keepdims = 0>(x, one)  y6 = SequenceAt(unbound, last)"""
    case = graph(text, x=normal(2, 7, 5), size=np.int64(4), sizes=np.int64([2, 0, 5]), last=-1, one=1)
    check(case, bind=True, free=[7, 3])


def test_a_long_sequence():
    text = (
        "s = SplitToSequence<keepdims = 0>(x)  t = SequenceErase(s, at)  y = ConcatFromSequence<axis = 0>(t)"
    )
    check(graph(text, x=normal(5000, 2), at=77))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s = SplitToSequence(x, sizes)  y = SequenceLength(s)", "total length"),
        ("s = SplitToSequence(x, negative)  y = SequenceLength(s)", "length of a piece"),
        ("s = SplitToSequence(x, size)  y = ConcatFromSequence<axis = 1>(s)", "differ in shape"),
    ],
)
def test_bad_pieces_stop_the_run(text, message):
    case = graph(text, x=normal(5, 2), sizes=np.int64([2, 2]), negative=np.int64([6, -1]), size=np.int64(2))
    compile_case(case)
    case.save()
    refused("run model -i inputs.npz", message)


def test_a_loop_fills_and_reads_sequences():
    text = """
        none = SequenceEmpty()
        rows = SplitToSequence(x)
        n = SequenceLength(rows)
        all, sums = Loop(n, "", none, none) <body = b (int64 i, bool c, s, t) => (d, s2, t2) {
            d = Identity(c)  row = SequenceAt(rows, i)
            end = Unsqueeze(i, zero)  head = Slice(row, zero, end, one)  s2 = SequenceInsert(s, head)
            sum = ReduceSum<keepdims = 0>(row)
            front = Constant<value_int = 0>()  t2 = SequenceInsert(t, sum, front) }>
        y = ConcatFromSequence<axis = 1>(all)
        z = ConcatFromSequence<axis = 0, new_axis = 1>(sums)"""
    check(graph(text, x=normal(4, 6), zero=[0], one=[1]), bind=True, free=[4])


@pytest.mark.parametrize("flags", ["", "--checked", "--target opencl"])
def test_a_value_that_grows_in_place_is_still_read_as_it_was(flags):
    text = """
        all, before, mirror, twice, sums = Loop(n, "", x, x, x, x) <
            body = b (int64 i, bool c, a, p, m, t) => (d, a2, p2, m2, t2, sum) {
            d = Identity(c)  mean = ReduceMean(a, zero)  row = Conv(mean, w)  a2 = Concat<axis = 0>(a, row)
            p2 = Identity(a)  m2 = Concat<axis = 0>(m, a)  t2 = Concat<axis = 0>(t, t)
            sum = ReduceSum(a2) }>"""
    case = graph(text, n=np.int64(4), x=normal(2, 16, 3, 3), w=weights(16, 16, 1, 1), zero=[0])
    check_each(case, {"n": np.int64(1)}, flags=flags)


def test_branches_give_sequences_of_other_lengths():
    text = """
        s = If(c) <then_branch = t () => (two) { two = SequenceConstruct(a, b) },
                   else_branch = e () => (none) { none = SequenceEmpty() }>
        t = Identity(s)  u = SequenceInsert(t, a)  y = ConcatFromSequence<axis = 0>(u)"""
    check_each(graph(text, c=YES, a=normal(2, 3), b=normal(4, 3)), {"c": NO})


def test_a_sequence_of_equal_tensors_meets_a_ragged_one():
    text = """
        rows = SplitToSequence<keepdims = 0>(x)
        s = If(c) <then_branch = t () => (same) { same = Identity(rows) },
                   else_branch = e () => (more) { more = SequenceInsert(rows, odd, one) }>
        y = SequenceAt(s, two)"""
    case = graph(text, c=YES, x=normal(3, 4), odd=normal(2), one=1, two=2).freed([3])
    pair = compile_case(case)
    for fed in case, case.fed(c=NO):
        assert_close(pair.run(fed.inputs), reference(fed))


def test_sequence_map():
    text = """
        s = SplitToSequence(x, size)  t = SplitToSequence(z, size)
        sums, shapes = SequenceMap<
            body = b (float[] p, float[] q, float[] r) => (float[] sum, int64[] shape) {
            m = Mul(p, q)  sum = Add(m, r)  shape = Shape(p) }>(s, t, bias)
        y = ConcatFromSequence<axis = 0>(sums)
        w = ConcatFromSequence<axis = 0, new_axis = 1>(shapes)"""
    check(graph(text, x=normal(5, 3), z=normal(5, 3), bias=normal(3), size=np.int64(2)), bind=True)


MAYBE = """
    o = If(c) <then_branch = t () => (some) { some = Optional(x) },
               else_branch = e () => (none) { none = Optional<type = float[3]>() }>"""


def test_an_optional_from_a_branch():
    text = f"""{MAYBE}
        p = Identity(o)  has = OptionalHasElement(p)
        y = If(has) <then_branch = t () => (got) {{ got = OptionalGetElement(p) }},
                     else_branch = e () => (other) {{ other = Neg(x) }}>"""
    check_each(graph(text, c=YES, x=normal(3)), {"c": NO}, bind=True)


def test_the_element_of_an_empty_optional_stops_the_run():
    case = graph(f"{MAYBE} y = OptionalGetElement(o)", c=NO, x=normal(3))
    compile_case(case)
    case.save()
    refused("run model -i inputs.npz", "optional is empty")


def test_a_loop_fills_an_optional_sequence():
    text = """
        start = Optional<type = seq(float[3])>()
        last = Loop(n, "", start) <body = b (int64 i, bool c, o) => (d, next) {
            d = Identity(c)  has = OptionalHasElement(o)
            s = If(has) <then_branch = t () => (got) { got = OptionalGetElement(o) },
                         else_branch = e () => (first) { minus = Neg(x)  first = SequenceConstruct(minus) }>
            longer = SequenceInsert(s, x)  next = Optional(longer) }>
        all = OptionalGetElement(last)
        y = ConcatFromSequence<axis = 0>(all)"""
    x = normal(3)
    check(graph(text, n=np.int64(2), x=x), expected={"y": np.concatenate([-x, x, x])})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s = SequenceConstruct(x)  y = Relu(s)", "sequence is given where a tensor"),
        ("y = SequenceLength(x)", "tensor is given where a sequence"),
        ("s = SequenceConstruct(x, n)  y = SequenceLength(s)", "types differ"),
        ("s = SequenceEmpty()  y = ConcatFromSequence<axis = 0>(s)", "nothing to concatenate"),
    ],
)
def test_malformed(text, message):
    graph(text, x=normal(3), n=np.int64(0)).save()
    refused("compile model.onnx -o model", message)


@pytest.mark.parametrize("element", ["Gather(x, i)", "Slice(line, start, end)"], ids=["equal", "ragged"])
def test_a_loop_edits_sequences_in_place(element):
    """A queue, a stack that is read as it grows, and lists that grow in a branch and in an inner loop."""
    text = f"""
        none = SequenceEmpty()  line = Reshape(x, flat)  first = Gather(x, zero)
        two = SequenceConstruct(first, first)
        queue, stack, some, many, middle, total = Loop(n, "", two, two, none, two, two, nought) <
            body = b (int64 i, bool c, q, s, k, m, e, t) => (d, q3, s4, k2, m2, e3, t2) {{
            d = Identity(c)  at = Unsqueeze(i, start)  end = Mod(at, threes)  row = {element}
            q2 = SequenceInsert(q, row)  q3 = SequenceErase(q2, zero)
            s2 = SequenceInsert(s, row)  s3 = SequenceInsert(s2, first)  s4 = SequenceErase(s3)
            old = SequenceAt(s3, i)  oldest = SequenceAt(q3, zero)  top = SequenceAt(s4, last)
            read = Concat<axis = 0>(old, oldest, top)  sum = ReduceSum<keepdims = 0>(read)  t2 = Add(t, sum)
            keeps = Gather(chosen, i)
            k2 = If(keeps) <then_branch = y () => (more) {{ more = SequenceInsert(k, row) }},
                            else_branch = z () => (same) {{ same = Identity(k) }}>
            m2 = Loop(i, "", m) <body = inner (int64 j, bool f, u) => (g, u2) {{
                g = Identity(f)  u2 = SequenceInsert(u, row) }}>
            e2 = SequenceInsert(e, row, one)  e3 = SequenceErase(e2, before_last) }}>"""
    lists = ["queue", "stack", "some", "many", "middle"]
    text += "".join(f" {name}_y = ConcatFromSequence<axis = 0>({name})" for name in lists)
    positions = {
        "zero": 0,
        "one": 1,
        "last": -1,
        "before_last": -2,
        "start": [0],
        "threes": [3],
        "flat": [-1],
    }
    case = graph(text, positions, n=np.int64(9), x=normal(9, 4), chosen=np.arange(9) % 4 < 2, nought=0.0)
    pair = compile_case(case)
    for fed in case, case.fed(n=np.int64(1)):
        assert_close(pair.run(fed.inputs), reference(fed))
