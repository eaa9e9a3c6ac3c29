"""`scripts/benchmark scale`: compiles very long graphs and very large weights."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from . import report, tensors
from .contestants import INGOT, ContestantError, execute
from .names import require_known

Array = NDArray[Any]

MB = 10**6
STACK_BYTES = 2**20
WEIGHT_BYTES = 3000 * MB


@dataclass(frozen=True)
class Subject:
    """A graph from "x" to "y", with an input and what NumPy makes of it."""

    nodes: list[onnx.NodeProto]
    weights: list[TensorProto]
    x: Array
    y: Array


@dataclass(frozen=True)
class Cost:
    compile_s: float
    peak_bytes: int
    error: float


def links(length: int) -> Iterator[tuple[int, str, str]]:
    """Each node of a chain: its number, its input and its output."""
    names = ["x", *(f"t{i}" for i in range(1, length)), "y"]
    return zip(range(length), names, names[1:], strict=False)


def chain(length: int, _folder: Path) -> Subject:
    """Operators in a random order, chosen so that values neither die out nor forget the input."""
    random = np.random.default_rng(0)
    side = 8
    x = random.standard_normal((side, side), np.float32)
    steps: dict[str, tuple[Callable[[], Array] | None, Callable[..., Array]]] = {
        "Add": (lambda: random.normal(0, 0.01, side), np.add),
        "Mul": (lambda: random.choice([-1.0, 1.0], side), np.multiply),
        "MatMul": (lambda: np.linalg.qr(random.standard_normal((side, side)))[0], np.matmul),
        "Max": (lambda: np.array(-3.0), np.maximum),
        "Neg": (None, np.negative),
        "Transpose": (None, np.transpose),
    }
    operators = random.choice(list(steps), length)
    nodes, weights, y = [], [], x.astype(np.float64)
    for i, source, result in links(length):
        draw, apply = steps[operators[i]]
        operands = {f"w{i}": draw().astype(np.float32)} if draw else {}
        weights += [numpy_helper.from_array(array, name) for name, array in operands.items()]
        nodes.append(helper.make_node(operators[i], [source, *operands], [result]))
        y = apply(y, *operands.values())
    return Subject(nodes, weights, x, y)


def heavy(layers: int, transposed: bool, folder: Path) -> Subject:
    """Square layers whose weights, in a file beside the model, come to WEIGHT_BYTES."""
    random = np.random.default_rng(0)
    side = round((WEIGHT_BYTES / 4 / layers) ** 0.5)
    x = random.standard_normal((1, side), np.float32)
    nodes, weights, y = [], [], x
    with (folder / "weights.bin").open("wb") as file:
        for i, source, result in links(layers):
            matrix = random.random((side, side), np.float32)
            matrix -= 0.5
            matrix *= (12 / side) ** 0.5
            weight = TensorProto(
                name=f"w{i}",
                data_type=TensorProto.FLOAT,
                dims=matrix.shape,
                data_location=TensorProto.EXTERNAL,
            )
            for key, value in {
                "location": "weights.bin",
                "offset": file.tell(),
                "length": matrix.nbytes,
            }.items():
                weight.external_data.add(key=key, value=str(value))
            matrix.tofile(file)
            weights.append(weight)
            operator = (
                partial(helper.make_node, "Gemm", transB=1)
                if transposed
                else partial(helper.make_node, "MatMul")
            )
            nodes.append(operator([source, weight.name], [result]))
            y = y @ (matrix.T if transposed else matrix)
    return Subject(nodes, weights, x, y)


SUBJECTS: dict[str, Callable[[Path], Subject]] = {
    "chain-20k": partial(chain, 20_000),
    "chain-200k": partial(chain, 200_000),
    "3gb-layers": partial(heavy, 48, False),
    "3gb-one-tensor": partial(heavy, 1, False),
    "3gb-transposed": partial(heavy, 2, True),
}


def save(subject: Subject, path: Path) -> None:
    ports = [
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, array.shape)]
        for name, array in [("x", subject.x), ("y", subject.y)]
    ]
    graph = helper.make_graph(subject.nodes, "scale", ports[0], ports[1], subject.weights)
    path.write_bytes(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]).SerializeToString()
    )


def measure(name: str, folder: Path) -> Cost:
    subject = SUBJECTS[name](folder)
    model, pair, usage = folder / "model.onnx", folder / "model", folder / "usage"
    save(subject, model)
    limited = ["prlimit", f"--stack={STACK_BYTES}", INGOT]
    execute("time", "--format=%e %M", f"--output={usage}", *limited, "compile", model, "-o", pair)
    seconds, peak_kib = usage.read_text().split()

    tensors.save(folder / "x.npz", {"x": subject.x})
    execute(*limited, "run", pair, "-i", folder / "x.npz", "-o", folder / "y.npz")
    error = tensors.relative_error(tensors.load(folder / "y.npz"), {"y": subject.y})
    if error >= tensors.TOLERANCE:
        raise ContestantError(f"wrong answer: error {error:.1e}")
    return Cost(float(seconds), int(peak_kib) * 1024, error)


def bars(costs: dict[str, Cost]) -> Iterator[tuple[str, float, float]]:
    """What is bounded, its value and its bound."""
    if short := costs.get("chain-20k"):
        yield "chain-20k: seconds to compile", short.compile_s, 20
        if long := costs.get("chain-200k"):
            yield "chain-200k: times as long as chain-20k", long.compile_s / short.compile_s, 15
    for name, cost in costs.items():
        if name.startswith("3gb"):
            yield f"{name}: peak MB", cost.peak_bytes / MB, 1.5 * WEIGHT_BYTES / MB + 500


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark scale",
        description="Compiles and runs huge models on a 1 MiB stack. It needs 6 GB in the temporary folder.",
    )
    parser.add_argument(
        "models", nargs="*", default=SUBJECTS, help=f"by default, all of: {' '.join(SUBJECTS)}"
    )
    names = parser.parse_args().models
    require_known(parser, names, SUBJECTS)

    costs, failed = {}, []
    for name in names:
        try:
            with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as folder:
                costs[name] = measure(name, Path(folder))
            print(f"{name}: compiled in {costs[name].compile_s:.1f} s", file=sys.stderr)
        except ContestantError as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed.append(name)

    rows = [
        [name, f"{c.compile_s:.1f}", f"{c.peak_bytes / MB:.0f}", f"{c.error:.1e}"]
        for name, c in costs.items()
    ]
    print(report.table(["Model", "Compile, s", "Peak memory, MB", "Error"], rows), end="\n\n")
    rows = [[what, report.figure(value), report.figure(bound)] for what, value, bound in bars(costs)]
    print(report.table(["Bar", "Measured", "At most"], rows))
    failed += [what for what, value, bound in bars(costs) if value > bound]
    if failed:
        sys.exit(f"error: failed: {'; '.join(failed)}")


if __name__ == "__main__":
    main()
