"""Random graphs on OpenCL, or on the device that INGOT_TARGET names. Several go side by side in one model.

For a long run: INGOT_SEEDS=1000:1300 pytest tests/e2e/gpu/test_opencl_graphs.py
"""

import copy
import os

import numpy as np
import pytest

from bench.gpu.halve import halve
from harness import Case, compile_case, reference
from harness.exact import Exact
from harness.sweeps import side_by_side
from optimizer.test_random_graphs import assert_near
from random_graphs import random_graph
from random_graphs.extremes import extreme_cases

pytestmark = pytest.mark.usefixtures("opencl_by_default", "hurried_pocl")

SEEDS = range(*map(int, os.environ.get("INGOT_SEEDS", "0:8").split(":")))
TOGETHER = int(os.environ.get("INGOT_SEEDS_TOGETHER", "4"))

# The names in a model start with the position of their seed in its group.
GROUPS = [SEEDS[first : first + TOGETHER] for first in range(0, len(SEEDS), TOGETHER)]
FLOAT16_GROUPS = GROUPS if "INGOT_SEEDS" in os.environ else GROUPS[:1]


def title(seeds):
    return f"{seeds.start}:{seeds.stop}"


@pytest.mark.parametrize("seeds", GROUPS, ids=title)
def test_random_graphs(seeds):
    drafts = [random_graph(seed).cases() for seed in seeds]
    wholes = [side_by_side(cases[position] for cases in drafts) for position in [0, -1]]
    pair = compile_case(wholes[0])
    for whole in wholes:
        assert_near(pair.run(whole.inputs), reference(whole))
    for spoiled in zip(*(extreme_cases(cases[0], seeds.start) for cases in drafts), strict=True):
        whole = side_by_side(case for _, case in spoiled)
        Exact(whole).judge(pair.run(whole.inputs), f"with {spoiled[0][0]}")


def root_mean_square(x):
    return np.sqrt(np.mean(np.square(x, dtype=np.float64))) if x.size else 0


@pytest.mark.parametrize("seeds", FLOAT16_GROUPS, ids=title)
def test_random_graphs_in_float16(seeds):
    """A graph decides how far rounding errors grow in it, so plain loops on the CPU set the tolerance."""
    whole = side_by_side(random_graph(seed).cases()[0] for seed in seeds)
    halved = Case(copy.deepcopy(whole.model), {name: np.float16(x) for name, x in whole.inputs.items()})
    halve(halved.model.graph)
    plain = compile_case(halved, "--target llvm -O0", "plain").run(halved.inputs)
    outputs = compile_case(halved).run(halved.inputs)
    for name, wanted in reference(whole).items():
        assert (outputs[name].dtype, outputs[name].shape) == (np.float16, wanted.shape), name
        fits = np.isfinite(plain[name])
        error, plain_error = (root_mean_square((y[name] - wanted)[fits]) for y in (outputs, plain))
        assert error <= 3 * plain_error + 2**-10 * root_mean_square(wanted), name
