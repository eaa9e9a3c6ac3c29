from collections.abc import Iterator

from ..case import Case, graph
from ..operands import floats, given, weights

ROUND = "body = b (int64 i, bool go, {} carried) => (bool on, {}) {{ on = Identity(go)  {} }}"


def loop(results: str, carried: str, outputs: str, nodes: str, start: str) -> str:
    return f"{results} = Loop<{ROUND.format(carried, outputs, nodes)}>(rounds, yes, {start})"


def control_flow(n: int) -> Iterator[Case]:
    sides = "then_branch = t () => (a) { a = Relu(x) }, else_branch = e () => (b) { b = Neg(x) }"
    yield graph("If", f"y = If<{sides}>(c)", c=given(True), x=floats(128 * n, 768))
    counted = {"rounds": given(100 * n), "yes": True, "x": floats(1, 256), "w": weights(256, 256)}
    step = "p = MatMul(carried, w)  s = Add(p, x)  next = Tanh(s)  kept = Identity(next)"
    text = loop("last, y", "float[1, 256]", "float[1, 256] next, float[1, 256] kept", step, "x")
    yield graph("Loop", text, **counted)
    body = "b (float[256] s, float[256] row) => (float[256] t, float[256] u) { t = Add(s, row)  u = Tanh(t) }"
    text = f"last, y = Scan<num_scan_inputs = 1, body = {body}>(start, x)"
    yield graph("Scan", text, start=floats(256), x=floats(100 * n, 256))
    text = "o = Optional(x)  has = OptionalHasElement(o)  v = OptionalGetElement(o)  y = Where(has, v, x)"
    yield graph("Optional OptionalHasElement OptionalGetElement", text, x=floats(128 * n, 768))


def sequences(n: int) -> Iterator[Case]:
    sequence, joined = "seq(float[256])", "y = ConcatFromSequence<axis = 0, new_axis = 1>(all)"
    split = "rows = SplitToSequence<keepdims = 0>(x)"
    x = floats(200 * n, 256)
    counted = {"rounds": given(200 * n), "yes": True, "x": x}
    append = loop(
        "all", sequence, f"{sequence} next", "r = Gather(x, i)  next = SequenceInsert(carried, r)", "none"
    )
    text = f"none = SequenceEmpty()  {append}  {joined}"
    yield graph("SequenceInsert SequenceEmpty", text, **counted) @ "in a loop"
    drop = loop("rest", sequence, f"{sequence} next", "next = SequenceErase(carried)", "rows")
    text = f"{split}  {drop}  y = SequenceLength(rest)"
    yield graph("SequenceErase SequenceLength", text, **counted) @ "in a loop"
    total = loop("y", "float[256]", "float[256] next", "r = SequenceAt(rows, i)  next = Add(carried, r)", "s")
    yield graph("SequenceAt", f"{split}  {total}", s=floats(256), **counted) @ "in a loop"
    yield graph("SplitToSequence ConcatFromSequence", f"all = SplitToSequence(x)  {joined}", x=x)
    mapped = "all = SequenceMap<body = b (float[256] u) => (float[256] v) { v = Tanh(u) }>(rows)"
    yield graph("SequenceMap", f"{split}  {mapped}  {joined}", x=x)
    yield graph("SequenceConstruct", f"all = SequenceConstruct(x, x, x)  {joined}", x=x)
