"""The node tests that do not simply pass. Each is keyed by a regular expression for the whole name.

There is no list of wrong answers: a wrong answer is a bug.
"""

import re

import numpy as np
import onnx

from harness import op, reference
from harness.sweeps import evaluated

# The reason, and a part of the message that the refusal must give.
REFUSED = {
    r"adagrad.*|adam.*|(nesterov_)?momentum.*": ("training", "not supported"),
    r"image_decoder_.*": ("image decoding", "not supported"),
}

# The inputs that decide a rank or an algorithm, and so must be given with --bind.
NEEDS_BIND = {}

# The expected outputs are the draws of NumPy's generator, so only their types and shapes are compared.
RANDOM = {r"bernoulli.*|training_dropout(_default)?(_mask)?": "any draw is right"}


def in_float32(case):
    """The Attention that the graph is expanded from."""
    wide = (x.astype(np.float32) for x in case.inputs.values())
    return {"Y": reference(op("Attention", *wide, is_causal=1, opset=23))["y0"].astype(np.float16)}


def exact_inverse_dft(case):
    signal = np.fft.ifft(case.inputs["x"].astype(np.float64) @ [1, 1j], axis=1)
    return {"y": np.stack([signal.real, signal.imag], -1).astype(np.float32)}


# The expected outputs contradict the specification. The evidence, and what gives the right ones instead.
DISPUTED = {
    r"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "The node has no pads to count. The data also counts the places past the end that ceil_mode reaches.",
        reference,
    ),
    r"logsoftmax_small_log_probability_float.._axis_-?._expanded(_ver18)?": (
        "The data is LogSoftmax's, but the graph takes Log of a ReduceSum, whose result rounds to 1.",
        evaluated,
    ),
    r"attention_4d_causal_fp16_expanded": (
        "The data's Softmax rounds each of its steps to float16, which moves two results by 2 last places.",
        in_float32,
    ),
    r"dft_inverse(_opset19)?": (
        "Where the exact answer is 0, the data has float32 rounding noise that exceeds the test's tolerance.",
        exact_inverse_dft,
    ),
}

# scripts/check_gpu takes the onnx that a machine has, and leaves these out.
OUTDATED = {}
if tuple(map(int, onnx.__version__.split(".")[:2])) < (1, 24):
    OUTDATED = dict.fromkeys(
        [
            r"cast(like)?_FLOAT(16)?_to_FLOAT4E2M1(_expanded)?",
            r"maxunpool_export_with_output_shape",
            r"resize_downsample_scales_(linear|cubic)_align_corners",
        ],
        "onnx 1.24 expects other outputs",
    )


def entry_for(name, table):
    return next((entry for pattern, entry in table.items() if re.fullmatch(pattern, name)), None)
