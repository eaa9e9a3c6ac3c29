"""Node tests side by side in one model: a share of those that pass, or with --all-node-tests each."""

import math
from collections import defaultdict

import pytest

from harness.sweeps import side_by_side

from .data import NAMES, NodeTest, types_of
from .exceptions import DISPUTED, NEEDS_BIND, OUTDATED, RANDOM, REFUSED, entry_for

BATCH_SIZE = 50


def is_comparable(name, test):
    return test.has_plain_types and not entry_for(name, RANDOM | DISPUTED)


def batches_by_opset(takes_all, is_wanted):
    """Each batch takes every n-th name, so that it is a fair sample of its opset."""
    opsets = defaultdict(list)
    for name in filter(is_wanted, NAMES):
        test = NodeTest.named(name)
        if (takes_all or is_comparable(name, test)) and not entry_for(name, REFUSED | NEEDS_BIND | OUTDATED):
            opsets[test.model.opset_import[0].version].append(name)
    for opset, names in sorted(opsets.items()):
        count = math.ceil(len(names) / BATCH_SIZE)
        yield opset, [names[first::count] for first in range(count)]


def parametrize_batches(metafunc, is_wanted=lambda name: True):
    """The share is one batch from each of the commonest opsets."""
    takes_all = metafunc.config.getoption("--all-node-tests")
    chosen = [
        pytest.param(names, id=f"opset{opset}-{number}")
        for opset, batches in batches_by_opset(takes_all, is_wanted)
        for number, names in enumerate(batches)
        if takes_all or (number == 0 and len(batches) > 2)
    ]
    metafunc.parametrize("names", chosen)


def fault_in(name, test, outputs):
    try:
        if entry_for(name, RANDOM):
            assert types_of(outputs) == types_of(test.expected())
        else:
            _, right_outputs = entry_for(name, DISPUTED) or (None, None)
            test.assert_matches(outputs, right_outputs and right_outputs(test.case()))
    except AssertionError as error:
        return f"wrong answer: {error}"
    return ""


def faults_of(names, run):
    """A message for each test, empty if it passes. A batch that does not run is halved, to find the cause."""
    tests = [NodeTest.named(name) for name in names]
    whole = side_by_side(test.case() for test in tests)
    try:
        outputs = run(whole)
    except AssertionError as error:
        if len(names) == 1:
            return [str(error)]
        half = len(names) // 2
        faults = faults_of(names[:half], run) + faults_of(names[half:], run)
        return faults if any(faults) else [f"only in a batch: {error}"] * len(names)

    own = defaultdict(dict)
    for key, array in outputs.items():
        number, _, output = key.partition(".")
        own[int(number)][output] = array
    return [fault_in(name, test, own[n]) for n, (name, test) in enumerate(zip(names, tests, strict=True))]


def check_batch(names, run, record_property):
    """`run` gives the outputs of a case."""
    faults = dict(zip(names, faults_of(names, run), strict=True))
    for name, fault in faults.items():
        result = {"name": name, "outcome": "FAIL" if fault else "pass", "fault": fault}
        result["is_comparable"] = is_comparable(name, NodeTest.named(name))
        record_property("batched_node_test", result)
    assert not any(faults.values()), "\n".join(f"{name}: {fault}" for name, fault in faults.items() if fault)
