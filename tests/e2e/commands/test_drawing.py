"""`ingot inspect --dot` and `--svg`."""

import json
import re
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from harness import INGOT, compile_case, execute, graph, ingot, ingot_json, normal, refused, weights
from harness.custom import SAMPLES


class Drawing:
    """As Graphviz reads it. A box goes by the last line of its label."""

    def __init__(self, case, flags=""):
        compile_case(case, flags)
        ingot("inspect model.json --dot -o model.dot")
        parsed = json.loads(execute("dot", "-Tdot_json", "model.dot").stdout)
        objects = parsed["objects"]
        names = [
            re.split(r"\\[nl]", item["label"].removesuffix("\\n").removesuffix("\\l"))[-1] for item in objects
        ]
        self.boxes = dict(zip(names, objects, strict=True))
        self.edges = {
            (names[edge["tail"]], names[edge["head"]]): edge.get("style") for edge in parsed["edges"]
        }
        self.clusters = {
            item["label"]: {names[member] for member in item["nodes"]} for item in objects if "nodes" in item
        }


def test_edges_follow_buffers_and_not_their_addresses():
    layers = "  ".join(f"[m{i}] t{i + 1} = MatMul(t{i}, w)" for i in range(5))
    drawing = Drawing(graph(layers, t0=normal(3, 8), w=weights(8, 8)))
    offsets = [
        buffer["offset"]
        for buffer in json.loads(Path("model.json").read_text())["buffers"]
        if buffer["kind"] == "arena"
    ]
    assert len(set(offsets)) < len(offsets)
    path = ["float32[3, 8]", "m0", "m1", "m2", "m3", "m4", "float32[3, 8]"]
    assert set(drawing.edges) == set(pairwise(path))


def test_a_concatenation_has_several_writers():
    nodes = "a = MatMul(x, v)  b = MatMul(x, w)  j = Concat <axis = 0> (a, b)  [reader] y = MatMul(j, w)"
    compile_case(graph(nodes, x=normal(64, 64), v=weights(64, 64), w=weights(64, 64)))
    edges = re.findall(r"n(\d) -> n(\d)", ingot_json("inspect model.json --dot")["dot"])
    assert sorted(edges) == [("0", "1"), ("0", "2"), ("1", "3"), ("2", "3"), ("3", "4")]


def test_control_flow_is_in_clusters():
    nodes = """
        a = If(c) <then_branch = t () => (r) { [up] r = Exp(x) },
                   else_branch = e () => (r) { [down] r = Neg(x) }>
        y = Loop(n, "", a) <body = b (int64 i, bool go, u) => (on, v) {
            on = Identity(go)  [step] v = Sin(u) }>"""
    drawing = Drawing(graph(nodes, x=normal(3), c=np.array(True), n=np.array(2)))
    assert drawing.clusters["then"] == {"up"}
    assert drawing.clusters["else"] == {"down"}
    assert "step" in drawing.clusters["loop"] - drawing.clusters["if"]
    assert drawing.edges["copy", "step"] == "dashed"
    assert list(drawing.edges.values()).count("dotted") == 2  # each condition is read from an input


def test_what_leaves_the_gpu_is_set_apart():
    nodes = "[before] e = Exp(x)  [sort] v, i = TopK(e, k)"
    drawing = Drawing(graph(nodes, x=normal(1 << 20), k=[1000]), "--target opencl")
    assert {("before", "copy to the CPU"), ("copy to the CPU", "sort"), ("sort", "copy to the GPU")} <= set(
        drawing.edges
    )
    assert "on the CPU" in drawing.boxes["sort"]["label"]
    assert drawing.boxes["sort"]["fillcolor"] != drawing.boxes["before"]["fillcolor"]


def test_external_calls():
    nodes = (
        "[build] t = com.acme.Table(keys, values)  [lookup] v = com.acme.Lookup(t, q)  [square] y = Mul(v, v)"
    )
    case = graph(nodes, keys=[1, 2], values=weights(2), q=np.int64([1, 2, 3]))
    drawing = Drawing(case, f"--kernels {SAMPLES}/external.ingot")
    assert drawing.clusters == {"once, at set-up": {"build"}}
    assert {("build", "lookup"), ("int64[3]", "lookup"), ("lookup", "square")} <= set(drawing.edges)
    assert "acme_table_lookup" in drawing.boxes["lookup"]["label"]


def test_names_stay_text():
    shown = {
        '"]; a -> b [label="': '"]; a -> b [label="',
        "\\N\\l\\": "\\N\\l\\",
        "<b>&lt;</b>{|}": "<b>&lt;</b>{|}",
        "\x1b[2J\n\x00\x9b\ufffe": r"\x1b[2J\x0a\x00\xc2\x9b\xef\xbf\xbe",
        "é" * 20_000 + "!": "é" * 8 + "..." + "é" * 26 + "!",
        "INVALID": "\ufffdNVALID",
    }
    case = graph("  ".join(f"t{i + 1} = Sin(t{i})" for i in range(len(shown))), t0=normal(3))
    for node, name in zip(case.model.graph.node, shown, strict=True):
        node.name = name
    Path("model.onnx").write_bytes(case.model.SerializeToString().replace(b"INVALID", b"\xffNVALID"))
    ingot("compile model.onnx -o model")
    svg = ElementTree.fromstring(ingot("inspect model.json --svg").stdout)
    assert set(shown.values()) <= {text.text for text in svg.iterfind(".//{*}text")}


@pytest.mark.usefixtures("compiled")
def test_refusals():
    refused("inspect model.onnx --dot", "ingot compile", status=2)
    refused("inspect model.json -o model.dot", "needs --dot or --svg", status=2)
    refused("inspect model.json --dot --svg", "excludes", status=2)
    message = execute(
        INGOT, "inspect", "model.json", "--svg", "-o", "model.svg", status=1, env={"PATH": "."}
    ).stderr
    assert "apt-get install graphviz" in message
    assert not Path("model.svg").exists()
