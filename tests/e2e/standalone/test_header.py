"""Whatever a model calls things, its header is valid C and C++. What an archive cannot hold is refused."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import Case, assert_close, execute, graph, ingot, ingot_json, normal, op, parsed, refused
from harness.cases import with_output_types
from harness.standalone import compile_static

NAMES = [
    *["int", "class", "linux", "errno", "size_t", "arena", "threads", "NULL", "0", "_Bool", "__x__"],
    *["a.b", "a/b", "A_B", "a_b_2", "图像", "画像", "x" * 500, "x" * 501],
    *["*/ #error", "/* open", "line\nbreak", "back\\", "trigraph??/", '"quoted"', "\u202eturned", "%s{}"],
]


def compiles(source, language, *flags):
    Path("main.c").write_text(source)
    strict = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-fsyntax-only"]
    execute("cc", "-x", language, *strict, *flags, "main.c")


def test_any_names_become_distinct_identifiers():
    inputs = {name: normal(2) for name in NAMES}
    declared = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [name]) for name in NAMES]
    nodes = [helper.make_node("Concat", NAMES, ["y"], axis=0), helper.make_node("Neg", ["y"], ["Y"])]
    nodes.append(
        helper.make_node("ZipMap", ["rows"], ["map"], domain="ai.onnx.ml", classlabels_strings=NAMES)
    )
    inputs["rows"] = normal(1, len(NAMES))
    declared.append(helper.make_tensor_value_info("rows", onnx.TensorProto.FLOAT, [1, len(NAMES)]))
    outputs = [onnx.ValueInfoProto(name=name) for name in ("y", "Y", "map")]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 1)]
    model = helper.make_model(helper.make_graph(nodes, "*/", declared, outputs), opset_imports=opsets)
    archive = compile_static(Case(with_output_types(model), inputs))

    assert [tensor.name for tensor in archive.header.inputs] == list(inputs)
    whole = np.concatenate([inputs[name] for name in NAMES])
    assert_close(archive.run(inputs), {"y": whole, "Y": -whole, "map": inputs["rows"]}, 0)
    source = '#include <errno.h>\n#include "net.h"\n#include "net.h"\nconst char* keys[] = NET_MAP_KEYS;\n'
    compiles(source, "c", "-std=c99")
    compiles(source, "c", "-std=gnu17")
    compiles(source, "c++", "-std=c++20")
    Path("keys.c").write_text(f"{source}#include <stdio.h>\n{PRINTS_KEYS}")
    execute("cc", "-std=c99", "keys.c", "-o", "keys")
    assert execute("./keys").stdout == "|".join(NAMES) + "|"


PRINTS_KEYS = (
    'int main(void) { for (size_t i = 0; i < sizeof keys / sizeof *keys; ++i) printf("%s|", keys[i]); }'
)


@pytest.mark.usefixtures("small")
def test_the_prefix_names_the_functions():
    for prefix, name in [("out/my-Net.v2", "my_Net_v2"), ("3d.a", "model_3d"), ("模型.h", "model")]:
        archive, header = ingot_json("compile model.onnx --emit static --output", prefix)["files"]
        assert (archive, header) == tuple(
            prefix.removesuffix(".a").removesuffix(".h") + end for end in (".a", ".h")
        )
        compiles(
            f'#include "{header}"\nint (*run)(void*, const float*, float*) = {name}_run;\n', "c", "-std=c99"
        )


@pytest.mark.usefixtures("small")
def test_a_config_and_a_depfile():
    Path("net.json").write_text(json.dumps({"emit": "static", "optimize": "size"}))
    for _ in range(2):
        ingot("compile model.onnx --output net --config net.json --depfile net.d")
    assert Path("net.d").read_text().startswith("net.a net.h: \\\n  model.onnx")
    Path("net.h").write_text("/* mine */\n")
    refused("compile model.onnx -o net --emit static", "net.h", "--force")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--emit static --target cuda", 'GPU.*"cuda"'),
        ("--emit static --target opencl", 'GPU.*"opencl"'),
        ("--emit static --cache x=y", "--cache"),
        ("--emit static --overridable w", "--overridable"),
        ("--emit static --link model.onnx", "--link"),
        ("--target 'llvm -mtriple=x86_64-windows-gnu'", "(?s)windows.*--emit static"),
        (
            "--emit static --target 'llvm -mtriple=aarch64-windows-msvc'",
            "aarch64-windows-msvc.*not supported",
        ),
    ],
)
@pytest.mark.usefixtures("small")
def test_flags_that_need_the_runtime(flags, cause):
    refused(f"compile model.onnx -o net {flags}", cause)
    assert not list(Path().glob("net*"))


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        (graph("parts = SplitToSequence(x)", x=normal(2, 3)), '(?s)"parts" is a sequence.*--only-output'),
        (parsed("g (optional(float[2]) x) => (y) { y = OptionalHasElement(x) }"), '"x" is an optional'),
        (
            op("StringConcat", np.array(["a"], object), np.array(["b"], object)),
            '"stringconcat".*text library',
        ),
    ],
    ids=["sequence", "optional", "text"],
)
def test_models_that_need_the_runtime(case, cause):
    onnx.save(case.model, "model.onnx")
    refused("compile model.onnx -o net --emit static", cause)
