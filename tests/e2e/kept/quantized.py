"""Writes choices-N.zip: a model, choices for it, and what the build from them gives for some inputs."""

import json
import os
import tempfile
import zipfile
from pathlib import Path

from harness import graph, normal, save_npz, weights
from harness.calibration import Subject, matrix, quantize

ARCHIVES = sorted(Path(__file__).parent.glob("choices-*.zip"))
METHODS = {"int8.json": "--quantize int8", "int4.json": "--weights int4"}


def main():
    case = graph(
        "c = Conv<pads = [1, 1, 1, 1]>(x, filters)  r = Relu(c)  f = Reshape(r, rows)  y = MatMul(f, w)",
        x=normal(1, 8, 8, 8),
        filters=weights(16, 8, 3, 3),
        rows=[16, 64],
        w=matrix(64, 96),
    )
    Subject(case, lambda: {"x": normal(1, 8, 8, 8)}).save()
    case.save()
    for name, method in METHODS.items():
        pair = quantize(f"{method} --calibration samples --max-error 1 --save-choices {name}")[1]
        save_npz(f"{name}.npz", pair.run(case.inputs))
    version = json.loads(Path("int8.json").read_text())["version"]
    with zipfile.ZipFile(
        Path(__file__).with_name(f"choices-{version}.zip"), "x", zipfile.ZIP_DEFLATED
    ) as archive:
        for name in ["model.onnx", "inputs.npz", *METHODS, *(f"{name}.npz" for name in METHODS)]:
            archive.write(name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
