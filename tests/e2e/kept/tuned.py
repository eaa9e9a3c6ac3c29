"""The model that records-1.jsonl is for. It has a key of each kind."""

from pathlib import Path

import numpy as np

from harness import Case, constant, graph, normal, op, together, weights

RECORDS = Path(__file__).with_name("records-1.jsonl")
TARGETS = ["llvm -mcpu=x86-64-v3", "cuda -arch=sm_90", "opencl"]


def model() -> Case:
    convolutions = (
        "a = Conv <pads = [1, 1, 1, 1], strides = [2, 2]> (x, u)  y = Conv <dilations = [2, 1]> (a, v)"
    )
    attention = "s = MatMul(q, k)  p = Softmax(s)  y = MatMul(p, v)"
    packed = "w = DequantizeLinear <axis = 1> (codes, scales)  y = MatMul(x, w)"
    codes = np.arange(64 * 48).astype(np.int8).reshape(64, 48)
    cases = [
        op("MatMul", normal(7, 19), weights(19, 25)),
        graph(convolutions, x=normal(1, 3, 17, 17), u=weights(9, 3, 3, 3), v=weights(5, 9, 2, 2)),
        graph(attention, q=normal(2, 23, 8), k=normal(2, 8, 11), v=normal(2, 11, 8)),
        graph(packed, x=normal(23, 64), codes=constant(codes), scales=weights(48)),
        op("Softmax", normal(29, 131)),
        op("Relu", normal(67, 131)),
    ]
    return together(*cases).freed([7])
