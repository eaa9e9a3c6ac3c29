"""ONNX's node tests on OpenCL: a share of those that pass on a CPU, or with --all-node-tests each of them.

PoCL spends far longer on a program than on a kernel, so some dozens of tests go side by side in one model.
To run one alone: INGOT_TARGET=opencl pytest tests/e2e/importer/test_onnx_node.py -k topk
INGOT_TARGET chooses another device here too.
"""

import pytest

from harness import compile_case
from node_suite.batches import check_batch, parametrize_batches


def pytest_generate_tests(metafunc):
    parametrize_batches(metafunc)


@pytest.mark.usefixtures("opencl_by_default", "hurried_pocl")
def test_nodes(names, record_property):
    check_batch(names, lambda case: compile_case(case).run(case.inputs), record_property)
