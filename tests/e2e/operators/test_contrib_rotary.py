"""ONNX Runtime's rotary embeddings: packed batches, and positions in several dimensions."""

import pytest

from harness import integers, normal, op, refused
from harness.checks import check_with_opencl
from harness.sweeps import side_by_side

pytestmark = pytest.mark.usefixtures("hurried_pocl")


def rotary(name, x, positions, pairs, **attributes):
    tables = normal(4, pairs), normal(4, pairs)
    return op(name, x, integers(*positions, low=0, high=4), *tables, domain="com.microsoft", **attributes)


def multimodal(x, sections, **attributes):
    return rotary("MRotaryEmbedding", x, (3, 2, 3), sum(sections), mrope_section=sections, **attributes)


def test_packed_batches_and_sections():
    cases = [
        rotary("RotaryEmbedding", normal(1, 9, 16), (1, 9), 4, is_packed_batching=1),
        multimodal(normal(2, 3, 32), [2, 3, 3], num_heads=2, scale=0.5),
        multimodal(normal(2, 5, 3, 16), [5, 2, 1], mrope_layout=1, interleaved=1),
        multimodal(normal(2, 3, 48), [1, 0, 5], mrope_layout=1, num_heads=2, rotary_embedding_dim=12),
    ]
    check_with_opencl(side_by_side(cases), bind=True, free=[2, 9])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (rotary("RotaryEmbedding", normal(1, 3, 8), (1, 3), 4, scale=2.0), "ONNX Runtime ignores it"),
        (rotary("MRotaryEmbedding", normal(2, 3, 8), (3, 2, 3), 4, mrope_section=[1, 1, 1]), "mrope_section"),
    ],
)
def test_options_that_do_not_fit_are_refused(case, message):
    case.save()
    refused("compile model.onnx -o model", message)
