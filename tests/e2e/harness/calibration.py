"""Small models with the faults of trained ones, and samples for them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from .arrays import constant, normal, save_npz, uniform, weights
from .cases import Case, graph
from .checks import reference
from .tool import Pair, ingot_json

# It runs here but is not this machine, so no timing has a say in the choices.
PLAIN_CPU = "llvm -mcpu=x86-64-v2"


@dataclass(frozen=True)
class Subject:
    case: Case
    draw: object  # gives the inputs of a new sample

    def save(self, count=12, folder="samples"):
        onnx.save(self.case.model, "model.onnx")
        Path(folder).mkdir(exist_ok=True)
        for number in range(count):
            save_npz(f"{folder}/{number}.npz", self.draw())
        return self

    def error(self, run, output="y", count=4):
        """Against ONNX Runtime's float model, on new samples."""
        feeds = [self.draw() for _ in range(count)]
        actual = np.concatenate([run(feed)[output].ravel() for feed in feeds])
        wanted = np.concatenate([reference(Case(self.case.model, feed))[output].ravel() for feed in feeds])
        return np.linalg.norm(actual - np.float64(wanted)) / np.linalg.norm(np.float64(wanted))


def quantize(flags, target=PLAIN_CPU, prefix="model"):
    """Gives the report on quantizing, and the pair."""
    report = ingot_json(f"compile model.onnx -o {prefix} {flags}", f"--target={target}")
    return report["quantization"], Pair(prefix)


def precisions(report):
    return {layer["nodes"][0]: layer["precision"] for layer in report["layers"]}


def matrix(depth, columns):
    return constant(weights(columns, depth).array.T)


def correlated(channels):
    """Gives a function that draws rows, which lie near a few directions, as activations do."""
    directions, offset = normal(8, channels), normal(channels)
    return lambda *rows: normal(*rows, 8) @ directions / 3 + normal(*rows, channels) / 4 + offset


def encoder(ending="", is_free=False, **options):
    """A block of a transformer, with a few channels 40 times the others."""
    sizes = np.where(np.arange(128) % 50 == 7, 40, 1).astype(np.float32)
    rows = correlated(128)
    case = graph(
        f"""[query] q = MatMul(x, wq)  [key] k = MatMul(x, wk)  [value] v = MatMul(x, wv)
        qb = Add(q, b)  qh = Reshape(qb, heads)  kh = Reshape(k, heads)  vh = Reshape(v, heads)
        g = Sigmoid(kh)  qg = Mul(qh, g)  mixed = Add(qg, vh)  m = Reshape(mixed, merged)
        [up] u = MatMul(m, wu)  r = Relu(u)  [down] y = MatMul(r, wd)  {ending}""",
        {name: constant(matrix(128, 64).array / sizes[:, None]) for name in ("wq", "wk", "wv")},
        x=normal(1, 37, 128),
        b=weights(64),
        heads=[0, 0, 4, 16],
        merged=[0, 0, 64],
        wu=matrix(64, 200),
        wd=matrix(200, 90),
        **options,
    )
    if not is_free:
        return Subject(case, lambda: {"x": rows(1, 37) * sizes})
    return Subject(case.freed([37]), lambda: {"x": rows(1, int(uniform(1, low=30, high=60)[0])) * sizes})


def convnet():
    """With a batch norm, padding, strides, groups, a residual sum and a classifier."""
    case = graph(
        """[stem] a = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w0)
        n = BatchNormalization(a, scale, shift, mean, variance)  r = Relu(n)
        [grouped] g = Conv<pads = [2, 0, 0, 2], group = 2>(r, w1, shift)  h = HardSwish(g)
        [depthwise] d = Conv<pads = [1, 1, 1, 1], group = 48>(h, w2)
        [pointwise] p = Conv(d, w3)  s = Add(p, r)  m = MaxPool<kernel_shape = [3, 3], strides = [3, 3]>(s)
        f = Flatten(m)  [classifier] y = Gemm<transB = 1>(f, w4)""",
        x=normal(2, 12, 13, 11),
        w0=weights(48, 12, 3, 3),
        scale=constant(uniform(48, low=0.1, high=3)),
        shift=weights(48),
        mean=weights(48),
        variance=constant(uniform(48)),
        w1=weights(48, 24, 3, 3),
        w2=weights(48, 1, 3, 3),
        w3=weights(48, 48, 1, 1),
        w4=weights(70, 192),
    )
    return Subject(case, lambda: {"x": normal(2, 12, 13, 11) + 0.5})
