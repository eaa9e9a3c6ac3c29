"""Whatever bytes a model's names hold, they stay text in every command's output, errors and files."""

import json
import re
import shlex
import subprocess
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from onnx import helper

from harness import INGOT, assert_close, compile_case, graph, ingot, normal, reference, save_npz, weights

# Ends a line and starts another, clears the screen in two ways, turns the text around, and is not UTF-8.
ODD = '\nFORGED\r\x1b[2J\x9b2J\x7f\u202e"\\'.encode() + b"\xff\xc0\x9b\xed\xa0\x80"
MARK = "Q" * len(ODD)


def save(model, path):
    Path(path).write_bytes(model.SerializeToString().replace(MARK.encode(), ODD))


def assert_text(line, status=0):
    for flags in (["-v"], ["--json"]):
        process = subprocess.run([INGOT, *shlex.split(line), *flags], capture_output=True, check=False)
        assert process.returncode == status, (line, process.stderr)
        text = (process.stdout + process.stderr).decode()
        assert "FORGED" in text or line.startswith("compile"), line
        assert "\nFORGED" not in text, line
        assert text.replace("\n", "").isprintable(), line
        if flags == ["--json"] and process.stdout:
            json.loads(process.stdout)


def test_in_results():
    node = helper.make_node("Relu", [f"x{MARK}"], [f"y{MARK}"], name=f"n{MARK}")
    model = graph([node], {f"x{MARK}": normal(3, 5)}).model
    model.producer_name = MARK
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.shape.dim[0].dim_param = f"d{MARK}"
    save(model, "model.onnx")
    save_npz("wrong.npz", {"arr_0": normal(3, 5)})
    save_npz("stranger.npz", {"stranger": normal(3, 5)})

    assert_text("inspect model.onnx")
    assert_text("compile model.onnx -o model --print-ir-after import")
    assert_text("compile model.onnx -o model --explain n", status=1)
    assert_text("inspect model.json")
    assert_text("inspect model.json --dot")
    assert_text("run model.json -i wrong.npz")
    assert_text("run model.json", status=1)
    assert_text("run model.json -i stranger.npz", status=1)
    assert_text("verify model.json -i wrong.npz --expected wrong.npz", status=3)


def test_in_refusals():
    model = graph("y = Relu(x)", x=normal(3)).model
    node = model.graph.node[0]
    node.name, node.op_type, node.domain = MARK, MARK, MARK
    model.opset_import.append(helper.make_opsetid(MARK, 1))
    save(model, "unknown.onnx")
    assert_text("inspect unknown.onnx")
    assert_text("verify unknown.onnx", status=1)

    model = graph('y = Pad<mode = "edge">(x, pads)', x=normal(3), pads=[1, 1]).model
    model.graph.node[0].name = MARK
    model.graph.node[0].attribute[0].s = MARK.encode()
    save(model, "mode.onnx")
    assert_text("verify mode.onnx", status=1)
    model.graph.node[0].input[0] = MARK
    save(model, "dangling.onnx")
    assert_text("verify dangling.onnx", status=1)


# Each would end a string, comment, label or tag in some language that Ingot writes.
BREAKOUTS = [
    MARK,
    "*/ FORGED /* // \\",
    '"]; FORGED [label="',
    "</text><script>FORGED</script>&lt;]]>",
    "`FORGED` {} {0} %s $0 @1 ??/",
    "FORGED\0",
]
# Words of those languages, and names that the compiler gives its own variables.
KEYWORDS = ["kernel", "float", "task", "i", "ingot_library", "%r1", "0", "a b", "größe"]


def named_everywhere(names):
    """Each name is that of an input, a weight, a node, an output and a free dimension."""
    nodes, values = [], {}
    for name in names:
        nodes += [
            helper.make_node("MatMul", [f"x{name}", f"w{name}"], [f"p{name}"], name=name),
            helper.make_node("Softmax", [f"p{name}"], [f"y{name}"], name=f"n{name}"),
        ]
        values |= {f"x{name}": normal(3, 5), f"w{name}": weights(5, 7)}
    case = graph(nodes, values)
    for name, *ports in zip(names, case.model.graph.input, case.model.graph.output, strict=True):
        for port in ports:
            port.type.tensor_type.shape.dim[0].dim_param = name
    return case


@pytest.mark.parametrize(("target", "code"), [("llvm", "asm"), ("cuda", "ptx"), ("opencl", "cl")])
def test_in_code_and_dumps(target, code):
    save(named_everywhere(BREAKOUTS).model, "model.onnx")
    ingot(f"compile model.onnx -o model --target {target} --dump-code graph,loop,ll,{code}")
    assert b"FORGED" not in Path("model.so").read_bytes()
    for kind in ["graph", "loop", "ll", code]:
        text = Path(f"model.{kind}").read_text()
        assert text.replace("\n", "").replace("\t", "").isprintable(), kind
        assert ("FORGED" in text) == (kind == "graph"), kind
        assert "FORGED" not in re.sub(r'"(\\.|[^"\\\n])*"', "", text), kind


def test_in_drawings():
    def shapes_and_text(names):
        save(named_everywhere(names).model, "model.onnx")
        ingot("compile model.onnx -o model -O0")
        root = ElementTree.fromstring(ingot("inspect model.json --svg").stdout)
        return Counter(element.tag for element in root.iter()), "".join(root.itertext())

    shapes, text = shapes_and_text(BREAKOUTS)
    assert shapes == shapes_and_text(KEYWORDS[: len(BREAKOUTS)])[0]
    assert all(name in text for name in BREAKOUTS[1:-1])


@pytest.mark.usefixtures("hurried_pocl")
@pytest.mark.parametrize("target", ["llvm", "opencl"])
def test_keywords_as_names(target):
    case = named_everywhere(KEYWORDS)
    assert_close(compile_case(case, f"--target {target}").run(case.inputs), reference(case))
