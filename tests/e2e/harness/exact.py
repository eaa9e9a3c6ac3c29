"""Judges each element of an answer by its own terms, since one tolerance for a tensor would hide errors.

The model runs in float64, and then a few times more with each operand and result of every node shaken by some
dozens of float32's last bits. How far an element moves is what rounding can do to it. One that depends on no
outlier hardly moves, and one whose terms are all zero does not move at all.
"""

import math

import numpy as np
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

SHAKE = 2.0**-17
TRIALS = 6
MARGIN = 8
UNDERFLOW = 1e-25

# The formulas of these cancel for some inputs, so they err by last bits of 1 and not of their result.
CANCELLING = {"Gelu", "LogSoftmax", "Softplus"}


def taps_of(x, kernel, fill, strides=None, dilations=None, pads=None):
    """For each tap of a window, its index and what it sees at all positions."""
    rank = len(kernel)
    strides, dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0] * 2 * rank
    for tap in np.ndindex(*kernel):
        seen = x
        for axis, size in enumerate(x.shape[2:]):
            last = size + pads[rank + axis] - (kernel[axis] - 1) * dilations[axis]
            source = np.arange(-pads[axis], last, strides[axis]) + tap[axis] * dilations[axis]
            inside = ((source >= 0) & (source < size)).reshape(-1, *[1] * (rank - 1 - axis))
            seen = np.where(inside, seen.take(source, axis + 2, mode="clip"), fill)
        yield tap, seen


def plus_bias(y, bias):
    return y if bias is None else y + bias.reshape(-1, *[1] * (y.ndim - 2))


def mixed(x, matrices):
    """[batch, group * channel, ...] by [group, filter, channel]."""
    groups, _, channels = matrices.shape
    return (matrices @ x.reshape(len(x), groups, channels, -1)).reshape(len(x), -1, *x.shape[2:])


def conv(x, w, bias=None, group=1, kernel_shape=None, **window):
    taps = taps_of(x, kernel_shape or w.shape[2:], 0, **window)
    return plus_bias(
        sum(mixed(seen, w[..., *tap].reshape(group, -1, w.shape[1])) for tap, seen in taps), bias
    )


def conv_transpose(x, w, bias=None, group=1, strides=None, dilations=None, pads=None):
    rank = x.ndim - 2
    strides, dilations, pads = strides or [1] * rank, dilations or [1] * rank, pads or [0] * 2 * rank
    reach = (np.array(x.shape[2:]) - 1) * strides + 1
    y = np.zeros((len(x), group * w.shape[1], *(reach + (np.array(w.shape[2:]) - 1) * dilations)))
    for tap in np.ndindex(*w.shape[2:]):
        starts = np.multiply(tap, dilations)
        matrices = w[..., *tap].reshape(group, -1, w.shape[1]).swapaxes(1, 2)
        y[..., *map(slice, starts, starts + reach, strides)] += mixed(x, matrices)
    return plus_bias(y[..., *map(slice, pads[:rank], np.subtract(y.shape[2:], pads[rank:]))], bias)


def max_pool(x, kernel_shape, **window):
    return np.max([seen for _, seen in taps_of(x, kernel_shape, -np.inf, **window)], 0)


def average_pool(x, kernel_shape, count_include_pad=0, **window):
    def total(values, fill):
        return sum(seen for _, seen in taps_of(values, kernel_shape, fill, **window))

    return total(x, 0) / total(np.ones_like(x), count_include_pad)


erf = np.vectorize(math.erf, otypes=[np.float64])


def log_softmax(x, axis=-1):
    shifted = x - x.max(axis, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis, keepdims=True))


def reduce_mean(x, axes=(), keepdims=1):
    return x.mean(tuple(axes) or None, keepdims=bool(keepdims))


# ONNX's own are slow, overflow, round to float32 or lose a NaN.
OPERATORS = {
    "AveragePool": average_pool,
    "Conv": conv,
    "ConvTranspose": conv_transpose,
    "Erf": erf,
    "Gelu": lambda x: 0.5 * x * (1 + erf(x / math.sqrt(2))),
    "GlobalMaxPool": lambda x: x.max(tuple(range(2, x.ndim)), keepdims=True),
    "LeakyRelu": lambda x: np.where(x < 0, np.float32(0.01) * x, x),
    "LogSoftmax": log_softmax,
    "MaxPool": max_pool,
    "ReduceMean": reduce_mean,
    "Softplus": lambda x: np.logaddexp(0, x),
}


def apply(node, operands, opsets):
    if node.op_type in OPERATORS:
        attributes = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
        return [OPERATORS[node.op_type](*operands, **attributes)]
    untyped = helper.make_empty_tensor_value_info
    feeds = {name: operand for name, operand in zip(node.input, operands, strict=True) if name}
    alone = helper.make_graph([node], "alone", list(map(untyped, feeds)), list(map(untyped, node.output)))
    return ReferenceEvaluator(alone, opsets).run(None, feeds)


def evaluate(case, shake=0.0, seed=0):
    numbers = np.random.default_rng(seed)

    def noise(x):
        return shake * numbers.uniform(-1, 1, x.shape)

    def shaken(x):
        return np.asarray(x * (1 + noise(x))) if x is not None and x.dtype.kind == "f" else x

    model = case.model
    opsets = {opset.domain: opset.version for opset in model.opset_import}
    values = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer} | case.inputs
    with np.errstate(all="ignore"):
        for node in model.graph.node:
            results = apply(node, [shaken(values.get(name)) for name in node.input], opsets)
            for name, y in zip(node.output, results, strict=True):
                moved = shaken(y + noise(y) if node.op_type in CANCELLING else y)
                values[name] = moved.astype(np.float32) if y.dtype.kind == "f" else y
    return {output.name: values[output.name] for output in model.graph.output}


class Exact:
    def __init__(self, case):
        self.values = evaluate(case)
        self.trials = [evaluate(case, SHAKE, seed) for seed in range(TRIALS)]

    def judge(self, outputs, what=""):
        """NaN and infinity must be just where they belong, unless rounding decides that."""
        assert outputs.keys() == self.values.keys()
        for name, wanted in self.values.items():
            assert outputs[name].shape == wanted.shape
            spread = np.max([distance(trial[name], wanted) for trial in self.trials], 0)
            is_wrong = distance(outputs[name], wanted) > MARGIN * spread + UNDERFLOW
            assert not is_wrong.any(), (
                f"{name} {what}: {is_wrong.sum()} of {wanted.size} are wrong, "
                f"first {np.argwhere(is_wrong)[0]}: "
                f"{outputs[name][is_wrong][0]} for {wanted[is_wrong][0]} ± {spread[is_wrong][0]}"
            )


def distance(a, b):
    with np.errstate(invalid="ignore"):
        gap = np.nan_to_num(np.abs(a.astype(np.float64) - b), nan=np.inf, posinf=np.inf)
    return np.where((a == b) | (np.isnan(a) & np.isnan(b)), 0, gap)
