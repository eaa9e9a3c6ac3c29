"""ONNX Runtime's LinearAttention, and the operators around it in a layer."""

import numpy as np
import pytest

from harness import check, normal, op, refused, uniform, weights
from harness.checks import check_with_opencl
from harness.sweeps import side_by_side

pytestmark = pytest.mark.usefixtures("hurried_pocl")


def microsoft(name, *operands, **attributes):
    return op(name, *operands, domain="com.microsoft", **attributes)


def linear(query_heads, key_heads, heads, decay_width=1, **attributes):
    """Keys are 4 wide, and values 6."""
    new = normal(2, 5, 4 * query_heads), normal(2, 5, 4 * key_heads) / 2, normal(2, 5, 6 * heads)
    gates = -uniform(2, 5, heads * decay_width, low=0, high=1), uniform(2, 5, heads, low=0, high=1)
    counts = {"q_num_heads": query_heads, "kv_num_heads": heads}
    return microsoft(
        "LinearAttention", *new, normal(2, heads, 4, 6), *gates, outputs=2, **counts, **attributes
    )


def convolution(x, past, **attributes):
    return microsoft("CausalConvWithState", x, weights(6, 1, 3), weights(6), past, outputs=2, **attributes)


def test_a_layer():
    x = normal(2, 5, 12)
    cases = [
        linear(4, 2, 2, decay_width=4),
        linear(2, 2, 4, update_rule="delta", scale=0.7),
        linear(4, 1, 2, update_rule="gated"),
        linear(1, 2, 2, update_rule="linear"),
        microsoft("LinearAttentionGate", x, weights(12), weights(12), normal(2, 5, 12), outputs=2),
        microsoft("GatedRMSNorm", x, weights(4), normal(2, 5, 12), epsilon=0.1),
        microsoft("GatedRMSNorm", x, weights(12), normal(2, 5, 12), activation="sigmoid"),
        convolution(normal(2, 6, 5), None, activation="silu"),
        convolution(normal(2, 5, 3, 2), normal(2, 4, 3, 2), channels_last=1, dilation=2),
    ]
    check_with_opencl(side_by_side(cases), free=[5])


def test_gates_of_halves_have_parameters_of_floats():
    x = normal(2, 5, 3, dtype=np.float16)
    check(microsoft("LinearAttentionGate", x, weights(3), weights(3), x, outputs=2), tolerance=2e-3)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (linear(2, 2, 2, state_window=2), "state_window = 2 is not supported"),
        (linear(3, 2, 2), "3 query heads and 2 value heads"),
        (linear(4, 3, 4), "4 value heads cannot share 3"),
        (convolution(normal(2, 6, 5), None, ndim=2), "ndim = 2"),
        (microsoft("GatedRMSNorm", normal(2, 6), weights(4), normal(2, 6)), "heads of 4"),
    ],
)
def test_options_that_do_not_fit_are_refused(case, message):
    case.save()
    refused("compile model.onnx -o model", message)
