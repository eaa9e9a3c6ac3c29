"""DS-CNN, the keyword-spotting network of MLPerf Tiny, with seeded weights."""

import numpy as np

from .arrays import constant
from .cases import graph
from .checks import reference

CHANNELS, CLASSES = 64, 12
MULTIPLY_ADDS = 25 * 5 * CHANNELS * (10 * 4 + 4 * (3 * 3 + CHANNELS)) + CHANNELS * CLASSES

# Each layer's operator, and the shape of its weights.
LAYERS = [
    ("Conv<strides=[2, 2], pads=[4, 1, 5, 1]>", (CHANNELS, 1, 10, 4)),
    *4
    * [
        (f"Conv<group={CHANNELS}, pads=[1, 1, 1, 1]>", (CHANNELS, 1, 3, 3)),
        ("Conv", (CHANNELS, CHANNELS, 1, 1)),
    ],
    ("Gemm<transB=1>", (CLASSES, CHANNELS)),
]


def spectrogram(seed):
    dice = np.random.default_rng(seed)
    return (dice.normal(size=(1, 1, 49, 10)) + dice.normal(size=10)).astype(np.float32)


def ds_cnn(ranges=None):
    """In float32, or in QDQ form if it has the `ranges` of that one's activations."""
    dice = np.random.default_rng(0)
    nodes, values, scales = [], {}, {}

    def activation(name, source):
        if ranges is None:
            nodes.append(f"{name} = {source}")
            return
        low, high = min(ranges[name].min(), 0), max(ranges[name].max(), 0)
        scale = scales[name] = np.float32((high - low) / 255)
        values.update(
            {f"{name}_s": constant(scale), f"{name}_z": constant(np.int8(round(-128 - low / scale)))}
        )
        nodes.append(f"{name}_r = {source}  {name}_q = QuantizeLinear({name}_r, {name}_s, {name}_z)")
        nodes.append(f"{name} = DequantizeLinear({name}_q, {name}_s, {name}_z)")

    def parameter(name, array, scale, dtype):
        if ranges is None:
            values[name] = constant(array.astype(np.float32))
            return
        codes = np.round((array.T / scale).T).astype(dtype)
        values.update({f"{name}_q": constant(codes), f"{name}_s": constant(scale)})
        nodes.append(f"{name} = DequantizeLinear<axis=0>({name}_q, {name}_s)")

    activation("a0", "Identity(x)")
    for i, (operator, shape) in enumerate(LAYERS):
        source = f"a{i}"
        if operator.startswith("Gemm"):
            nodes.append(f"mean = GlobalAveragePool({source})")
            activation(source := "pooled", "Flatten(mean)")
        weights = dice.normal(size=shape) * np.sqrt(2 / np.prod(shape[1:]))
        steps = (np.abs(weights).reshape(shape[0], -1).max(1) / 127).astype(np.float32)
        parameter(f"w{i}", weights, steps, np.int8)
        parameter(f"b{i}", dice.normal(size=shape[0]) / 10, steps * scales.get(source, 1), np.int32)
        nodes.append(f"sum{i} = {operator}({source}, w{i}, b{i})")
        activation(f"a{i + 1}", f"{'Identity' if source == 'pooled' else 'Relu'}(sum{i})")
    nodes.append(f"logits = Identity(a{len(LAYERS)})  scores = Softmax(logits)")
    return "\n".join(nodes), values


def keyword_spotter(is_quantized=True):
    """Its outputs are the logits and the scores."""
    nodes, values = ds_cnn()
    if is_quantized:
        activations = ["pooled", *(f"a{i}" for i in range(len(LAYERS) + 1))]
        nodes, values = ds_cnn(reference(graph(nodes, values, x=spectrogram(0), outputs=activations)))
    return graph(nodes, values, x=spectrogram(0), outputs=["logits", "scores"])
