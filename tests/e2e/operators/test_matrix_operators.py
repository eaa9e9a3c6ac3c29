"""Einsum, Det, and the matrix and packing operators that are newer than ONNX Runtime."""

import numpy as np
import pytest

from harness import check, check_against, graph, integers, normal, op, weights

EQUATIONS = [
    ("ij,jk", (5, 7), (7, 11)),
    ("bhqd, bhkd -> bhqk", (2, 3, 5, 7), (2, 3, 11, 7)),
    ("abcd,dbe->eca", (2, 3, 5, 7), (7, 3, 11)),
    ("...ij,...jk->...ik", (2, 1, 5, 7), (3, 7, 11)),
    ("i...j,j", (5, 2, 3, 7), (7,)),
    ("bA,aA", (5, 7), (11, 7)),
    ("ij,jk,kl->li", (5, 7), (7, 3), (3, 11)),
    ("i,j", (5,), (7,)),
    ("i,i", (7,), (7,)),
    ("ij,ij->ij", (5, 7), (1, 7)),
    ("ij,jk->ik", (5, 1), (7, 11)),
    ("ijk,l->j", (5, 7, 3), (2,)),
    ("iji->ji", (5, 7, 5)),
    ("ii", (7, 7)),
    (",i", (), (7,)),
    ("ij,jk", (5, 0), (0, 11)),
]


@pytest.mark.parametrize("make", [normal, integers])
def test_einsum(make):
    pairs = []
    for equation, *shapes in EQUATIONS:
        operands = [make(*shape) for shape in shapes]
        pairs.append((op("Einsum", *operands, equation=equation), np.einsum(equation, *operands)))
    check_against(pairs, bind=True, free=[5, 7])


def test_an_einsum_is_a_matrix_product_with_its_epilogue():
    case = graph(
        'p = Einsum <equation = "bsd,ed->bse"> (x, w)  y = Relu(p)', x=normal(2, 13, 37), w=weights(19, 37)
    )
    assert check(case).inspect()["kernel_calls"] == 1


def test_determinants():
    needs_pivoting = np.float32([[0, 1, 0], [0, 0, 2], [3, 0, 0]])
    singular = np.float32([[0, 1, 2], [0, 3, 4], [0, 5, 6]])
    matrices = [
        normal(2, 5, 7, 7),
        normal(5, 1, 1),
        normal(2, 0, 0),
        normal(19, 19, dtype=np.float64),
        needs_pivoting,
        singular,
    ]
    check_against([(op("Det", x), np.linalg.det(x)) for x in matrices], bind=True, free=[5, 7])


def test_gemm_of_any_rank_and_of_integers():
    a, b, c = normal(2, 7, 5), normal(11, 7), normal(11)
    i, j = integers(5, 7), integers(7, 11)
    pairs = [
        (op("Gemm", a, b, c, transA=1, transB=1, beta=0.5, opset=29), a.mT @ b.T + c / 2),
        (op("Gemm", a[0, :, 0], b, transA=1, transB=1, opset=29), b @ a[0, :, 0]),
        (op("Gemm", a[0].T, b.T, c * np.nan, beta=0.0, opset=29), a[0].T @ b.T),
        (op("Gemm", 2 * i, j, j[0], alpha=0.5, opset=29), i @ j + j[0]),
    ]
    check_against(pairs, bind=True, free=[5])


def test_grouped_matmul():
    x, w, groups, bias = normal(5, 19), normal(3, 19, 37), integers(5, 2, low=0, high=3), normal(3, 37)
    products = np.einsum("mk,mskn->msn", x, w[groups])
    pairs = [
        (op("GroupedMatMul", x, w, groups, bias, opset=29), products + bias[groups]),
        (op("GroupedMatMul", x, w.mT, groups, transB=1, opset=29), products),
    ]
    check_against(pairs, bind=True, free=[5])


def packed(codes, radix, group_size, word):
    """A row as one long integer."""
    width = (radix**group_size - 1).bit_length()
    stream = sum(
        int(code) * radix ** (i % group_size) << (i // group_size * width) for i, code in enumerate(codes)
    )
    bits = -(-len(codes) // group_size) * width
    size = np.dtype(word).itemsize
    return np.frombuffer(stream.to_bytes(-(-bits // (8 * size)) * size, "little"), word)


@pytest.mark.parametrize(("word", "code"), [(np.uint8, 2), (np.uint32, 12)])
def test_packing_and_unpacking(word, code):
    pairs = []
    for form in [
        {"bits": 1},
        {"bits": 5},
        {"bits": 8},
        {"radix": 3, "group_size": 5},
        {"radix": 3, "group_size": 39},
    ]:
        radix = form.get("radix") or 2 ** form["bits"]
        codes = integers(43, 5, low=0, high=radix).astype(np.uint8)
        words = np.apply_along_axis(packed, 0, codes, radix, form.get("group_size", 1), word)
        pairs.append((op("Pack", codes, axis=0, output_type=code, opset=29, **form), words))
        pairs.append((op("Unpack", words, np.int64(43), axis=0, opset=29, **form), codes))
    check_against(pairs, bind=True, free=[5, 43])
