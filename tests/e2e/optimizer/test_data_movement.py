"""Transposes, repeats, borders and scatters, at sizes that reach the tiles and their edges."""

import numpy as np
import pytest

from harness import assert_close, compile_case, graph, op, reference, together


def counting(*shape, dtype=np.float32):
    """No two neighbours are equal, along any axis."""
    return (np.arange(np.prod(shape)) % 2039).reshape(shape).astype(dtype)


def rearrangements():
    image = counting(1, 8, 6, 38)
    types = np.uint8, np.float16, np.float32, np.int64
    return together(
        *(op("Transpose", counting(37, 21, dtype=dtype)) for dtype in types),
        op("Transpose", counting(19, 33) % 3 == 0),
        op("Gather", counting(9, 131, dtype=np.uint8), np.int64([8, -2, 0])),
        op("Transpose", counting(2, 150, 141), perm=[0, 2, 1]),
        *(op("Transpose", counting(*shape)) for k in (3, 4, 6) for shape in [(k, 101), (101, k)]),
        op("Transpose", counting(101, 3, dtype=np.uint8)),
        op("DepthToSpace", image, blocksize=2, mode="CRD"),
        op("SpaceToDepth", image, blocksize=2),
        op("Tile", counting(5, 21), [2, 3]),
        op("Tile", counting(5, 3), [1, 19]),
        *(op("Pad", image, [0, 0, 1, 3, 0, 0, 2, 5], mode=mode) for mode in ("constant", "edge", "wrap")),
        op("Pad", image, [0, 0, 1, -2, 0, 0, 2, 5], mode="reflect"),
        op("Pad", counting(6, 38, 3), [1, 3, 0, 1, 2, 0], mode="reflect"),
        op("Concat", counting(101, 1), counting(101, 2), -counting(101, 1), axis=1),
        *(op("Slice", counting(3, 101), [50], [step * 999], [1], [step]) for step in (-2, -1, 2, 3)),
        graph(
            "p = Pad(x, pads)  y = Transpose <perm = [0, 2, 1]> (p)",
            x=counting(2, 19, 21),
            pads=[0, 0, 2] * 2,
        ),
        graph("r = Neg(x)  y = Transpose(r)", outputs=["r", "y"], x=counting(21, 37)),
    )


def test_fixed_sizes():
    case = rearrangements()
    assert_close(compile_case(case).run(case.inputs), reference(case), 0)


def test_free_sizes_may_be_under_a_tile():
    nodes = """
        turned = Transpose(x)
        tiled = Tile(x, repeats)
        mirrored = Pad <mode = "edge"> (x, pads)
        cropped = Pad(x, crops)
        thinned = Slice(x, one, far, one, two)
        planes = Transpose(pixels)
    """
    constants = {
        "repeats": [2, 3],
        "pads": [1, 2, 0, 3],
        "crops": [0, 4, 1, -1],
        "one": [1],
        "two": [2],
        "far": [9999],
    }
    case = graph(nodes, constants, x=counting(5, 7), pixels=counting(5, 3)).freed([5, 7])
    pair = compile_case(case, "--checked")
    for rows, columns in [(1, 1), (1, 700), (700, 1), (15, 17), (16, 16), (17, 15), (131, 270)]:
        fed = case.fed(x=counting(rows, columns), pixels=counting(rows, 3))
        assert_close(pair.run(fed.inputs), reference(fed), 0)


@pytest.mark.parametrize("free", [[], [6, 37]])
def test_scatters_spare_what_is_still_needed(free):
    nodes = """
        n = Neg(x)
        a = ScatterND(n, rows, u)
        old = Gather(a, three)
        more = Add(old, u)
        b = ScatterND <reduction = "add"> (a, rows, more)
        view = Transpose(b)
        c = ScatterND <reduction = "max"> (b, rows, u)
        late = Neg(view)
        d = ScatterND(c, all, c)
        kept = ScatterND(d, rows, more)
        y = Loop <body = g (int64 i, bool go, float[?, ?] s) => (bool on, float[?, ?] t) {
            on = Identity(go)
            e = ScatterND <reduction = "add"> (kept, rows, u)
            t = Add(s, e)
        }> (trips, , x)
    """
    inputs = {
        "x": counting(6, 37),
        "u": 2 * counting(3, 37),
        "rows": np.int64([[4], [-1], [0]]),
        "trips": np.int64(2),
    }
    case = graph(nodes, inputs, three=[1, 4, 5], all=[[k] for k in (5, 4, 3, 2, 1, 0)])
    assert_close(compile_case(case.freed(free), "--checked").run(case.inputs), reference(case), 0)


def test_scatters_update_what_a_scan_or_a_selection_gives():
    nodes = """
        totals = CumSum(x, one)
        a = ScatterND(totals, rows, u)
        b = CumSum(a, one)
        y = ScatterND(b, rows, u)
        best, where = TopK(x, all)
        z = ScatterND(best, rows, u)
    """
    case = graph(nodes, x=counting(3, 20), u=counting(1, 20), rows=np.int64([[1]]), one=1, all=[20])
    assert_close(compile_case(case).run(case.inputs), reference(case), 0)
