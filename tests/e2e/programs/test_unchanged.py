"""Other people's programs, on the compiler's wheel in an environment that has no ONNX Runtime."""

import sys

import pytest

from bench.programs import documents
from bench.programs.catalog import PROGRAMS
from bench.programs.environment import lend_packages, requirement
from bench.programs.race import Engine, check
from harness import execute
from harness.wheels import fresh_environment


@pytest.fixture(scope="module")
def python(wheels, tmp_path_factory):
    python = fresh_environment(tmp_path_factory.mktemp("environment"), requirement(str(wheels))) / "python"
    lend_packages(python, withheld="onnx")
    assert "No module named" in execute(python, "-I", "-c", "import onnxruntime", status=1).stderr
    return python


@pytest.fixture
def inputs(tmp_path):
    (tmp_path / "inputs").mkdir()
    return tmp_path / "inputs"


def run_on_both_engines(name, python, inputs):
    program, folder = PROGRAMS[name], inputs.parent
    ingot = Engine([python, "-m", "ingot.onnxruntime"], {"XDG_CACHE_HOME": str(folder / "cache")})
    expected, _ = Engine([sys.executable]).run(program, inputs, folder)
    actual, sessions = ingot.run(program, inputs, folder)
    check(program, actual, expected)
    assert all(session.calls for session in sessions)
    assert len(list((folder / "cache").rglob("*.so"))) == len(sessions)
    return actual


def test_magika_identifies_files(python, inputs):
    documents.write_files(inputs, of_each_kind=1)
    labels = run_on_both_engines("magika", python, inputs)["labels"]
    assert {"csv", "html", "json", "png", "zip"} <= set(labels)


def test_rapidocr_reads_a_page(python, inputs):
    documents.write_pages(inputs, sizes=[(640, 240)])
    lines = run_on_both_engines("rapidocr", python, inputs)["texts"]
    assert "Young owls leave the nest" in " ".join(lines)
