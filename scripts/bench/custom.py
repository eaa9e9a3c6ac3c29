"""Races a product followed by the sample GELU of a kernel file against the same with ONNX's own Gelu."""

import argparse
import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper

from . import report, tensors
from .contestants import INGOT, execute
from .results import median_ratio

KERNELS = Path(__file__).parents[2] / "samples" / "custom" / "expressions.ingot"
DOMAINS = {"built-in": "", "custom": "com.acme"}
# BERT-base's feed-forward layer, and one so shallow that the GELU is much of the work.
SHAPES = [(128, 768, 3072), (512, 32, 1024)]
MOST_SLOWDOWN = 1.05


def layer(domain: str, rows: int, depth: int, columns: int) -> onnx.ModelProto:
    generator = np.random.default_rng(0)
    weights = {"w": generator.normal(0, depth**-0.5, (depth, columns)), "b": generator.normal(0, 1, columns)}
    graph = helper.make_graph(
        [
            helper.make_node("MatMul", ["x", "w"], ["product"]),
            helper.make_node("Add", ["product", "b"], ["sum"]),
            helper.make_node("Gelu", ["sum"], ["y"], domain=domain),
        ],
        "layer",
        [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, [rows, depth])],
        [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [rows, columns])],
        [numpy_helper.from_array(array.astype(np.float32), name) for name, array in weights.items()],
    )
    return helper.make_model(
        graph, opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid("com.acme", 1)]
    )


def compiled(folder: Path, name: str, shape: tuple[int, int, int]) -> tensors.Tensors:
    """Leaves the pair in `folder`, and gives its outputs."""
    prefix = folder / name
    onnx.save(layer(DOMAINS[name], *shape), f"{prefix}.onnx")
    execute(INGOT, "compile", f"{prefix}.onnx", "-o", prefix, "--kernels", KERNELS)
    if (calls := json.loads(execute(INGOT, "inspect", prefix, "--json"))["kernel_calls"]) != 1:
        sys.exit(f"error: the {name} GELU did not fuse: there are {calls} calls")
    execute(INGOT, "run", prefix, "-i", folder / "inputs.npz", "-o", f"{prefix}.npz")
    return tensors.load(Path(f"{prefix}.npz"))


def race(folder: Path, shape: tuple[int, int, int], threads: int, rounds: int) -> tuple[list[str], float]:
    """A row of the table, and how many times as long the custom operator takes."""
    np.savez(folder / "inputs.npz", x=np.random.default_rng(1).normal(size=shape[:2]).astype(np.float32))
    expected, actual = (compiled(folder, name, shape) for name in DOMAINS)
    if (error := tensors.relative_error(actual, expected)) >= tensors.TOLERANCE:
        sys.exit(f"error: the answers differ by {error:.1e}")

    times: dict[str, list[float]] = {name: [] for name in DOMAINS}
    flags = ["-i", folder / "inputs.npz", "--threads", threads, "--repeat", 50, "--json"]
    for turn in range(rounds):
        for name in sorted(DOMAINS, reverse=turn % 2 == 1):
            times[name].append(json.loads(execute(INGOT, "bench", folder / name, *flags))["median_ms"])
    ratio = median_ratio(times["custom"], times["built-in"])
    medians = (f"{statistics.median(each):.3g}" for each in times.values())
    return [", ".join(map(str, shape)), *medians, f"{ratio:.3f}"], ratio


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark custom", description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=21)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="ingot-custom-") as folder:
        results = [race(Path(folder), shape, arguments.threads, arguments.rounds) for shape in SHAPES]
    print(
        report.table(
            ["Rows, depth, columns", "Built-in, ms", "Custom, ms", "Ratio"], [row for row, _ in results]
        )
    )
    if any(ratio > MOST_SLOWDOWN for _, ratio in results):
        sys.exit(f"error: the custom operator takes more than {MOST_SLOWDOWN} times as long")


if __name__ == "__main__":
    main()
