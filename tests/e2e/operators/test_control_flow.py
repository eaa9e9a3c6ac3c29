"""If, Loop and Scan: carried and scanned values, outer names, and shapes that differ by path."""

from pathlib import Path

import numpy as np
import pytest

from harness import (
    assert_close,
    check,
    check_each,
    compile_case,
    graph,
    normal,
    refused,
    save_npz,
    weights,
)

YES, NO = np.bool_(True), np.bool_(False)


def run_fails(case, *patterns):
    save_npz("inputs.npz", case.inputs)
    refused("run model -i inputs.npz", *patterns)


def branches(condition, then, otherwise, result="y"):
    """Each branch is one call, such as "Neg(x)"."""
    return f"""{result} = If({condition}) <
        then_branch = t () => ({result}_t) {{ {result}_t = {then} }},
        else_branch = e () => ({result}_e) {{ {result}_e = {otherwise} }}>"""


def test_branches_with_outer_values_and_other_shapes():
    text = """
        r = Relu(x)
        same, grown, kept = If(c) <
            then_branch = t () => (a, b, k) <float[1] two = {2}> {
                a = Mul(r, two)  b = Concat<axis = 0>(r, x)  k = Identity(r) },
            else_branch = e () => (a, b, k) { a = MatMul(x, w)  b = Neg(x)  k = Identity(r) }>
        z = Softmax<axis = 0>(grown)
        s = Shape(grown)"""
    check_each(graph(text, c=YES, x=normal(3, 4), w=weights(4, 4)), {"c": NO}, bind=True, free=[3])


def test_a_known_condition_imports_only_its_branch():
    case = graph(branches("c", "Neg(x)", "Gather(x, far)"), c=True, x=normal(3), far=7)
    assert_close(compile_case(case, "--dump-code graph").run(case.inputs), {"y": -case.inputs["x"]})
    assert "require" not in Path("model.graph").read_text()


def test_a_branch_that_is_not_taken_checks_nothing():
    case = graph(branches("c", "Gather(x, i)", "Neg(x)"), c=NO, x=normal(3), i=np.int64([5, 1]))
    check(case, bind=True)


@pytest.mark.parametrize("bad_first", [True, False])
def test_a_branch_that_cannot_work_fails_only_when_taken(bad_first):
    calls = ["MatMul(x, x)", "Neg(x)"]
    case = graph(
        branches("c", *(calls if bad_first else calls[::-1])), c=np.bool_(not bad_first), x=normal(3, 4)
    )
    assert_close(compile_case(case).run(case.inputs), {"y": -case.inputs["x"]})
    run_fails(case.fed(c=np.bool_(bad_first)), "MatMul", "inner sizes")


def test_an_unsupported_operator_in_a_branch_is_refused_at_once():
    graph(branches("c", "com.acme.Warp(x)", "Neg(x)"), c=NO, x=normal(3)).save()
    refused("compile model.onnx -o model", "com.acme.Warp")


def squeezed_if_one(x, axis, result):
    """What PyTorch writes for `squeeze` on a free dimension."""
    return f"""
        {result}_size = Shape<start = {axis}, end = {axis + 1}>({x})
        {result}_is_one = Equal({result}_size, one)
        {result}_axis = Constant<value_ints = [{axis}]>()
        {branches(f"{result}_is_one", f"Squeeze({x}, {result}_axis)", f"Identity({x})", result)}"""


def test_what_follows_branches_of_different_ranks_is_specialised():
    text = f"""{squeezed_if_one("x", 1, "a")} {squeezed_if_one("a", 0, "b")}
        s = Shape(b)  p = Softmax<axis = 0>(b)  y = Reshape(p, flat)"""
    case = graph(text, x=normal(2, 3, 4), one=[1], flat=[-1]).freed([2, 3])
    check_each(case, *({"x": normal(*shape, 4)} for shape in [(1, 3), (2, 1), (1, 1)]))


def test_ranks_that_differ_leave_an_enclosing_branch_and_meet_within_a_loop():
    text = f"""
        last = Loop(n, "", start) <body = b (int64 i, bool go, sum) => (go_on, next) {{
            go_on = Identity(go)
            m = If(c) <then_branch = t () => (a) {{ {squeezed_if_one("x", 0, "a")} }},
                       else_branch = e () => (u) {{ u = Neg(x) }}>
            s = Softmax<axis = 0>(m)  q = Mul(s, s)  total = ReduceSum<keepdims = 0>(q)
            next = Add(sum, total) }}>"""
    case = graph(text, n=np.int64(2), c=YES, start=np.float32(1), x=normal(2, 4), one=[1]).freed([2])
    check_each(case, {"x": normal(1, 4)}, {"x": normal(1, 4), "c": NO})


def test_a_test_that_is_repeated_has_the_same_answer():
    text = squeezed_if_one("x", 0, "a") + branches("a_is_one", "Unsqueeze(a, a_axis)", "Neg(a)")
    check_each(graph(text, x=normal(2, 4), one=[1]).freed([2]), {"x": normal(1, 4)})


def test_forks_are_limited():
    count = 10
    text = "".join(
        branches(f"c{k}", f"Unsqueeze(v{k}, zero)", f"Neg(v{k})", f"v{k + 1}") for k in range(count)
    )
    conditions = {f"c{k}": YES for k in range(count)}
    graph(f"{text} y = Size(v{count})", conditions, v0=normal(2), zero=[0]).save()
    refused("compile model.onnx -o model", "more than 64 times")


def test_loop_with_carried_scanned_and_swapped_values():
    text = """
        p, q, r, seen, counts = Loop(n, go, a, b, a) <
            body = b (int64 i, bool c, u, v, k) => (d, u2, v2, k2, row, j) {
            d = Identity(c)  u2 = Identity(v)  m = MatMul(u, w)  v2 = Tanh(m)  k2 = Identity(k)
            row = Identity(u)  j = Identity(i) }>"""
    case = graph(text, n=np.int64(4), go=YES, a=normal(2, 3), b=normal(2, 3), w=weights(3, 3))
    check_each(case, {"n": np.int64(1)}, {"n": np.int64(300)}, bind=True, free=[2])


def test_values_that_swap_through_views():
    text = """
        p, q = Loop(n, "", a, b) <body = b (int64 i, bool c, u, v) => (d, u2, v2) {
            d = Identity(c)  t = Transpose(v)  u2 = Transpose(t)
            f = Flatten<axis = 0>(u)  v2 = Reshape(f, shape) }>"""
    check(graph(text, n=np.int64(3), a=normal(2, 3), b=normal(2, 3), shape=[2, 3]))


@pytest.mark.parametrize("feed", [{"n": np.int64(0)}, {"n": np.int64(-2)}, {"go": NO}])
def test_loop_that_never_runs(feed):
    text = """last, all = Loop(n, go, x) <body = b (int64 i, bool c, u) => (d, next, row) {
        d = Identity(c)  next = Neg(u)  row = Abs(u) }>"""
    case = graph(text, n=np.int64(3), go=YES, x=normal(2)).fed(**feed)
    check(case, bind=True, expected={"last": case.inputs["x"], "all": normal(0, 2)})


@pytest.mark.parametrize("limit", ['""', "most"])
def test_while_loop(limit):
    text = f"""last, all = Loop({limit}, go, x) <body = b (int64 i, bool c, u) => (d, next, row) {{
        next = Add(u, u)  d = Less(next, bound)  row = Identity(next) }}>"""
    case = graph(text, go=True, x=np.float32(1), bound=np.float32(100), most=np.iinfo(np.int64).max)
    check_each(case, {"x": np.float32(1000)}, bind=True)


def test_shapes_that_change_between_rounds():
    text = """
        grown, turned, sums = Loop(n, "", empty, x) <body = b (int64 i, bool c, u, v) => (d, u2, v2, sum) {
            d = Identity(c)  u2 = Concat<axis = 0>(u, x)  v2 = Transpose(v)
            sum = ReduceSum<keepdims = 0>(u2, zero) }>"""
    case = graph(text, n=np.int64(3), empty=normal(0, 3), x=normal(2, 3), zero=[0])
    check_each(case, {"n": np.int64(40)}, bind=True, free=[2, 3])


def test_scanned_sizes_that_only_the_body_knows():
    text = """all = Loop(n, "") <body = b (int64 i, bool c) => (d, row) {
        d = Identity(c)  mask = Gather(masks, i)  row = Compress(x, mask) }>"""
    case = graph(text, n=np.int64(2), x=normal(3), masks=np.bool_([[1, 0, 1], [0, 1, 1], [1, 0, 0]]))
    check(case)
    compile_case(case)
    run_fails(case.fed(n=np.int64(3)), "changes size between rounds, from 2 to 1")


def test_nested_loops_and_branches():
    text = """
        last, sums = Loop(n, "", x) <body = outer (int64 i, bool c, u) => (d, u2, sum) {
            d = Identity(c)
            count = Add(i, one)
            u2, rows = Loop(count, "", u) <body = inner (int64 j, bool e, v) => (f, v2, row) {
                f = Identity(e)  same = Equal(i, j)  row = Cast<to = 1>(j)
                v2 = If(same) <then_branch = t () => (longer) { longer = Concat<axis = 0>(v, x) },
                               else_branch = e () => (shifted) { shifted = Add(v, row) }> }>
            sum = ReduceSum(rows) }>"""
    check_each(graph(text, n=np.int64(4), x=normal(2), one=1), {"n": np.int64(1)}, bind=True)


def test_deep_loops_that_all_change_a_shape_compile():
    """Each loop is built at least twice. If that multiplied, there would be a million attempts."""
    depth = 20
    text = f"w{depth} = Concat<axis = 0>(v{depth}, x)"
    for k in reversed(range(depth)):
        text = f"""s{k} = Slice(v{k}, start, end)  head{k} = Concat<axis = 0>(s{k}, s{k})
            inner{k} = Loop(n, "", x) <body = b (int64 i{k}, bool c{k}, v{k + 1}) => (d{k}, w{k + 1}) {{
                d{k} = Identity(c{k})  {text} }}>
            w{k} = Concat<axis = 0>(head{k}, inner{k})"""
    x = normal(2)
    case = graph(text, n=np.int64(1), v0=x, x=x, start=[0], end=[1])
    assert_close(compile_case(case).run(case.inputs), {"w0": np.concatenate([x[:1].repeat(2 * depth), x, x])})


def test_scan_axes_and_directions():
    text = """
        total, ahead, back = Scan<num_scan_inputs = 2,
            scan_input_axes = [1, -1], scan_input_directions = [0, 1],
            scan_output_axes = [-1, 1], scan_output_directions = [0, 1],
            body = b (sum, p, q) => (next, r, s) {
                m = Mul(p, q)  next = Add(sum, m)  r = Add(next, w)  s = Neg(p) }>
            (start, x, z)"""
    check(
        graph(text, start=normal(2, 3), x=normal(2, 5, 3), z=normal(3, 5), w=weights(3)),
        bind=True,
        free=[5, 2],
    )


@pytest.mark.parametrize("lengths", ['""', "lengths"])
def test_scan_of_opset_8(lengths):
    text = f"""total, all = Scan<num_scan_inputs = 2, directions = [0, 1],
        body = b (float[2] sum, float[2] p, float[2] q) => (float[2] next, float[2] row) {{
            m = Sub(p, q)  next = Add(sum, m)  row = Mul(next, p) }}>({lengths}, start, x, z)"""
    values = {
        "start": normal(3, 2),
        "x": normal(3, 4, 2),
        "z": normal(3, 4, 2),
        "lengths": np.int64([4, 1, 3]),
    }
    check(graph(text, values, opset=8), free=[3, 4])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (branches("x", "Neg(x)", "Abs(x)"), "must be bool"),
        (branches("c", "Neg(x)", "Shape(x)"), "float32 and int64"),
        (branches("c", "Neg(x)", "Neg(nothing)"), '"nothing"'),
        (branches("c", "Add(x, n)", "Sub(x, n)"), "types differ"),
        ('y = Loop(n, "", x) <body = b (i, go) => (go, x) {}>', "2 inputs where 3"),
        ('y = Loop(n, "", x) <body = b (i, go, u) => (go) {}>', "must give a condition and 1 carried value"),
        ("y = Scan<num_scan_inputs = 2, body = b (u) => (u) {}>(x)", "scans 2 of 1 input"),
    ],
)
def test_malformed(text, message):
    graph(text, x=normal(3), c=YES, n=np.int64(2)).save()
    refused("compile model.onnx -o model", message)
