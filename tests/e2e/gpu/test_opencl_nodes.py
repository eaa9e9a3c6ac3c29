"""ONNX's node tests on OpenCL: a share of those that pass on a CPU, or with --all-node-tests each of them.

PoCL spends far longer on a program than on a kernel, so some dozens of tests go side by side in one model.
To run one alone: INGOT_TARGET=opencl pytest tests/e2e/importer/test_onnx_node.py -k topk
"""

import math
from collections import defaultdict

import pytest

from harness import compile_case
from harness.sweeps import side_by_side
from node_suite.data import NAMES, NodeTest
from node_suite.exceptions import DISPUTED, NEEDS_BIND, RANDOM, REFUSED, entry_for

BATCH_SIZE = 50


def batches_by_opset():
    """Each batch takes every n-th name, so that it is a fair sample of its opset."""
    opsets = defaultdict(list)
    for name in NAMES:
        test = NodeTest.named(name)
        if test.has_plain_types and not entry_for(name, REFUSED | NEEDS_BIND | RANDOM | DISPUTED):
            opsets[test.model.opset_import[0].version].append(name)
    for opset, names in sorted(opsets.items()):
        count = math.ceil(len(names) / BATCH_SIZE)
        yield opset, [names[first::count] for first in range(count)]


def pytest_generate_tests(metafunc):
    """The share is one batch from each of the commonest opsets."""
    takes_all = metafunc.config.getoption("--all-node-tests")
    chosen = [
        pytest.param(names, id=f"opset{opset}-{number}")
        for opset, batches in batches_by_opset()
        for number, names in enumerate(batches)
        if takes_all or (number == 0 and len(batches) > 2)
    ]
    metafunc.parametrize("names", chosen)


@pytest.mark.usefixtures("opencl", "hurried_pocl")
def test_nodes(names, record_property):
    tests = [NodeTest.named(name) for name in names]
    results = [{"is_comparable": True, "outcome": "FAIL"} for _ in tests]
    for result in results:
        record_property("opencl_node_test", result)

    whole = side_by_side(test.case() for test in tests)
    outputs = compile_case(whole).run(whole.inputs)
    faults = []
    for number, (name, test, result) in enumerate(zip(names, tests, results, strict=True)):
        try:
            test.assert_matches({key: outputs[f"{number}.{key}"] for key in test.expected()})
            result["outcome"] = "pass"
        except AssertionError as error:
            faults.append(f"{name}: {error}")
    assert not faults, "\n".join(faults)
