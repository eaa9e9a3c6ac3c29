"""Compiles models for CUDA and assembles them with ptxas, which needs the toolkit but no GPU."""

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import catalog, report
from .__main__ import export_missing
from .catalog import Model
from .contestants import INGOT, ContestantError, Ingot, execute

TARGETS = {"none": "cuda", "tf32": "cuda -arch=sm_80 -tensor-cores=tf32"}
ARCHITECTURES = ["sm_80", "sm_90"]
USAGE = re.compile(
    r"Function properties for (\S+)\s+(\d+) bytes stack frame, (\d+) bytes spill stores"
    r".*?Used (\d+) registers",
    re.DOTALL,
)


@dataclass(frozen=True)
class Kernel:
    name: str
    stack_bytes: int
    spill_bytes: int
    registers: int


@dataclass(frozen=True)
class Assembly:
    model: str
    tensor_cores: str
    architecture: str
    cpu_calls: int
    kernels: list[Kernel]

    def cells(self) -> list[str]:
        figures = [
            self.cpu_calls,
            len(self.kernels),
            max(kernel.registers for kernel in self.kernels),
            sum(kernel.spill_bytes for kernel in self.kernels),
            sum(kernel.stack_bytes for kernel in self.kernels),
        ]
        return [self.model, self.tensor_cores, self.architecture, *map(str, figures)]


HEADER = ["Model", "Tensor cores", "GPU", "CPU calls", "Kernels", "Most registers", "Spills, B", "Stack, B"]


def ptxas(code: Path, architecture: str) -> list[Kernel]:
    command = [
        "ptxas",
        "--verbose",
        f"-arch={architecture}",
        str(code),
        "-o",
        str(code.with_suffix(".cubin")),
    ]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    if process.returncode != 0:
        raise ContestantError(process.stderr.strip())
    return [Kernel(name, *map(int, figures)) for name, *figures in USAGE.findall(process.stderr)]


def assemble(model: Model, tensor_cores: str) -> Iterator[Assembly]:
    with tempfile.TemporaryDirectory(prefix="ingot-assemble-") as folder:
        graph = Ingot(model, Path(folder), ["--target", TARGETS[tensor_cores], "--dump-code", "ptx"]).graph
        cpu_calls = json.loads(execute(INGOT, "inspect", graph, "--json"))["cpu_calls"]
        for architecture in ARCHITECTURES:
            kernels = ptxas(graph.with_suffix(".ptx"), architecture)
            yield Assembly(model.name, tensor_cores, architecture, cpu_calls, kernels)


def complaints(assembly: Assembly) -> Iterator[str]:
    where = f"{assembly.model}, tensor cores {assembly.tensor_cores}, {assembly.architecture}"
    if assembly.cpu_calls:
        yield f"{where}: {assembly.cpu_calls} calls are on the CPU"
    for kernel in assembly.kernels:
        if kernel.spill_bytes:
            yield f"{where}: {kernel.name} spills {kernel.spill_bytes} bytes"


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark assemble",
        description=f"{__doc__} Fails if a call is placed on the CPU or a kernel spills registers.",
    )
    parser.add_argument("models", nargs="*", default=["suite"], help="models or sets (default: suite)")
    words = parser.parse_args().models
    catalog.require_selections(parser, words)
    if not shutil.which("ptxas"):
        sys.exit("error: ptxas, from the CUDA toolkit, is not on the PATH")

    models = catalog.select(words)
    export_missing(models)
    assemblies: list[Assembly] = []
    failures = []
    for model in models:
        print(model.name, file=sys.stderr)
        for tensor_cores in TARGETS:
            try:
                assemblies += assemble(model, tensor_cores)
            except ContestantError as error:
                failures.append(f"{model.name}, tensor cores {tensor_cores}: {error}")
    print(report.table(HEADER, [assembly.cells() for assembly in assemblies]))
    failures += [complaint for assembly in assemblies for complaint in complaints(assembly)]
    if failures:
        sys.exit("\n".join(f"error: {failure}" for failure in failures))


if __name__ == "__main__":
    main()
