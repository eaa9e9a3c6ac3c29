"""Miniatures of real networks, where layouts, fusion and the memory plan meet."""

import numpy as np
import pytest

from harness import (
    assert_close,
    check,
    compile_case,
    constant,
    graph,
    integers,
    normal,
    reference,
    uniform,
    weights,
)


class Network:
    """Collects nodes and their weights. Each method returns the name of its result."""

    def __init__(self, **inputs):
        self.values = inputs
        self.lines = []

    def node(self, operator, *operands):
        """A string names a value; any other operand is added to the model."""
        result = f"t{len(self.lines)}"
        names = [o if isinstance(o, str) else f"{result}_{i}" for i, o in enumerate(operands)]
        self.values |= {n: o for n, o in zip(names, operands, strict=True) if not isinstance(o, str)}
        self.lines.append(f"{result} = {operator} ({', '.join(names)})")
        return result

    def conv_norm(self, x, channels, filters, size, stride=1, group=1):
        conv = f"Conv <group = {group}, strides = {[stride] * 2}, pads = {[size // 2] * 4}>"
        x = self.node(conv, x, weights(filters, channels // group, size, size))
        scale, variance = constant(uniform(filters)), constant(uniform(filters))
        return self.node("BatchNormalization", x, scale, weights(filters), weights(filters), variance)

    def linear(self, x, width, outputs):
        w = constant(weights(outputs, width).array.T)
        return self.node("Add", self.node("MatMul", x, w), weights(outputs))

    def layer_norm(self, x, width):
        return self.node("LayerNormalization", x, constant(uniform(width)), weights(width))

    def classifier(self, x, channels):
        pooled = self.node("Flatten", self.node("GlobalAveragePool", x))
        return self.node("Gemm <transB = 1>", pooled, weights(10, channels), weights(10))

    def case(self, *outputs):
        return graph("\n".join(self.lines), self.values, outputs=outputs)


def resnet():
    net = Network(image=normal(2, 3, 45, 39))
    x = net.node("Relu", net.conv_norm("image", 3, 20, size=7, stride=2))
    x = net.node("MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>", x)
    for channels, filters, stride in [(20, 20, 1), (20, 40, 2), (40, 40, 1)]:
        y = net.node("Relu", net.conv_norm(x, channels, filters, size=3, stride=stride))
        y = net.conv_norm(y, filters, filters, size=3)
        shortcut = x if stride == 1 else net.conv_norm(x, channels, filters, size=1, stride=stride)
        x = net.node("Relu", net.node("Add", y, shortcut))
    return net.case(net.classifier(x, 40), x)


def mobilenet():
    net = Network(image=normal(2, 3, 45, 39))
    x = net.node("HardSwish", net.conv_norm("image", 3, 12, size=3, stride=2))
    for channels, filters, stride in [(12, 12, 1), (12, 20, 2), (20, 20, 1)]:
        wide = 3 * channels
        y = net.node("Clip", net.conv_norm(x, channels, wide, size=1), 0.0, 6.0)
        y = net.node("Clip", net.conv_norm(y, wide, wide, size=3, stride=stride, group=wide), 0.0, 6.0)
        gate = net.conv_norm(net.node("GlobalAveragePool", y), wide, wide, size=1)
        y = net.conv_norm(net.node("Mul", y, net.node("Sigmoid", gate)), wide, filters, size=1)
        x = net.node("Add", x, y) if stride == 1 else y
    return net.case(net.classifier(x, 20), x)


def densenet():
    net = Network(image=normal(2, 3, 45, 39))
    x = net.conv_norm("image", 3, 10, size=3, stride=2)
    for channels in [10, 17, 24]:
        grown = net.conv_norm(net.node("Relu", x), channels, 7, size=3)
        x = net.node("Concat <axis = 1>", x, grown)
    x = net.node("AveragePool <kernel_shape = [2, 2], strides = [2, 2]>", x)
    return net.case(net.classifier(x, 31), x)


def tokens(batch, length):
    mask = np.arange(length) < np.linspace(length, 1, batch)[:, None]
    return {"ids": integers(batch, length, low=0, high=50), "mask": mask.astype(np.int64)}


def bert(heads=3, head_width=12):
    width = heads * head_width
    net = Network(**tokens(2, 13))
    x = net.layer_norm(net.node("Gather", weights(50, width), "ids"), width)
    hidden = net.node("Sub", 1.0, net.node("Cast <to = 1>", net.node("Unsqueeze", "mask", [1, 2])))
    penalty = net.node("Mul", hidden, float(np.finfo(np.float32).min))

    def project(x, order):
        split = net.node("Reshape", net.linear(x, width, width), [0, 0, heads, head_width])
        return net.node(f"Transpose <perm = {order}>", split)

    for _ in range(2):
        q, k, v = project(x, [0, 2, 1, 3]), project(x, [0, 2, 3, 1]), project(x, [0, 2, 1, 3])
        scores = net.node("Add", net.node("Div", net.node("MatMul", q, k), head_width**0.5), penalty)
        mixed = net.node("MatMul", net.node("Softmax", scores), v)
        merged = net.node("Reshape", net.node("Transpose <perm = [0, 2, 1, 3]>", mixed), [0, 0, width])
        x = net.layer_norm(net.node("Add", x, net.linear(merged, width, width)), width)

        y = net.linear(x, width, 4 * width)
        gate = net.node("Add", net.node("Erf", net.node("Div", y, 2**0.5)), 1.0)
        y = net.node("Mul", net.node("Mul", y, gate), 0.5)
        x = net.layer_norm(net.node("Add", x, net.linear(y, 4 * width, width)), width)
    return net.case(x)


# Rounding errors add up over a dozen layers.
TOLERANCE = 2e-5


@pytest.mark.parametrize("network", [resnet, mobilenet, densenet, bert])
def test_every_level_and_thread_count(network):
    case = network()
    expected = reference(case)
    pair = check(case, tolerance=TOLERANCE)
    for threads in [1, 3]:
        assert_close(pair.run(case.inputs, f"--threads {threads}"), expected, TOLERANCE, f"on {threads}")
    for level in ["-O1", "-O2"]:
        assert_close(compile_case(case, level).run(case.inputs), expected, TOLERANCE, f"at {level}")


@pytest.mark.parametrize("network", [resnet, mobilenet, densenet])
def test_one_pair_takes_any_image(network):
    case = network().freed([2, 45, 39])
    pair = compile_case(case)
    for shape in [(1, 3, 9, 5), (3, 3, 32, 67)]:
        resized = case.fed(image=normal(*shape))
        assert_close(pair.run(resized.inputs), reference(resized), TOLERANCE, f"for {shape}")


def test_one_pair_takes_any_text():
    case = bert().freed()
    pair = compile_case(case)
    for shape in [(1, 1), (3, 7), (2, 67)]:
        resized = case.fed(**tokens(*shape))
        assert_close(pair.run(resized.inputs), reference(resized), TOLERANCE, f"for {shape}")
