"""How long very large forests take to compile."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper

from .. import report
from ..contestants import INGOT, execute
from .models import FEATURES

NODES = 1_000_000, 10_000_000
DEPTHS = 6, 12
MOST_SECONDS, MOST_GROWTH = 5, 12


def complete_trees(nodes: int, depth: int) -> onnx.ModelProto:
    """About so many nodes, with random features, thresholds and weights."""
    draws = np.random.default_rng(0)
    size = 2 ** (depth + 1) - 1
    tree, node = np.divmod(np.arange(nodes // size * size), size)
    is_leaf = node >= size // 2
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_modes": np.where(is_leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": draws.integers(FEATURES, size=len(node)),
        "nodes_values": draws.standard_normal(len(node), np.float32),
        "nodes_truenodeids": np.where(is_leaf, 0, 2 * node + 1),
        "nodes_falsenodeids": np.where(is_leaf, 0, 2 * node + 2),
        "target_treeids": tree[is_leaf],
        "target_nodeids": node[is_leaf],
        "target_ids": np.zeros_like(node[is_leaf]),
        "target_weights": draws.standard_normal(is_leaf.sum(), np.float32),
    }
    forest = helper.make_node("TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_targets=1)
    # The helpers would test the type of each element.
    kinds = {"i": ("INTS", "ints"), "f": ("FLOATS", "floats"), "U": ("STRINGS", "strings")}
    for name, values in lists.items():
        kind, field = kinds[values.dtype.kind]
        elements = (values.astype(bytes) if kind == "STRINGS" else values).tolist()
        getattr(forest.attribute.add(name=name, type=kind), field).extend(elements)
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])
        for name, width in [("x", FEATURES), ("y", 1)]
    )
    graph = helper.make_graph([forest], "forest", [x], [y])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("ai.onnx.ml", 3)])


def compile_seconds(depth: int, rounds: int) -> list[float]:
    """The median for each of `NODES`, which take turns."""
    with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as folder:
        seconds: dict[Path, list[float]] = {}
        for nodes in NODES:
            file = Path(folder, f"{nodes}.onnx")
            onnx.save(complete_trees(nodes, depth), file)
            seconds[file] = []
        for file in list(seconds) * rounds:
            start = time.perf_counter()
            execute(INGOT, "compile", file, "-o", file.with_suffix(""), "-q")
            seconds[file].append(time.perf_counter() - start)
    return [statistics.median(times) for times in seconds.values()]


def misses(seconds: dict[int, list[float]]) -> Iterator[str]:
    for depth, (small, large) in seconds.items():
        if small >= MOST_SECONDS:
            yield f"a million nodes of depth {depth} compile in {small:.1f} s"
        if large >= MOST_GROWTH * small:
            yield f"ten million nodes of depth {depth} take {large / small:.1f} times as long as a million"


def table(seconds: dict[int, list[float]]) -> str:
    lines = [[str(depth), *map(report.figure, times)] for depth, times in seconds.items()]
    return report.table(["Depth", *(f"{nodes:,} nodes, s" for nodes in NODES)], lines)
