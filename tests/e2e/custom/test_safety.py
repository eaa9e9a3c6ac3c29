"""What the compiler refuses in a user's kernel, and where it points."""

import numpy as np
import pytest

from custom.test_loops import staging
from harness import normal
from harness.custom import check_custom, refuse_custom

VECTORS = "input x: float32[n]\noutput y: float32[n]\n"


def test_a_fill_that_is_wider_than_its_vector_is_refused():
    x = normal(128, 128, dtype=np.float16)
    message = 'ops.ingot:11:13: task 0 writes element 8 of "vector", which has 8 elements'
    assert refuse_custom(staging(16), [x], message, rounds=1).startswith("vector[ramp(0, 1, 16)]")


@pytest.mark.parametrize(
    ("loops", "message", "culprit"),
    [
        (
            "parallel i in n {\ny[i] = x[i] - x[i + 1]",
            'task 39 reads element 40 of "x", which has 40',
            "x[i + 1]",
        ),
        ("local a: float32[8]\nparallel i in 1 {\na[0:9] = x[0:9]", 'writes element 8 of "a"', "a[0:9]"),
        (
            "parallel i in n {\ny[i / 2] = x[i]",
            'task 1 writes element 0 of "y", which task 0 writes',
            "y[i / 2]",
        ),
        ("parallel i in 1 threads t in 8 {\nif t < 4 {\nbarrier\n}", "does not come to it", "barrier"),
        ("shared a: float32[100, 100]\nparallel i in 1 threads t in 8 {", "40000 bytes", "a: float32"),
    ],
)
def test_a_fault_is_shown_with_a_caret(loops, message, culprit):
    assert refuse_custom(VECTORS + loops + "\n}", [normal(40)], message, flags="--target opencl").startswith(
        culprit
    )


def test_many_tasks_with_large_local_buffers_run_on_opencl():
    """A block takes fewer of them as its threads, or the driver's stack would overflow."""
    body = """local a: float32[16384]
        parallel i in n {
          a[i % 16384] = x[i]
          y[i] = a[index(x[i]) % 16384]
        }"""
    x = np.arange(9000, dtype=np.float32)
    check_custom(VECTORS + body, [x], x, flags="--target opencl")
