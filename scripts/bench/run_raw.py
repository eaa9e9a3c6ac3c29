"""Drives samples/run_raw.cpp, which runs a pair through the runtime alone."""

import json
import platform
from pathlib import Path

import numpy as np

from .tensors import Tensors


def write_inputs(graph: Path, folder: Path, inputs: Tensors) -> None:
    for index, port in enumerate(json.loads(graph.read_text())["inputs"]):
        array = inputs[port["name"]]
        shape = " ".join(map(str, array.shape))
        (folder / f"input_{index}").write_bytes(f"{shape}\n".encode() + array.tobytes())


def read_outputs(graph: Path, folder: Path) -> Tensors:
    outputs = {}
    for index, port in enumerate(json.loads(graph.read_text())["outputs"]):
        header, _, data = (folder / f"output_{index}").read_bytes().partition(b"\n")
        shape = [int(size) for size in header.split()]
        outputs[port["name"]] = np.frombuffer(data, port["dtype"]).reshape(shape)
    return outputs


def emulated_command(build: Path, arch: str, cpu: str) -> list[str]:
    """Starts run_raw on one of QEMU's CPUs. That of another architecture is in the build's folder for it."""
    emulator = [f"qemu-{arch}", "-cpu", cpu]
    if arch == platform.machine():
        return [*emulator, str(build / "run_raw")]
    return [*emulator, "-L", f"/usr/{arch}-linux-gnu", str(build / arch / "run_raw")]
