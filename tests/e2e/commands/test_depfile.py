"""--depfile, as Make and Ninja read it."""

import copy
import os
import time
from pathlib import Path

import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.external_data_helper import set_external_data

from harness import BUILD, INGOT, ROOT, execute, ingot, normal, refused

AWKWARD = ["two words", "#1", "$HOME", "$(shell x).bin", "größe", "{a,b}+@~!-"]
NINJA_FILE = """
rule compile
  command = {}
  depfile = model.d
build model.so model.json: compile
"""


def moved_out(tensor, location):
    Path(location).write_bytes(tensor.raw_data)
    set_external_data(tensor, location)
    tensor.ClearField("raw_data")
    return tensor


def external(name, location):
    return moved_out(numpy_helper.from_array(normal(3), name), location)


def save_sum(initializers, nodes=(), functions=()):
    """The sum of an input, the initializers and the nodes' outputs."""
    terms = ["x", *(tensor.name for tensor in initializers), *(node.output[0] for node in nodes)]
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [3]) for name in "xy")
    graph = helper.make_graph([*nodes, helper.make_node("Sum", terms, ["y"])], "sum", [x], [y], initializers)
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("local", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, functions=functions), "model.onnx")


def listed():
    return Path("model.d").read_text().partition("\n\n")[0].replace("\\\n", "").split()[2:]


@pytest.mark.parametrize("tool", ["make", "ninja"])
def test_a_change_to_any_file_is_seen(tool):
    save_sum([external(f"w{index}", name) for index, name in enumerate(AWKWARD)])
    command = f"{INGOT} compile model.onnx -o model -O0 --depfile model.d"
    Path("Makefile").write_text(f"model.so:\n\t{command}\n-include model.d\n")
    Path("build.ninja").write_text(NINJA_FILE.format(command))

    def is_stale():
        return "--depfile" in execute(tool, "-n", *(["-v"] if tool == "ninja" else [])).stdout

    execute(tool)
    assert not is_stale()
    for name in ["model.onnx", *AWKWARD]:
        os.utime(name, (0, time.time() + 100))
        assert is_stale(), name
        os.utime(name, (0, 1))
        assert not is_stale(), name
    Path(AWKWARD[0]).unlink()
    assert is_stale()


def test_data_is_found_wherever_a_tensor_may_lie():
    def constant(name):
        return helper.make_node("Constant", [], [name], value=external(name, f"{name}.bin"))

    def branch(name):
        output = helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [3])
        return helper.make_graph([], name, [], [output], [external(name, f"{name}.bin")])

    given = helper.make_node("Constant", [], ["given"])
    given.attribute.add(name="value", ref_attr_name="value", type=onnx.AttributeProto.TENSOR)
    body = [given, constant("inner"), helper.make_node("Add", ["given", "inner"], ["out"])]
    function = helper.make_function("local", "F", [], ["out"], body, [helper.make_opsetid("", 17)])
    function.attribute_proto.append(helper.make_attribute("value", external("default", "default.bin")))
    nodes = [
        constant("outer"),
        helper.make_node("F", [], ["called"], domain="local"),
        helper.make_node(
            "Constant", [], ["flag"], value=helper.make_tensor("", onnx.TensorProto.BOOL, [], [1])
        ),
        helper.make_node("If", ["flag"], ["chosen"], then_branch=branch("then"), else_branch=branch("else")),
    ]
    save_sum([], nodes, [function])
    model = onnx.load("model.onnx", load_external_data=False)
    model.graph.node[-1].input.remove("flag")
    onnx.save(model, "model.onnx")

    ingot("compile model.onnx -o model --depfile model.d")
    assert listed() == ["model.onnx", "default.bin", "else.bin", "inner.bin", "outer.bin", "then.bin"]


def test_the_files_of_flags_are_listed(small):
    bound = moved_out(numpy_helper.from_array(small.inputs["x"], "x"), "x.bin")
    Path("x.pb").write_bytes(bound.SerializeToString())
    Path("table.ingot").symlink_to(ROOT / "samples/custom/external.ingot")
    Path("table.a").symlink_to(BUILD / "libhash_table.a")
    ingot("compile model.onnx -o model --depfile model.d --bind x.pb --kernels table.ingot --link table.a")
    assert listed() == ["model.onnx", "table.ingot", "table.a", "x.pb", "x.bin"]


def test_a_link_is_listed_by_its_own_name(small):
    Path("net").mkdir()
    onnx.save(
        copy.deepcopy(small.model), "net/m.onnx", save_as_external_data=True, location="w", size_threshold=0
    )
    Path("net/w").rename("net/blob")
    Path("net/w").symlink_to("blob")
    Path("link.onnx").symlink_to("net/m.onnx")
    ingot("compile net/m.onnx -o model --depfile model.d")
    assert listed() == ["net/m.onnx", "net/w"]
    ingot("compile link.onnx -o model --depfile model.d")
    assert listed() == ["link.onnx", str(Path("net").resolve() / "w")]


@pytest.mark.parametrize("name", ["a\nb", "a:b", "a;b", "a=b", "a%", "a*", "a\\b", "a(b)", "~a", "./.IGNORE"])
def test_a_name_with_no_escape_is_refused(name):
    save_sum([external("w", name)])
    refused("compile model.onnx -o model --depfile model.d", "--depfile cannot name")
    assert not list(Path().glob("model.[sjd]*"))
