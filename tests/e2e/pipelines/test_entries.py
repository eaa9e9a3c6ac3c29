"""Several models in one pair, or in one archive."""

import pickle
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

import harness
import ingot
from harness import assert_close, constant, execute, graph, ingot_json, normal, reference, refused, weights


def save(**cases):
    for name, case in cases.items():
        onnx.save(case.model, f"{name}.onnx")
    return " ".join(f"{name}.onnx" for name in cases)


def assert_entries_match(pair, cases, flags=""):
    for name, case in cases.items():
        assert_close(
            harness.Pair(pair).run(case.inputs, f"--entry {name} {flags}"), reference(case), what=name
        )


@pytest.fixture
def two():
    cases = {
        "first": graph("p = MatMul(x, w)  y = Relu(p)", x=normal(3, 5), w=weights(5, 7)).freed([3]),
        "second": graph("s = Softmax(x)  z = Add(s, b)", x=normal(6, 9), b=normal(9)).freed([6]),
    }
    save(**cases)
    return cases


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
def test_equal_weights_are_stored_once_in_any_shape_of_product(dtype):
    """Those that 16 bits hold exactly take half the room."""
    w = (normal(512, 320) / 16).astype(dtype).astype(np.float32)
    cases = {
        "row": graph("y = MatMul(x, w)", x=normal(1, 512), w=constant(w)),
        "rows": graph("y = Gemm<transB = 1>(x, w)", x=normal(70, 512), w=constant(w.T)),
        "lookup": graph("y = Gather(w, i)", i=np.int64([319, 0, 33]), w=constant(w.T)),
    }
    report = ingot_json(f"compile {save(**cases)} -o pair")
    assert report["weight_bytes"] == w.size * np.dtype(dtype).itemsize
    assert_entries_match("pair", cases)


def test_equal_kernels_are_stored_once(two):
    alone = ingot_json("compile first.onnx -o alone")
    both = ingot_json(f"compile first.onnx {save(twin=two['first'])} -o both --dump-code graph")
    assert (both["kernels"], both["weight_bytes"]) == (alone["kernels"], alone["weight_bytes"])
    assert both["kernel_calls"] == 2 * alone["kernel_calls"]
    assert Path("both.graph").read_text().count("\noutput ") == 2
    assert_entries_match("alone", {"first": two["first"]})


def test_a_fleet_has_every_entry_for_each_cpu(two):
    harness.ingot("compile first.onnx second.onnx -o pair --target 'llvm -mcpu=x86-64,x86-64-v3'")
    assert_entries_match("pair", two)


def test_a_flag_goes_to_the_files_that_have_its_name(two):
    def shapes(flags):
        harness.ingot(f"compile first.onnx second.onnx -o pair -O0 {flags}")
        return [entry["inputs"][0]["shape"] for entry in ingot_json("inspect pair")["entries"]]

    assert shapes("--dim n6=4") == [["n3", 5], [4, 9]]
    assert shapes("--input-shapes 'x:[2,?] second:x:[8,9]'") == [[2, 5], [8, 9]]
    refused("compile first.onnx second.onnx -o pair --dim n7=1", '"n7"')


def test_what_cannot_be_entries_is_refused(two):
    Path("old").mkdir()
    Path("old/first.onnx").write_bytes(Path("second.onnx").read_bytes())
    refused("compile first.onnx old/first.onnx -o pair", 'first.onnx and old/first.onnx .* the entry "first"')
    refused("compile first.onnx second.onnx -o pair --only-output y", "--only-output takes one", status=2)
    refused("compile first.onnx second.onnx -o pair --target 'llvm -mtriple=wasm32'", "holds one model")
    Path("cut.onnx").write_bytes(Path("first.onnx").read_bytes()[:40])
    refused("compile first.onnx cut.onnx -o pair", "cut.onnx")
    assert not list(Path().glob("pair.*"))


def test_python_runs_the_entries_of_one_context_in_turns(two, monkeypatch):
    monkeypatch.setenv("INGOT_COMPILER", str(harness.INGOT))
    assert ingot.compile(["first.onnx", Path("second.onnx")], "pair").files_read == [
        "first.onnx",
        "second.onnx",
    ]
    second = pickle.loads(pickle.dumps(ingot.Model("pair").entries["second"]))
    assert (list(second.entries), list(second.inputs)) == (["first", "second"], ["x", "b"])
    context = ingot.Context(second, threads=2)
    assert_close(context.run(two["second"].inputs), reference(two["second"]))

    results = {name: [] for name in two}

    def work(name):
        results[name] += [context.entry(name).run(two[name].inputs) for _ in range(200)]

    threads = [threading.Thread(target=work, args=[name]) for name in two]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for name, outputs in results.items():
        assert len(outputs) == 200
        expected = reference(two[name])
        for output in outputs:
            assert_close(output, expected)

    first = context.entry("first")
    with pytest.raises(ingot.InvalidArgumentError, match='no entry "third"'):
        context.entry("third")
    context.close()
    with pytest.raises(ingot.InvalidArgumentError, match="closed"):
        first.run(two["first"].inputs)


def test_entries_share_one_arena():
    case = graph("a = MatMul(x, x)  b = MatMul(a, a)  y = ReduceMax(b)", x=normal(200, 200))
    harness.ingot(f"compile {save(a=case, b=case)} -o pair")
    context = ingot.Context(ingot.Model("pair"), threads=1)
    context.run(case.inputs)
    held = context.memory_bytes
    context.entry("b").run(case.inputs)
    assert context.memory_bytes == held > 160_000


def test_cmake_builds_an_archive_with_functions_for_each_entry():
    w = weights(2, 3)
    cases = {
        "Scale": graph("y = Mul(x, w)", x=np.ones((2, 3), np.float32), w=w),
        "pick-one": graph("y = Gather(w, i)", i=np.int64([1]), w=w),
    }
    Path("CMakeLists.txt").write_text(f"""cmake_minimum_required(VERSION 3.25)
        project(p C)
        include({harness.ROOT}/cmake/IngotAddModel.cmake)
        ingot_add_model(net STATIC MODEL {save(**cases)})
        add_executable(main main.c)
        target_link_libraries(main net)""")
    Path("main.c").write_text(r"""#include <stdio.h>
        #include "net.h"
        _Alignas(64) char arena[NET_SCALE_ARENA_BYTES + NET_PICK_ONE_ARENA_BYTES];
        int main(void) {
          float x[] = {1, 1, 1, 1, 1, 2}, scaled[NET_SCALE_Y_ELEMENTS], row[NET_PICK_ONE_Y_ELEMENTS];
          int64_t i = 1;
          if (net_scale_run(arena, x, scaled) || net_pick_one_run(arena, &i, row)) return 1;
          printf("%.9g\n%.9g\n", scaled[5], row[0]);
          i = 2;
          puts(net_error(net_pick_one_run(arena, &i, row)));
        }""")
    execute("cmake", "-S", ".", "-B", "build", "-G", "Ninja", f"-DINGOT_EXECUTABLE={harness.INGOT}")
    execute("cmake", "--build", "build")
    scaled, picked, error = execute("build/main").stdout.splitlines()
    assert (np.float32(scaled), np.float32(picked)) == (2 * w.array[1, 2], w.array[1, 0])
    assert "out of range" in error
    refused(
        f"compile pick-one.onnx {save(pick_one=cases['Scale'])} -o net --emit static", "net_pick_one in C"
    )
