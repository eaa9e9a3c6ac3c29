"""The steps that add a neural network's layers, and so reach the tuned templates."""

import math

import numpy as np

from .draft import is_fixed

ACTIVATIONS = ["Relu", "Relu", "Sigmoid", "Tanh", "Erf", "Gelu", "HardSwish", "LeakyRelu", "Softplus", "Neg"]


def activation(draft, x):
    if draft.chance(0.1):
        return draft.add("Clip", x, draft.constant(-0.5, np.float32), draft.constant(2, np.float32))
    return draft.add(draft.pick(ACTIVATIONS), x)


def maybe_activation(draft, x):
    return activation(draft, x) if draft.chance(0.5) else x


def on_images(step):
    """Limits a step to values shaped [batch, channels, spatial...]."""
    return lambda draft, x: (
        step(draft, x) if x.rank >= 3 and is_fixed(x.shape[1]) and x.shape[1] < 200 else None
    )


def on_rows(step):
    """Limits a step to values whose last size is fixed."""
    return lambda draft, x: (
        step(draft, x) if x.rank >= 2 and is_fixed(x.shape[-1]) and x.shape[-1] < 600 else None
    )


def window(draft, x, kernel, stride, dilation=1):
    """The attributes of a window that fits `x` at any free sizes, and the output's spatial sizes."""
    before, after, sizes = [], [], []
    for size, taps in zip(x.shape[2:], kernel, strict=True):
        span = (taps - 1) * dilation + 1
        pads = [(span - 1) // 2, span // 2]
        if is_fixed(size) and size >= span and draft.chance(0.4):
            pads = [draft.number(0, pad) for pad in pads]
        before.append(pads[0])
        after.append(pads[1])
        growth = sum(pads) - span
        keeps_size = stride == 1 and growth == -1
        sizes.append(
            size if keeps_size else draft.derived(lambda n, more: (n + more) // stride + 1, size, growth)
        )
    rank = len(kernel)
    attributes = {"kernel_shape": kernel, "strides": [stride] * rank, "dilations": [dilation] * rank}
    return attributes | {"pads": before + after}, sizes


def conv(draft, x, filters, kernel, stride=1, dilation=1, groups=1):
    if is_fixed(kernel):
        kernel = [kernel] * (x.rank - 2)
    attributes, sizes = window(draft, x, kernel, stride, dilation)
    depth = x.shape[1] // groups
    operands = [draft.weights(filters, depth, *kernel, terms=depth * math.prod(kernel))]
    if draft.chance(0.05):
        scale = draft.constant(1 / math.sqrt(depth * math.prod(kernel)), np.float32)
        operands = [draft.add("Mul", draft.input(operands[0].shape), scale)]
    operands += [draft.weights(filters)] if draft.chance(0.7) else []
    return draft.add("Conv", x, *operands, shape=(x.shape[0], filters, *sizes), group=groups, **attributes)


def any_convolution(draft, x):
    groups = draft.pick([1, draft.pick([g for g in range(1, x.shape[1] + 1) if x.shape[1] % g == 0])])
    filters = groups * (draft.size() if groups == 1 else draft.number(1, 3))
    kernel = [draft.pick([1, 2, 3, 3, 5, 7 if x.rank < 5 else 1]) for _ in x.shape[2:]]
    return conv(draft, x, filters, kernel, draft.pick([1, 1, 2, 3]), draft.pick([1, 1, 1, 2]), groups)


def residual_convolutions(draft, x):
    if not 16 <= x.shape[1] <= 70:
        x = conv(draft, x, draft.number(16, 70), 1)
    y = conv(draft, x, draft.pick([x.shape[1], draft.number(16, 70)]), 3)
    return maybe_activation(draft, draft.add("Add", x, y) if x.shape == y.shape else y)


def separable_convolutions(draft, x):
    channels = draft.size()
    wide = maybe_activation(draft, conv(draft, x, channels, 1))
    if draft.chance(0.2):
        draft.values.append(wide)
    y = maybe_activation(
        draft, conv(draft, wide, channels, draft.pick([3, 3, 5]), draft.pick([1, 2]), 1, channels)
    )
    return conv(draft, y, draft.size(), 1) if draft.chance(0.5) else y


def transposed_convolution(draft, x):
    filters, stride = draft.number(1, 19), draft.number(1, 2)
    kernel = [draft.number(1, 3) for _ in x.shape[2:]]
    sizes = [
        draft.derived(lambda n, k: (n - 1) * stride + k, *pair)
        for pair in zip(x.shape[2:], kernel, strict=True)
    ]
    weights = draft.weights(x.shape[1], filters, *kernel, terms=x.shape[1] * math.prod(kernel))
    return draft.add(
        "ConvTranspose", x, weights, shape=(x.shape[0], filters, *sizes), strides=[stride] * len(kernel)
    )


def batch_norm(draft, x):
    channels = x.shape[1]
    variance = draft.constant(draft.numbers.uniform(0.5, 2, channels), np.float32)
    return draft.add("BatchNormalization", x, *(draft.weights(channels) for _ in range(3)), variance)


def pooling(draft, x):
    if draft.chance(0.25):
        return draft.add(
            draft.pick(["GlobalAveragePool", "GlobalMaxPool"]), x, shape=(*x.shape[:2], *[1] * (x.rank - 2))
        )
    attributes, sizes = window(draft, x, [draft.number(1, 3) for _ in x.shape[2:]], draft.number(1, 2))
    if draft.chance(0.5):
        return draft.add("MaxPool", x, shape=(*x.shape[:2], *sizes), **attributes)
    attributes["count_include_pad"] = int(draft.number(0, 1))
    return draft.add("AveragePool", x, shape=(*x.shape[:2], *sizes), **attributes)


def linear(draft, x, width=None):
    depth, width = x.shape[-1], width or draft.size()
    shape = (*x.shape[:-1], width)
    if x.rank == 2 and draft.chance(0.5):
        weights = draft.weights(width, depth, terms=depth)
        return draft.add(
            "Gemm", x, weights, draft.weights(width), shape=shape, transB=1, alpha=draft.pick([1.0, 0.5])
        )
    y = draft.add("MatMul", x, draft.weights(depth, width, terms=depth), shape=shape)
    return draft.add("Add", y, draft.weights(width)) if draft.chance(0.6) else y


def scaled(draft, x, terms):
    root = math.sqrt(terms)
    op_type, factor = draft.pick([("Div", root), ("Mul", 1 / root)])
    return draft.add(op_type, x, draft.constant(factor, np.float32))


def product_with_an_input(draft, x):
    depth, width = x.shape[-1], draft.size()
    batch = [
        size if draft.can_feed(size) and draft.chance(0.6) else 1
        for size in x.shape[draft.number(0, x.rank) : -2]
    ]
    if draft.chance(0.5):
        right = draft.input((*batch, depth, width))
    else:
        order = [*range(len(batch)), len(batch) + 1, len(batch)]
        right = draft.add("Transpose", draft.input((*batch, width, depth)), perm=order)
    return scaled(draft, draft.add("MatMul", x, right, shape=(*x.shape[:-1], width)), depth)


def product_from_the_left(draft, x):
    if x.rank < 2 or not is_fixed(depth := x.shape[-2]):
        return None
    rows = draft.size()
    return draft.add(
        "MatMul", draft.weights(rows, depth, terms=depth), x, shape=x.shape_with(x.rank - 2, rows)
    )


def attention(draft, x):
    if x.rank != 3 or (is_fixed(x.shape[1]) and x.shape[1] > 200):
        return None
    batch, length, _ = x.shape
    heads, width = draft.number(1, 4), draft.pick([draft.number(1, 20), 16, 32, 64])

    def by_head(order):
        rows = draft.add("Reshape", linear(draft, x, heads * width), draft.constant([0, 0, heads, width]))
        return draft.add("Transpose", rows, perm=order)

    scores = scaled(draft, draft.add("MatMul", by_head([0, 2, 1, 3]), by_head([0, 2, 3, 1])), width)
    if draft.can_feed(batch) and draft.can_feed(length) and draft.chance(0.6):
        scores = draft.add("Add", scores, draft.input(draft.pick([(batch, 1, 1, length), (length, length)])))
    mixed = draft.add("MatMul", draft.add("Softmax", scores), by_head([0, 2, 1, 3]))
    joined = draft.add("Transpose", mixed, perm=[0, 2, 1, 3])
    return draft.add("Reshape", joined, draft.constant([0, 0, -1]), shape=(batch, length, heads * width))


def softmax(draft, x):
    return draft.add(
        draft.pick(["Softmax", "Softmax", "LogSoftmax"]),
        x,
        axis=draft.pick([-1, draft.number(0, x.rank - 1)]),
    )


def layer_norm(draft, x):
    epsilon = 0.01  # large, so that a row of nearly equal values does not magnify their rounding errors
    scale, shift = draft.weights(x.shape[-1]), draft.weights(x.shape[-1])
    if draft.chance(0.5):
        return draft.add("LayerNormalization", x, scale, shift, epsilon=epsilon)
    last = draft.constant([-1])
    centered = draft.add("Sub", x, draft.add("ReduceMean", x, last))
    variance = draft.add("ReduceMean", draft.add("Pow", centered, draft.constant(2, np.float32)), last)
    deviation = draft.add("Sqrt", draft.add("Add", variance, draft.constant(epsilon, np.float32)))
    return draft.add("Add", draft.add("Mul", draft.add("Div", centered, deviation), scale), shift)


LAYERS = [
    *map(on_images, [any_convolution, residual_convolutions, separable_convolutions, pooling] * 2),
    *map(on_images, [transposed_convolution, batch_norm]),
    *map(on_rows, [linear, attention, attention, product_with_an_input, layer_norm] * 2),
    product_from_the_left,
    softmax,
    softmax,
]
