"""Products that pair their terms err by the true terms, and give the plain sum where they could not."""

from pathlib import Path

import numpy as np
import pytest

from harness import check, compile_case, constant, graph, normal, op, uniform, weights
from harness.assembly import innermost_loops, vectors_on_stack
from optimizer.test_targets import host_has

pytestmark = pytest.mark.skipif(not host_has("avx2"), reason="the host lacks AVX2")

PAIRED = "--target 'llvm -mcpu=znver3'"
PLAIN = "--target 'llvm -mcpu=x86-64-v3'"
TILE = 5  # rows
PANEL = 16  # columns


def rows_of_each_kind(depth):
    """A tile of each kind that may be paired, and then of each that may not."""

    def spoiled(value, *places):
        x = normal(TILE, depth)
        x[:, places] = value
        return x

    def scaled(factor):
        return normal(TILE, depth) * np.float32(factor)

    positive = uniform(TILE, depth, low=1, high=2)
    dense = [scaled(1), positive, np.maximum(scaled(1), 0), scaled(1e9), scaled(1e-9), spoiled(60, 3)]
    outliers = [spoiled(1e9, 2), spoiled(1e9, 2, 3), spoiled(3e37, 2) * (np.arange(depth) != 3)]
    extremes = [spoiled(np.inf, 1), spoiled(np.nan, -1), scaled(1e-30), scaled(1e30)]
    sparse = [scaled(0), np.eye(TILE, depth), scaled(1) * (np.arange(depth) < 6)]
    return np.vstack(dense), np.vstack(outliers + extremes + sparse)


def columns_of_each_kind(depth):
    """Panels that may be paired, with a partial one last, behind a panel of each kind that may not."""
    w = normal(depth, 14 * PANEL + 3) / 20
    w[2:4] = 0  # under the outliers
    w[:, 0] = np.arange(depth) == 7
    w[: depth // 2, PANEL] = 0
    w[:, 2 * PANEL] *= 1e-6
    w[:, 3 * PANEL] *= 1e3
    w[:, 4 * PANEL] = np.sign(w[:, 4 * PANEL]) / 16
    w[5, 5 * PANEL] = np.inf
    w[:, 6 * PANEL] = np.abs(w[:, 6 * PANEL])
    return w, 6 * PANEL


@pytest.mark.parametrize(("depth", "is_free"), [(256, False), (4112, True)])
def test_only_dense_tiles_are_paired_and_all_err_by_their_terms(depth, is_free):
    dense, others = rows_of_each_kind(depth)
    x = np.vstack([dense, others]).astype(np.float32)
    w, first_paired = columns_of_each_kind(depth)
    case = op("MatMul", x, constant(w))
    if is_free:
        case = case.freed([len(x)])
    paired, plain = (compile_case(case, flags).run(case.inputs)["y0"] for flags in (PAIRED, PLAIN))

    is_same = (paired == plain) | (np.isnan(paired) & np.isnan(plain))
    assert is_same[len(dense) :].all()
    assert is_same[:, :first_paired].all()
    tiles = is_same[: len(dense), first_paired:-3].reshape(-1, TILE, 8, PANEL)
    assert not tiles.all((1, 3)).any()

    a, b = dense.astype(np.float64), w[:, first_paired:].astype(np.float64)
    error = np.abs(paired[: len(dense), first_paired:] - a @ b)
    assert (error <= 2.0**-20 * (np.abs(a) @ np.abs(b))).all()


@pytest.mark.parametrize("flags", ["", "--checked"])
def test_pairs_with_a_prologue_an_epilogue_and_a_shared_table(flags):
    case = graph(
        """
        pixels = Relu(image)  mixed = Conv(pixels, filters, bias)  y = Sigmoid(mixed)
        rows = Gather(table, tokens)  head = Transpose(table)  logits = MatMul(rows, head)
        """,
        image=normal(2, 64, 7, 7),
        filters=weights(200, 64, 1, 1),
        bias=weights(200),
        tokens=np.arange(29) * 7,
        table=weights(1030, 64),
    )
    check(case.freed([29]), flags=f"{PAIRED} {flags}")


def test_the_paired_loops_keep_their_tiles_in_registers():
    case = graph(
        "p = MatMul(x, up)  q = Add(p, bias)  h = Gelu(q)  r = MatMul(h, down)  y = Add(r, x)",
        x=normal(29, 192),
        up=weights(192, 1040),
        bias=weights(1040),
        down=weights(1040, 192),
    )
    compile_case(case, f"{PAIRED} --dump-code asm")
    assembly = Path("model.asm").read_text()
    loops = [loop for loop in innermost_loops(assembly) if sum("vfmadd231ps" in line for line in loop) == 60]
    assert len(loops) == 2
    assert not vectors_on_stack(loops, assembly)
