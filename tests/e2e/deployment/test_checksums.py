"""A load refuses a library in which any bit has changed."""

import json
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import ingot
from cuda_rig import in_child
from harness import (
    Pair,
    assert_close,
    compile_case,
    graph,
    integers,
    normal,
    op,
    reference,
    refused,
    weights,
)


@contextmanager
def flipped(position, bit=0):
    def flip():
        with Path("model.so").open("r+b") as library:
            library.seek(position)
            byte = library.read(1)[0]
            library.seek(position)
            library.write(bytes([byte ^ (1 << bit)]))

    flip()
    yield
    flip()


def assert_each_flip_is_refused(positions):
    for position in positions:
        with (
            flipped(position, position % 8),
            pytest.raises((ingot.InvalidArtifactError, ingot.UnsupportedMachineError)),
        ):
            ingot.Model("model")
    ingot.Model("model")


def checksums():
    return json.loads(Path("model.json").read_text())["checksums"]


@pytest.mark.parametrize("case", [op("Neg", normal(3)), op("MatMul", normal(3, 5), weights(5, 7))])
def test_any_byte_of_a_small_library(case):
    compile_case(case)
    library = Path("model.so").read_bytes()
    code_bytes = len(library[: 1 << 16].rstrip(b"\0"))
    assert_each_flip_is_refused(
        [*range(code_bytes), *range(code_bytes, 1 << 16, 997), *range((1 << 16) - 1, len(library))]
    )


def test_any_block_of_weights_that_several_threads_read():
    """Of a table that stays as it is, and of a packed matrix."""
    nodes = "rows = Gather(table, ids)  y = MatMul(rows, w)"
    case = graph(nodes, ids=integers(3), table=weights(2500, 600), w=weights(600, 2001))
    pair = compile_case(case)
    size = Path("model.so").stat().st_size
    assert_each_flip_is_refused([*range(0, size, 65521), checksums()["code_bytes"] - 1, size - 1])
    assert_close(pair.run(case.inputs), reference(case))


@pytest.mark.parametrize("target", ["llvm", "opencl"])
@in_child
def test_the_check_can_be_skipped(target):
    case = op("Mul", np.float32([1, 1]), [2.0, 3.0])
    compile_case(case, f"--target {target}")
    case.save()
    with flipped(checksums()["code_bytes"] + 3, bit=7):  # the sign of the first weight
        for line in ["run model", "bench model", "verify model --expected inputs.npz"]:
            refused(line, "model.so is damaged", "checksum")
        negated = {"y0": np.float32([-2, 3])}
        assert_close(Pair("model").run(case.inputs, "--skip-checksums"), negated)
        assert_close(ingot.Context(ingot.Model("model", skip_checksums=True)).run(case.inputs), negated)


def test_a_table_does_not_stay_in_memory():
    def resident_kib():
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("RssFile"))

    compile_case(op("Gather", weights(8192, 1024), integers(3)))
    before = resident_kib()
    model = ingot.Model("model")
    assert resident_kib() - before < 8 << 10
    assert "y0" in model.outputs
