"""Compiles models for AArch64, runs them under QEMU, and holds their answers against ONNX Runtime's."""

import argparse
import sys
import tempfile
from pathlib import Path

import onnxruntime

from . import catalog, report, run_raw, tensors
from .__main__ import export_missing
from .catalog import Model
from .contestants import INGOT, ContestantError, Ingot, execute

THREADS = 2


def emulated_error(model: Model, cpu: str) -> float:
    inputs = tensors.load(model.inputs)
    session = onnxruntime.InferenceSession(model.onnx)
    names = [output.name for output in session.get_outputs()]
    expected = dict(zip(names, session.run(names, inputs), strict=True))
    with tempfile.TemporaryDirectory(prefix="ingot-aarch64-") as name:
        folder = Path(name)
        graph = Ingot(model, folder, ["--target", f"llvm -mtriple=aarch64-linux-gnu -mcpu={cpu}"]).graph
        run_raw.write_inputs(graph, folder, inputs)
        execute(*run_raw.emulated_command(INGOT.parent, "aarch64", cpu), graph, folder, THREADS)
        return tensors.relative_error(run_raw.read_outputs(graph, folder), expected)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark aarch64", description=__doc__)
    option = parser.add_argument
    option("models", nargs="*", default=["resnet18", "minilm"], help="models or sets (default: %(default)s)")
    option("--cpu", default="cortex-a76", help="one that both LLVM and QEMU know (default: %(default)s)")
    arguments = parser.parse_args()
    catalog.require_selections(parser, arguments.models)

    models = catalog.select(arguments.models)
    export_missing(models)
    try:
        errors = {model.name: emulated_error(model, arguments.cpu) for model in models}
    except ContestantError as error:
        sys.exit(f"error: {error}")
    print(report.table(["Model", "Error"], [[name, f"{error:.1e}"] for name, error in errors.items()]))
    if wrong := [name for name, error in errors.items() if error >= tensors.TOLERANCE]:
        sys.exit(f"error: wrong answers from {', '.join(wrong)}")


if __name__ == "__main__":
    main()
