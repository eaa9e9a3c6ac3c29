"""Config, kernel and records files, as Windows' editors and PowerShell save them."""

import json
from pathlib import Path

import pytest

from harness import graph, ingot_json, normal, weights
from harness.tuning import best

KERNELS = """# Größe 🙂
operator com.acme.Twice {
input x: float32[m, n]
output y: float32[m, n]
y[i, j] = 2 * x[i, j]
}
"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_the_encoding_changes_nothing(encoding):
    def compile_from(save):
        save("größe.ingot", KERNELS)
        save("records.jsonl", "".join(json.dumps(record) + "\n" for record in records))
        save("options.json", '{"kernels": ["größe.ingot"],\n "tuning-records": ["records.jsonl"]}\n')
        return ingot_json("compile model.onnx -o model --config options.json")

    def plainly(path, text):
        Path(path).write_text(text, "utf-8")

    def with_a_mark(path, text):
        Path(path).write_text(f"\ufeff{text}", encoding, newline="\r\n")

    graph("p = MatMul(x, w)  y = com.acme.Twice(p)", x=normal(23, 37), w=weights(37, 67)).save()
    records = []
    report = compile_from(plainly)
    [product] = (tunable for tunable in report["tunables"] if tunable["kernel"] == "matmul")
    knob = next(knob for knob in product["knobs"] if len(knob["options"]) > 1)
    records = [best(report["target_keys"][0], product["key"], {knob["name"]: knob["options"][1]})]

    compile_from(plainly)
    library = Path("model.so").read_bytes()
    assert compile_from(with_a_mark)["tuning_records"] == 1
    assert Path("model.so").read_bytes() == library
