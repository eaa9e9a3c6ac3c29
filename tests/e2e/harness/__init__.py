"""Builds a model in a line or two, takes it through the `ingot` binary and judges the answer.

    check(op("Conv", normal(1, 3, 9, 11), weights(8, 3, 3, 3), strides=[2, 2]))
    check(graph("s = Add(x, b)  y = Relu(s)", x=normal(5, 7), b=weights(7)), bind=True, free=[5])
    refused("compile missing.onnx -o model", "missing.onnx")

Every test runs in a folder of its own (see conftest.py), so plain file names will do.
"""

from .arrays import booleans, constant, integers, load_npz, normal, save_npz, uniform, weights
from .cases import Case, graph, op, parsed, together
from .checks import assert_close, check, check_against, check_each, reference
from .tool import BUILD, INGOT, ROOT, Pair, compile_case, execute, ingot, ingot_json, refused

__all__ = [
    "BUILD",
    "INGOT",
    "ROOT",
    "Case",
    "Pair",
    "assert_close",
    "booleans",
    "check",
    "check_against",
    "check_each",
    "compile_case",
    "constant",
    "execute",
    "graph",
    "ingot",
    "ingot_json",
    "integers",
    "load_npz",
    "normal",
    "op",
    "parsed",
    "reference",
    "refused",
    "save_npz",
    "together",
    "uniform",
    "weights",
]
