"""The pair and the runtime, away from the compiler."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

from harness import BUILD, Pair, assert_close, compile_case, execute, normal, op, reference, refused

RUNTIME = BUILD / "libingot_runtime.so.1"


def needed_libraries(path):
    return set(re.findall(r"NEEDED.*\[(.*?)\.so", execute("readelf", "--dynamic", path).stdout))


def test_the_pair_runs_elsewhere_with_only_the_runtime(small):
    compile_case(small.freed([3]))
    away = Path("away").resolve()
    away.mkdir()
    for file in ["model.so", "model.json"]:
        shutil.move(file, away)
    for file in [RUNTIME, BUILD / "run_raw"]:
        shutil.copy(file, away)
    Path("model.onnx").unlink()
    (away / "input_0").write_bytes(b"3 5\n" + small.inputs["x"].tobytes())

    environment = {"LD_LIBRARY_PATH": str(away), "LD_DEBUG": "libs"}
    process = execute("./run_raw", "model.json", ".", cwd=away, env=environment)
    assert f"calling init: {away / RUNTIME.name}" in process.stderr
    shape, _, data = (away / "output_0").read_bytes().partition(b"\n")
    y = np.frombuffer(data, np.float32).reshape([int(size) for size in shape.split()])
    assert_close({"y": y}, reference(small))


def test_the_stripped_runtime_is_under_400_kb():
    execute("strip", "-o", "stripped.so", RUNTIME)
    assert Path("stripped.so").stat().st_size < 400_000


def test_the_runtime_needs_only_the_system_libraries():
    libraries = {name for name in needed_libraries(RUNTIME) if not name.startswith("ld-linux")}
    assert libraries <= {"libc", "libm", "libdl", "libpthread", "libstdc++", "libgcc_s"}


def test_the_library_needs_libc_at_most_and_exports_one_table():
    compile_case(op("Sin", normal(37)))
    assert needed_libraries("model.so") <= {"libc", "libm"}
    assert len(execute("nm", "--dynamic", "--defined-only", "model.so").stdout.splitlines()) == 1


def test_a_pair_may_be_renamed_and_its_graph_reformatted(compiled):
    Path("model.so").rename("renamed.so")
    graph = json.loads(Path("model.json").read_text())
    Path("renamed.json").write_text(json.dumps(graph, indent=7, sort_keys=True))
    assert_close(Pair("renamed").run(compiled.inputs), reference(compiled))


def test_a_library_from_another_model(compiled):
    compile_case(op("Relu", normal(3, 5)), prefix="other")
    Path("other.so").replace("model.so")
    refused("run model.json", "model.json", "model.so")


def test_an_edited_graph(compiled):
    graph = Path("model.json")
    graph.write_text(graph.read_text().replace('"x"', '"z"'))
    refused("run model.json", "model.json", "model.so")


@pytest.mark.parametrize("file", ["model.so", "model.json"])
def test_half_of_the_pair_is_missing(compiled, file):
    Path(file).unlink()
    refused("run model", file)


@pytest.mark.parametrize("file", ["model.so", "model.json"])
def test_half_of_the_pair_is_truncated(compiled, file):
    whole = Path(file).read_bytes()
    for length in [0, 40, len(whole) // 2]:
        Path(file).write_bytes(whole[:length])
        refused("run model", file)


@pytest.mark.parametrize("text", ["{}", "[]", '{"nodes": [], "arg_nodes": []}'])
def test_some_other_json(compiled, text):
    Path("model.json").write_text(text)
    refused("run model.json", "model.json")
