"""Runs a pair through the real runtime on a CPU that QEMU emulates."""

import platform
import subprocess
from pathlib import Path

import pytest

from bench import run_raw
from bench.tensors import Tensors

from .tool import BUILD, Pair, execute

needs_emulator = pytest.mark.skipif(
    platform.machine() != "x86_64", reason="scripts/test installs QEMU and a cross compiler on x86-64 only"
)


def emulate(pair: Pair, inputs: Tensors, cpu: str, status: int = 0) -> subprocess.CompletedProcess:
    """Runs on two threads, and insists on the exit status. `qemu-ARCH -cpu help` lists the CPUs."""
    graph = Path(f"{pair.prefix}.json")
    elf_machine = int.from_bytes(Path(f"{pair.prefix}.so").read_bytes()[18:20], "little")
    arch = {62: "x86_64", 183: "aarch64"}[elf_machine]
    run_raw.write_inputs(graph, Path(), inputs)
    return execute(*run_raw.emulated_command(BUILD, arch, cpu), graph, ".", 2, status=status)


def run_emulated(pair: Pair, inputs: Tensors, cpu: str) -> Tensors:
    emulate(pair, inputs, cpu)
    return run_raw.read_outputs(Path(f"{pair.prefix}.json"), Path())
