"""The templates for forests give ONNX Runtime's bits, whichever way they take and however they are cut."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from harness import assert_close, compile_case, reference
from harness.emulated import needs_emulator, run_emulated
from harness.forests import COMPARISONS, EDGES, Nursery, mixed_forest, regressor
from harness.sweeps import side_by_side

ROWS = 300


@cache
def forests():
    """The first has several chunks, full and cut trees, and columns of several pages. The last is walked."""
    many = Nursery(thresholds=[*EDGES, *map(float, np.linspace(-3, 3, 2000, dtype=np.float32))], features=2)
    wide = Nursery(COMPARISONS, features=37)
    boosted = [many.tree(leaves) for leaves in [256, 1, 257, *range(2, 70), 700]]
    by_class = [wide.tree(9, lambda target=target: [target]) for target in [0, 1, 2] * 10]
    return [
        (many, boosted, 1, np.float32),
        (wide, by_class, 3, np.float64),
        (wide, [wide.tree(20, lambda: range(19)) for _ in range(9)], 19, np.float32),
        (wide, [wide.tree(300, lambda: [wide.dice.randrange(4)]) for _ in range(5)], 4, np.float32),
    ]


@cache
def whole():
    cases = (
        regressor(trees, nursery.rows(ROWS, dtype), targets) for nursery, trees, targets, dtype in forests()
    )
    return side_by_side(case.freed([ROWS]) for case in cases)


def check_rows(run, counts):
    case = whole()
    expected = reference(case)
    for count in counts:
        inputs = {name: x[:count] for name, x in case.inputs.items()}
        assert_close(run(inputs), {name: y[:count] for name, y in expected.items()}, 0, f"for {count} rows")


@pytest.mark.parametrize("flags", ["", "--target 'llvm -mcpu=x86-64-v3'"])
def test_a_free_batch_takes_any_rows(flags):
    pair = compile_case(whole(), flags)
    check_rows(lambda inputs: pair.run(inputs, "--threads 3"), [0, 1, 3, 128, 129, ROWS])


def test_a_large_tree_is_swept_in_pieces():
    nursery = Nursery(COMPARISONS)
    trees = [nursery.tree(leaves, lambda: [0, 1], least_weight=1) for leaves in [600, *[20] * 5]]
    case = regressor(trees, nursery.rows(ROWS), 2, aggregate_function="MIN")
    assert_close(compile_case(case, "--dump-code loop").run(case.inputs), reference(case), tolerance=0)
    assert "bins" in Path("model.loop").read_text()


@needs_emulator
def test_on_aarch64():
    pair = compile_case(whole(), "--target 'llvm -mtriple=aarch64-linux-gnu'")
    check_rows(lambda inputs: run_emulated(pair, inputs, "max"), [2, ROWS])


@pytest.mark.usefixtures("hurried_pocl")
def test_opencl_keeps_few_and_many_rows_on_the_device():
    case = mixed_forest(2100).freed([2100])
    pair = compile_case(case, "--target opencl")
    assert pair.inspect()["cpu_calls"] == 0
    for fed in [case, case.fed(x0=case.inputs["x0"][:3])]:
        assert_close(pair.run(fed.inputs), reference(fed), tolerance=0)
