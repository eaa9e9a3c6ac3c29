from collections.abc import Iterator

from ..case import Case, graph
from ..operands import floats, given, integers, weights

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
    step = "r = Gather(rows, i)  both = Concat<axis = 1>(r, carried)  p = MatMul(both, w)  next = Tanh(p)"
    inputs = {"rows": floats(100 * n, 1, 256), "w": weights(512, 256)}
    text = loop("y", "float[1, 256]", "float[1, 256] next", step, "x")
    yield graph("Loop", text, **counted | inputs) @ "over inputs"
    step = "square = MatMul(m, m)  p = MatMul(carried, square)  s = Add(p, x)  next = Tanh(s)"
    text = loop("y", "float[1, 256]", "float[1, 256] next", step, "x")
    few = {"rounds": given(10 * n), "yes": True, "x": floats(1, 256)}
    yield graph("Loop", text, m=floats(256, 256).then(lambda m: m / 32), **few) @ "with invariant work"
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
    drop = loop("rest", sequence, f"{sequence} next", "next = SequenceErase(carried, zero)", "rows")
    text = f"{split}  {drop}  y = SequenceLength(rest)"
    yield graph("SequenceErase", text, zero=0, **counted) @ "from the front"
    ragged = "seq(float[?])"
    piece = "r = Gather(x, i)  end = Gather(ends, i)  piece = Slice(r, zero, end)"
    sides = """then_branch = t () => (a) { a = SequenceInsert(carried, piece) },
               else_branch = e () => (b) { b = Identity(carried) }"""
    pieces = {"zero": [0], "ends": integers(200 * n, 1, high=256), "least": [32]} | counted
    end = "y = ConcatFromSequence<axis = 0>(all)"
    step = f"{piece}  keeps = Greater(end, least)  next = If<{sides}>(keeps)"
    text = f"none = SequenceEmpty()  {loop('all', ragged, f'{ragged} next', step, 'none')}  {end}"
    yield graph("SequenceInsert", text, **pieces) @ "ragged, in a branch"
    step = "r = SequenceAt(rows, i)  sum = ReduceSum(r)  next = Add(carried, sum)"
    text = f"rows = SplitToSequence(line, lengths)  {loop('y', 'float[1]', 'float[1] next', step, 's')}"
    line = {"line": floats(200 * n * 128), "lengths": given([64, 192] * 100 * n), "s": floats(1)}
    yield graph("SequenceAt", text, rounds=given(200 * n), yes=True, **line) @ "ragged"
    total = loop("y", "float[256]", "float[256] next", "r = SequenceAt(rows, i)  next = Add(carried, r)", "s")
    yield graph("SequenceAt", f"{split}  {total}", s=floats(256), **counted) @ "in a loop"
    yield graph("SplitToSequence ConcatFromSequence", f"all = SplitToSequence(x)  {joined}", x=x)
    mapped = "all = SequenceMap<body = b (float[256] u) => (float[256] v) { v = Tanh(u) }>(rows)"
    yield graph("SequenceMap", f"{split}  {mapped}  {joined}", x=x)
    yield graph("SequenceConstruct", f"all = SequenceConstruct(x, x, x)  {joined}", x=x)
