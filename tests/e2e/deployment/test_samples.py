"""The samples, as scripts/demo runs them."""

from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import BUILD, ROOT, Case, check, execute, ingot

DIGITS = ROOT / "samples" / "digits"


def test_the_classifier_reads_a_seven():
    case = Case(onnx.load(DIGITS / "model.onnx"), {"image": np.load(DIGITS / "seven.npy")})
    assert check(case).run(case.inputs)["probabilities"].argmax() == 7


def test_the_program_reads_its_drawing():
    ingot("compile -o digits", DIGITS / "model.onnx")
    assert "This is a 2," in execute(BUILD / "classify_digit", "digits.json").stdout


def test_the_program_reports_a_missing_pair():
    assert "absent.json" in execute(BUILD / "classify_digit", "absent.json", status=1).stderr


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"3 5\n" + bytes(59), "60 bytes"), (b"5 3\n" + bytes(60), "given [5, 3]")],
    ids=["size", "shape"],
)
def test_run_raw_reports_a_wrong_input(compiled, content, cause):
    Path("input_0").write_bytes(content)
    assert cause in execute(BUILD / "run_raw", "model.json", ".", status=1).stderr
