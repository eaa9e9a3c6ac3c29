"""Random graphs at -O3 and -O0 against ONNX Runtime, and with extreme inputs against float64.

For a long run: INGOT_SEEDS=1000:3000 pytest tests/e2e/optimizer/test_random_graphs.py
"""

import os

import pytest

from harness import compile_case, reference
from harness.exact import Exact
from random_graphs import random_graph
from random_graphs.extremes import extreme_cases
from random_graphs.tolerance import assert_near

SEEDS = range(*map(int, os.environ.get("INGOT_SEEDS", "0:20").split(":")))


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed):
    cases = random_graph(seed).cases()
    expectations = [reference(case) for case in cases]
    extremes = {name: (case, Exact(case)) for name, case in extreme_cases(cases[0], seed)}
    for level in ["O0", "O3"]:
        pair = compile_case(cases[0], f"-{level}", level)
        for case, expected in zip(cases, expectations, strict=True):
            assert_near(pair.run(case.inputs), expected, f"at -{level}")
        for name, (case, exact) in extremes.items():
            exact.judge(pair.run(case.inputs), f"with {name} at -{level}")
