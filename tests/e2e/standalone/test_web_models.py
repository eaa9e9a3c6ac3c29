"""WebAssembly gives the right answers.

For a long run: INGOT_SEEDS=0:300 pytest --all-node-tests tests/e2e/standalone/test_web_models.py
"""

import os
from pathlib import Path

import numpy as np
import pytest

from bench import tensors
from harness import (
    assert_close,
    compile_case,
    constant,
    graph,
    ingot,
    integers,
    normal,
    op,
    parsed,
    reference,
    together,
    weights,
)
from harness.forests import mixed_forest
from harness.web import FOR_THE_WEB, compile_web
from node_suite.batches import check_batch, parametrize_batches
from node_suite.data import suits_standalone
from random_graphs import random_graph
from random_graphs.tolerance import assert_near

SEEDS = range(*map(int, os.environ.get("INGOT_SEEDS", "200:206").split(":")))


def pytest_generate_tests(metafunc):
    if "names" in metafunc.fixturenames:
        parametrize_batches(metafunc, suits_standalone)


def check_web(engine, *cases, flags=""):
    model = compile_web(engine, cases[0], flags)
    for case in cases:
        assert_close(model.run(case.inputs), reference(case))


def test_nodes(node, names, record_property):
    check_batch(names, lambda case: compile_web(node, case).run(case.inputs), record_property)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(node, seed):
    cases = random_graph(seed).cases()
    model = compile_web(node, cases[0])
    for case in cases:
        assert_near(model.run(case.inputs), reference(case))


def test_branches_and_a_loop_that_outgrows_its_capacities(node):
    text = """g (float[3] x, float limit, bool flag) => (last, history, doubled, chosen) {
      yes = Constant <value = bool {1}> ()
      one = Constant <value = float {1}> ()
      last, history = Loop <body = b (int64 i, bool c, float[3] v) => (more, v2, row) {
        v2 = Add(v, one)  row = Neg(v)  total = ReduceMax <keepdims = 0> (v2)  more = Less(total, limit)
      }> ("", yes, x)
      doubled = Concat <axis = 0> (history, history)
      chosen = If <then_branch = t () => (float[6] a) { a = Concat <axis = 0> (x, last) },
                   else_branch = e () => (float[3] z) { z = Neg(x) }> (flag) }"""
    case = parsed(text, x=normal(3), limit=np.array(9000, np.float32), flag=np.array(True))
    check_web(node, case, case.fed(limit=np.float32(0), flag=False))


def test_a_forest(node):
    case = mixed_forest(200)
    assert_close(compile_web(node, case).run(case.inputs), compile_case(case).run(case.inputs))


def test_integer_products_are_exact(node):
    def full_range(dtype, *shape):
        return integers(*shape, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max + 1, dtype=dtype)

    def products(dtype):
        a, b = full_range(dtype, 13, 70), full_range(np.int8, 70, 21)
        return [op("MatMulInteger", a, right, constant(3, dtype)) for right in (b, constant(b))]

    image, filters = full_range(np.uint8, 1, 16, 12, 12), constant(full_range(np.uint8, 24, 16, 3, 3))
    case = together(
        *products(np.int8), op("ConvInteger", image, filters, constant(9, np.uint8), pads=[1] * 4)
    )
    check_web(node, case, flags="--dump-code asm")
    assert "i32x4.dot_i16x8_s" in next(Path().glob("*.asm")).read_text()


@pytest.mark.parametrize("flags", ["--weights int4", "--weights int8", "--checked", "-O0", "--optimize size"])
def test_flags(node, flags):
    nodes = "h = MatMul(x, a)  g = Gelu(h)  y = MatMul(g, b)"
    case = graph(nodes, x=normal(30, 128), a=weights(128, 96), b=weights(96, 64)).freed([30])
    model, pair = compile_web(node, case, flags), compile_case(case, flags)
    for inputs in (case.inputs, {"x": normal(1, 128)}, {"x": normal(7, 128)}):
        assert_close(model.run(inputs), pair.run(inputs))


@pytest.mark.parametrize("name", ["mobilenetv2", "minilm"])
def test_a_pretrained_model(node, chromium, name, request):
    model = request.getfixturevalue(name)
    ingot(f"compile -o net {FOR_THE_WEB}", model.onnx)
    for engine in (node, chromium):
        engine.load(Path("net.mjs").resolve())
        outputs, _ = engine.run(model.inputs)
        assert tensors.relative_error(outputs, model.expected) < tensors.TOLERANCE
    Path("net.wasm").unlink()
