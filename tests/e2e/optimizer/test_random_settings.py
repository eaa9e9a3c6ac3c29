"""No setting of any knob may change an answer. The cases are the awkward ones of each template's own tests.

By default this is a sample. INGOT_SETTINGS=SEED:STEPS takes every case, with fixed and with free sizes,
through STEPS settings each.
"""

import os
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import pytest

from gpu import test_opencl_templates as gpu_templates
from harness import Case, assert_close, graph, load_npz, normal, op, reference, together, weights
from harness.sweeps import side_by_side
from harness.tuning import pairs_at_random
from optimizer import test_fast_paths as fast_paths
from optimizer import test_integer_kernels as integer_kernels
from optimizer import test_weights as narrow_weights

IS_THOROUGH = "INGOT_SETTINGS" in os.environ
SEED, STEPS = map(int, os.environ.get("INGOT_SETTINGS", "0:1").split(":"))

Item = TypeVar("Item")


def sample(items: list[Item]) -> list[Item]:
    return items if IS_THOROUGH else items[:1]


def check_settings(case: Case, free: list[int] | bool, tolerance: float = fast_paths.TOLERANCE) -> None:
    expected = fast_paths.plain_outputs(case)
    for variant in sample([case, case.freed(free)] if free else [case]):
        flags = "--checked" if IS_THOROUGH and variant is case else ""  # free sizes take too many guards
        for pair in pairs_at_random(variant, flags, STEPS, SEED):
            assert_close(pair.run(case.inputs, "--threads 2"), expected, tolerance)


@pytest.mark.parametrize("family", fast_paths.FAMILIES)
def test_float_templates(family: str) -> None:
    _, cases, free = fast_paths.FAMILIES[family]
    check_settings(together(*sample(cases)), free)


def test_loop_nests_and_passes() -> None:
    concatenation = graph(
        "a = Conv(x, u)  b = Relu(x)  j = Concat <axis = 1> (a, b)  y = MaxPool <kernel_shape = [3, 3]> (j)",
        x=normal(1, 3, 23, 29),
        u=weights(5, 3, 1, 1),
    )
    cases = [
        concatenation,
        fast_paths.projections(tokens=7, width=15, heads=3),
        op("Softmax", normal(29, 131)),
        op("Softmax", normal(23, 67), axis=0),
        op("Add", normal(7, 1, 131), normal(29, 1)),
        op("Transpose", normal(131, 29)),
    ]
    check_settings(together(*cases), [7, 23, 29])


def test_integer_kernels() -> None:
    check_settings(integer_kernels.cases(), [7, 11, 23, 29, 31, 131], tolerance=0)


def test_quantized_weights() -> None:
    products = narrow_weights.n_bits_products()
    rows = [narrow_weights.FREE, 1, 3, 67]
    cases = [product.case(rows=count) for product, count in zip(products, rows, strict=True)]
    check_settings(together(*sample(cases)), [narrow_weights.FREE, 3, 67])


def test_float16_weights() -> None:
    check_settings(narrow_weights.layers(np.float16), [], tolerance=3e-3)


def test_a_fleet_shares_its_weights_whatever_the_settings() -> None:
    cases = [fast_paths.FAMILIES[family][1][0] for family in ["matmul-constant", "winograd", "depthwise"]]
    case = together(*cases)
    expected = fast_paths.plain_outputs(case)
    for pair in pairs_at_random(case, "--target 'llvm -mcpu=x86-64-v2,x86-64-v4'", STEPS, SEED):
        assert_close(pair.run(case.inputs), expected, fast_paths.TOLERANCE)


@pytest.mark.parametrize("cases", [cases for cases, _ in gpu_templates.TEMPLATES])
def test_gpu_templates_under_oclgrind(cases: Callable[[], list[Case]]) -> None:
    case = side_by_side(sample(cases()))
    expected = reference(case)
    for variant in sample([case.freed(range(3, 1000, 2)), case]):
        for _ in pairs_at_random(variant, "--target opencl", STEPS, SEED):
            assert gpu_templates.complaints_about(case) == ""
            assert_close(load_npz("outputs.npz"), expected)
