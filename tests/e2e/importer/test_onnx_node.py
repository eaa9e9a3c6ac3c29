"""ONNX's node tests, each compiled and run once.

pytest tests/e2e/importer/test_onnx_node.py -k "topk or einsum"
pytest tests/e2e/importer/test_onnx_node.py --all-node-tests --count-onnxruntime
"""

import re
import subprocess

import onnx
import pytest

from harness import INGOT, Pair, execute, reference, refused, save_npz
from harness.tool import HANG_SECONDS, target_flags
from node_suite.data import NAMES, NodeTest, types_of
from node_suite.exceptions import DISPUTED, NEEDS_BIND, RANDOM, REFUSED, entry_for


def outputs_of(test, bound=()):
    inputs = test.case().inputs
    flags = []
    if bound:
        refused("compile model.onnx -o model", "--bind")
        save_npz("bound.npz", {name: inputs.pop(name) for name in bound})
        flags = ["--bind", "bound.npz"]
    execute(INGOT, "compile", "model.onnx", "-o", "model", *flags, *target_flags())
    return Pair("model").run(inputs)


def assert_refused(test, message):
    """When compiling, or when running if it depends on an input."""
    command = [INGOT, "compile", "model.onnx", "-o", "model", *target_flags()]
    process = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS, check=False)
    if process.returncode == 0:
        save_npz("inputs.npz", test.case().inputs)
        process = execute(INGOT, "run", "model", "-i", "inputs.npz", status=1)
    assert process.returncode == 1, process.stderr
    assert message in process.stderr


def judge(name, test):
    """Holds Ingot to what is expected of it in this test, and says what that was."""
    if refusal := entry_for(name, REFUSED):
        reason, message = refusal
        assert_refused(test, message)
        return f"refused: {reason}"
    bound = entry_for(name, NEEDS_BIND)
    outputs = outputs_of(test, bound)
    if entry_for(name, RANDOM):
        assert types_of(outputs) == types_of(test.expected())
        return "random"
    if dispute := entry_for(name, DISPUTED):
        _, right_outputs = dispute
        with pytest.raises(AssertionError):
            test.assert_matches(outputs)
        test.assert_matches(outputs, right_outputs(test.case()))
        return "disputed"
    test.assert_matches(outputs)
    return "pass with --bind" if bound else "pass"


def onnxruntime_passes(test):
    try:
        test.assert_matches(reference(test.case()))
    except Exception:  # its errors share no other base
        return False
    return True


def pytest_generate_tests(metafunc):
    """An "expanded" test repeats another with the operator's function body. A quarter of those run."""
    if "name" not in metafunc.fixturenames:
        return
    expanded = [] if metafunc.config.getoption("all_node_tests") else [n for n in NAMES if "_expanded" in n]
    left_out = set(expanded) - set(expanded[::4])
    metafunc.parametrize("name", [name for name in NAMES if name not in left_out])


def test_node(name, record_property, pytestconfig):
    test = NodeTest.named(name)
    onnx.save(test.model, "model.onnx")
    is_comparable = test.has_plain_types and not entry_for(name, RANDOM | DISPUTED)
    result = {"is_comparable": is_comparable, "outcome": "FAIL"}
    record_property("node_test", result)
    if is_comparable and pytestconfig.getoption("--count-onnxruntime"):
        result["onnxruntime_passes"] = onnxruntime_passes(test)
    result["outcome"] = judge(name, test)


def test_every_exception_names_a_test():
    patterns = [*REFUSED, *NEEDS_BIND, *RANDOM, *DISPUTED]
    assert [pattern for pattern in patterns if not any(re.fullmatch(pattern, name) for name in NAMES)] == []
