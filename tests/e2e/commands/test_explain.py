"""`ingot compile --explain`, held against the plan that the same compile writes."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import constant, graph, ingot, ingot_json, normal, refused, uniform, weights
from harness.custom import SAMPLES
from importer.test_functions import model
from random_graphs import random_graph


def calls_in(steps):
    for step in steps:
        if step["op"] == "call":
            yield step
        for field in ("then", "else", "body"):
            yield from calls_in(step.get(field, []))


def explain(case, names=None, flags=""):
    """By name; the default is each named node. Whatever is said of a call must be what the plan says."""
    onnx.save(case.model, "model.onnx")
    names = names or [node.name for node in case.model.graph.node if node.name]
    report = ingot_json(f"compile model.onnx -o model {flags}", *(f"--explain={name}" for name in names))
    plan = json.loads(Path("model.json").read_text())
    calls = list(calls_in(plan["steps"]))
    for told in report["explanations"]:
        listed = {number for number, call in enumerate(calls) if told["node"] in call["nodes"]}
        assert listed <= set(calls_of(told))
        for place in told["places"]:
            for site in [place, *place["producers"], *place["consumers"]]:
                if "call" in site:
                    call = calls[site["call"]]
                    expected = (plan["kernels"][call["kernel"]], call["device"], call["nodes"])
                    assert (site["kernel"], site["device"], site["nodes"]) == expected
    return dict(zip(names, report["explanations"], strict=True))


def calls_of(told):
    return [place["call"] for place in told["places"] if "call" in place]


def events(told):
    return {(event["kind"], event["pass"], event["other"]) for event in told["events"]}


def kinds(told):
    return {event["kind"] for event in told["events"]}


def rules(told):
    """Why the node's kernel is apart from its producers."""
    producers = [producer for place in told["places"] for producer in place["producers"]]
    return {reason["rule"] for producer in producers for reason in producer["reasons"]}


def test_nodes_that_leave_no_work():
    case = graph(
        """[small] k = Neg(c)  [large] big = Exp(table)  [shape] s = Shape(x)  [same] i = Identity(x)
        [first] a = Tanh(i)  [second] b = Tanh(x)  [unused] u = Cos(x)
        sum = Add(a, b)  scaled = Mul(sum, k)  r = Reshape(scaled, s)  y = Add(r, r)  z = Add(t, big)""",
        x=normal(5, 7),
        t=normal(300, 300),
        c=weights(7),
        table=weights(300, 300),
        outputs=["y", "z"],
    )
    told = explain(case.freed([5]))
    assert events(told["small"]) == {("folded", "import", None)}
    assert events(told["large"]) == {("folded", "fold-constants", None)}
    assert events(told["shape"]) == {("sizes", "import", None)}
    assert told["shape"]["events"][0]["text"].endswith("[n5, 7]")
    assert events(told["same"]) == {("passed-on", "import", None)}
    assert events(told["unused"]) == {("dead", "remove-dead-nodes", None)}
    assert all(told[name]["places"] == [] for name in ["small", "large", "shape", "same", "unused"])
    assert events(told["second"]) == {("merged", "merge-common-nodes", "first")}
    assert ("took-over", "merge-common-nodes", "second") in events(told["first"])
    assert calls_of(told["second"]) == calls_of(told["first"]) != []


def test_nodes_that_move_into_others():
    case = graph(
        """[conv] c = Conv(image, f)  [norm] n = BatchNormalization(c, s, s, s, v)
        [q] q = MatMul(x, wq)  [k] k = MatMul(x, wk)  qs = Reshape(q, heads)  ks = Reshape(k, heads)
        y = Mul(qs, ks)
        [view] t = Transpose(m)  [cheap] g = Neg(t)  [product] p = MatMul(g, wq)
        [left] l = Exp(wide)  [right] r = Sin(wide)  [join] j = Concat <axis = 1> (l, r)""",
        image=normal(1, 3, 5, 5),
        f=weights(4, 3, 1, 1),
        s=weights(4),
        v=constant(uniform(4)),
        x=normal(3, 8),
        m=normal(8, 3),
        wq=weights(8, 8),
        wk=weights(8, 8),
        heads=[3, 2, 4],
        wide=normal(64, 64),
    )
    told = explain(case)
    assert ("absorbed", "fold-batch-norms", "conv") in events(told["norm"])
    assert calls_of(told["norm"]) == calls_of(told["conv"])
    assert ("absorbed", "merge-matmuls", "q") in events(told["k"])
    assert set(calls_of(told["q"])) <= set(calls_of(told["k"]))
    assert kinds(told["view"]) == kinds(told["cheap"]) == {"inlined"}
    assert calls_of(told["view"]) == calls_of(told["cheap"]) == calls_of(told["product"])
    assert "in-place" in kinds(told["join"])
    assert calls_of(told["join"]) == calls_of(told["left"]) + calls_of(told["right"])


def test_each_rule_of_fusion():
    """Each node is named after the rule that keeps it from its producer."""
    chain = "  ".join(f"c{i + 1} = Sin(c{i})" for i in range(64))
    nodes = f"""
        p = MatMul(x, w)  [product] p2 = MatMul(p, w)  [reduction_after_sum] p3 = ReduceSum(p2, last)
        a = Exp(x)  at = Transpose(a)  [other_positions] a2 = Add(a, at)
        b = Cos(x)  b1 = ReduceSum(b, last)  [other_axes] b2 = ReduceMax(b, first)
        d = Tanh(x)  dr = Reshape(d, folded)  [partial_axes] d2 = ReduceSum(dr, last)
        e = Erf(row)  [broadcast] e2 = Add(e, x)
        f = Abs(x)  fs = Slice(f, first, last)  [after_slice] f2 = Neg(fs)
        g = Sigmoid(x)  gw = MatMul(g, w)  gf = Slice(gw, minus, far, first, minus)
        [later_input] g2 = Add(g, gf)
        h = Floor(x)  h1 = Ceil(x)  [joined_another] h2 = Add(h, h1)
        i = Sqrt(image)  [own_sum] i2 = MaxPool <kernel_shape = [2, 2]> (i)
        j = Log(x)  [concatenation] j2 = Concat <axis = 0> (j, x)
        k = Sign(x)  [routine] k2, k3 = TopK(k, last)
        l = Relu(x)  [custom_kernel] l2 = com.acme.RunningTotal(l)
        {chain}  [size_cap] c65 = Sin(c64)
        m = Round(x)  noise = RandomUniformLike(row)  [step_between] m2 = Atan(m)"""
    operands = {"x": normal(8, 8), "row": normal(8), "image": normal(1, 1, 4, 4), "c0": normal(8)}
    axes = {"first": [0], "last": [1], "minus": [-1], "far": [-99], "folded": [4, 16]}
    kept = "p3 a a2 b b1 b2 d d2 e e2 f f2 g g2 h h1 h2 i i2 j j2 k2 l2 c64 c65 m m2 noise"
    case = graph(nodes, operands | axes, w=weights(8, 8), outputs=kept.split())
    told = explain(case, flags=f"--kernels {SAMPLES}/loops.ingot")
    for name in told:
        assert name.replace("_", "-") in rules(told[name])
    assert "needs-memory" in rules(told["custom_kernel"])


ATTENTION = "[scores] s = MatMul(q, k)  [rows] p = Softmax(s)  [mix] y = MatMul(p, v)"


@pytest.mark.parametrize(
    ("outputs", "v", "flags", "rule"),
    [
        (["y", "p"], normal, "", "chain-readers"),
        (["y"], weights, "", "chain-constant-weights"),
        (["y"], normal, "-O2", "pass-off"),
    ],
)
def test_why_attention_is_not_one_kernel(outputs, v, flags, rule):
    case = graph(ATTENTION, q=normal(4, 8), k=normal(8, 4), v=v(4, 8), outputs=outputs)
    told = explain(case, flags=flags)
    assert rules(told["rows"]) == {"reduction-after-sum", rule}
    assert rules(told["mix"]) == {"product", rule}


@pytest.mark.parametrize(
    ("flags", "text"),
    [("-O0", "fuse runs only from -O1"), ("--disabled-pass fuse", "fuse is turned off by --disabled-pass")],
)
def test_without_fusion(small, flags, text):
    (place,) = explain(small, flags=flags)["shift"]["places"]
    for (neighbour,) in (place["producers"], place["consumers"]):
        assert neighbour["reasons"] == [{"rule": "pass-off", "text": text}]


@pytest.mark.parametrize("seed", range(4))
def test_every_node_of_a_random_graph_is_accounted_for(seed):
    case = random_graph(seed).cases()[0]
    for told in explain(case, [node.output[0] for node in case.model.graph.node]).values():
        assert told["places"] or kinds(told) & {"folded", "sizes", "passed-on", "dead", "merged"}


def test_on_a_gpu():
    case = graph("[sum] s = ReduceSum(x)  [sort] v, i = TopK(x, k)", x=normal(1 << 20), k=[1000])
    told = explain(case, flags="--target opencl")
    assert ("split", "split-reductions", None) in events(told["sum"])
    assert [place["device"] for place in told["sum"]["places"]] == ["gpu", "gpu"]
    assert "on-cpu" in kinds(told["sort"]) - kinds(told["sum"])


def test_the_calls_that_guard_a_checked_plan_are_counted():
    case = graph("[first] p = MatMul(x, w)  [second] y = MatMul(p, w)", x=normal(3, 5), w=weights(5, 5))
    assert calls_of(explain(case, flags="--checked")["second"])[0] > 1


def test_external_calls():
    nodes = """[flip] values = Neg(table)  [build] t = com.acme.Table(keys, values)
        [lookup] v = com.acme.Lookup(t, q)  [square] y = Mul(v, v)"""
    case = graph(nodes, keys=list(range(70_000)), table=weights(70_000), q=np.int64([1, 2]))
    told = explain(case, flags=f"--kernels {SAMPLES}/external.ingot --disabled-pass fold-constants")
    assert kinds(told["flip"]) == {"folded"}
    assert kinds(told["build"]) == kinds(told["lookup"]) == {"external"}
    assert rules(told["square"]) == {"plan-step"}


def test_functions_and_subgraphs():
    case = model(
        """g (float[2] x, int64 n) => (float[2] a, float[2] b, float[?] c) <bool yes = {1}> {
            [call] a = local.F(x)
            [choice] b = If(yes) <then_branch = t () => (r) { [taken] r = Cos(x) },
                                  else_branch = e () => (r) { [skipped] r = Sin(x) }>
            [loop] c = Loop(n, "", x) <body = l (int64 i, bool go, u) => (on, v) {
                on = Identity(go)  [length] size = Shape(u)  [grow] v = Concat<axis = 0>(x, u) }> }""",
        "F (x) => (y) { [inner] t = Exp(x)  y = Neg(t) }",
        x=normal(2),
        n=np.array(2),
    )
    told = explain(
        case, ["call", "call/inner", "call/Neg:y", "call/t", "taken", "skipped", "loop", "length", "v"]
    )
    assert calls_of(told["call"]) == calls_of(told["call/inner"]) == calls_of(told["call/Neg:y"]) == [0]
    assert told["call/t"] == told["call/inner"]
    assert kinds(told["taken"]) == {"kernel"}
    assert events(told["skipped"]) == {("unreached", "import", "choice")}
    assert "plan-step" in kinds(told["loop"])
    assert kinds(told["length"]) == {"sizes"}  # it was a constant in a draft of the loop
    assert told["v"]["node"] == "grow"
    assert "plan-step" in rules(told["v"])


def test_rows_added_to_a_carried_value_need_no_kernel():
    text = """y = Loop(n, "", x) <body = l (int64 i, bool go, u) => (on, v) {
        on = Identity(go)  [grow] v = Concat<axis = 0>(u, x) }>"""
    assert kinds(explain(graph(text, x=normal(2), n=np.array(2)), ["grow"])["grow"]) == {"plan-step"}


def test_as_text():
    case = graph("p = MatMul(x, w)  [second] y = MatMul(p, w)", x=normal(3, 5), w=weights(5, 5))
    case.model.graph.node[0].name = 'a"\x1b\n\x9b'
    case.save()
    assert ingot("compile model.onnx -o model -q --explain p").stdout.splitlines()[:6] == [
        r'MatMul node "a\"\x1b\x0a\xc2\x9b"',
        "  it is computed in call 0",
        "  call 0 (matmul_0) runs on the CPU",
        r'    nodes: "a\"\x1b\x0a\xc2\x9b"',
        '    not fused with its consumer, call 1 (matmul_0), at "second":',
        "      a matrix product or convolution starts a kernel of its own",
    ]


@pytest.mark.usefixtures("small")
def test_an_unknown_name_is_refused_before_any_file_is_written():
    line = "compile model.onnx -o model --dump-code graph --explain shift --explain rectfy"
    refused(line, 'no node is named "rectfy"', 'nearest names are "rectify"')
    assert sorted(path.name for path in Path().iterdir()) == ["inputs.npz", "model.onnx"]
