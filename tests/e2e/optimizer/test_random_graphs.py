"""Random graphs at -O3 and -O0 against ONNX Runtime, and with extreme inputs against float64.

For a long run: INGOT_SEEDS=1000:3000 pytest tests/e2e/optimizer/test_random_graphs.py
"""

import os

import numpy as np
import pytest

from harness import compile_case, reference
from harness.exact import Exact
from random_graphs import random_graph
from random_graphs.extremes import extreme_cases

SEEDS = range(*map(int, os.environ.get("INGOT_SEEDS", "0:40").split(":")))

# The graphs keep values near 1, and so does their rounding error even where an output cancels to nothing.
TOLERANCE = 1e-4


def assert_near(outputs, expected, what=""):
    assert outputs.keys() == expected.keys()
    for name, wanted in expected.items():
        slack = TOLERANCE * max(1, np.sqrt(np.mean(wanted**2)))
        np.testing.assert_allclose(
            outputs[name], wanted, TOLERANCE, slack, err_msg=f"{name} {what}", strict=True
        )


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
