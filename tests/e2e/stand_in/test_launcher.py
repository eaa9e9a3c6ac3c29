"""`python -m ingot.onnxruntime` and install()."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from harness import ROOT, Case, execute, graph, normal, reference, weights
from harness.stand_in import save
from harness.tool import HANG_SECONDS

LAUNCH = (sys.executable, "-m", "ingot.onnxruntime")
SHOW = """
import atexit, sys
print(sys.argv, repr(sys.path[0]), __name__, __package__, globals().get("__file__"), sorted(globals()))
atexit.register(lambda: print(sys.modules["__main__"].__dict__ is globals()))
"""
USE = """
import importlib.metadata, importlib.util
assert importlib.util.find_spec("onnxruntime") is not None
assert importlib.metadata.version("onnxruntime") == "1.32.0"
from onnxruntime.capi.onnxruntime_pybind11_state import Fail
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
from onnxruntime.capi import _pybind_state
import onnxruntime, ingot.onnxruntime
assert onnxruntime is ingot.onnxruntime and _pybind_state.Fail is Fail
assert InferenceSession is onnxruntime.InferenceSession
print(InferenceSession("model.onnx").run(["y"], {"x": [[1, 1]]})[0])
"""


def write(path, text):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(textwrap.dedent(text))


@pytest.fixture
def python_without_them(tmp_path, monkeypatch):
    """A Python that has all of these packages but ONNX Runtime."""
    execute(sys.executable, "-m", "venv", "--without-pip", "bare")
    [packages] = tmp_path.glob("bare/lib/*/site-packages")
    for entry in Path(onnxruntime.__file__).parents[1].iterdir():
        if not entry.name.startswith("onnxruntime"):
            (packages / entry.name).symlink_to(entry)
    return tmp_path / "bare/bin/python"


@pytest.mark.parametrize(
    ("arguments", "ending"),
    [
        (["app/main.py", "-c", "x"], "sys.exit(3)"),
        (["app/main.py"], "def f(): 1 / 0\nf()"),
        (["app/main.py"], "raise KeyboardInterrupt"),
        (["app/main.py"], "("),
        (["link.py"], ""),
        (["-m", "app.main", "--help"], "1 / 0"),
        (["app", "x"], ""),
        (["-c", SHOW + "1 / 0", "x"], ""),
    ],
    ids=range(8),
)
def test_a_program_runs_as_under_plain_python(arguments, ending):
    for path in ("app/main.py", "app/__main__.py"):
        write(path, SHOW + ending)
    Path("link.py").symlink_to("app/main.py")

    def outcome(*command):
        process = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS, check=False)
        return process.returncode, process.stdout, process.stderr

    assert outcome(*LAUNCH, *arguments) == outcome(sys.executable, *arguments)


@pytest.mark.parametrize(("arguments", "message"), [([], "usage:"), (["-m"], "usage:"), (["no.py"], "no.py")])
def test_wrong_usage_exits_with_2(arguments, message):
    assert message in execute(*LAUNCH, *arguments, status=2).stderr


def test_we_are_onnxruntime_whether_or_not_it_is_installed(python_without_them):
    save()
    assert execute(*LAUNCH, "-c", USE).stdout == "[[2. 3.]]\n"
    code = f"import ingot.onnxruntime; ingot.onnxruntime.install()\n{USE}"
    assert execute(python_without_them, "-c", code).stdout == "[[2. 3.]]\n"


def test_child_processes_are_on_ingot_too(monkeypatch):
    save()
    write("custom/sitecustomize.py", "X = 1")
    monkeypatch.setenv("PYTHONPATH", str(Path("custom").absolute()), prepend=os.pathsep)
    write(
        "app.py",
        f"""
        import multiprocessing, subprocess, sys
        import onnxruntime

        def engine():
            return onnxruntime.InferenceSession.__module__.split(".")[0]

        if __name__ == "__main__":
            for method in ("spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(1) as pool:
                    print(pool.apply(engine), flush=True)
            subprocess.run([sys.executable, "-c", {USE!r}], check=True)
            quiet = "import sys, sitecustomize; print(sitecustomize.X, 'ingot' in sys.modules, sys.path[1])"
            subprocess.run([sys.executable, "-c", quiet], check=True)
        """,
    )
    lines = execute(*LAUNCH, "app.py").stdout.splitlines()
    assert lines == ["ingot", "ingot", "[[2. 3.]]", f"1 False {Path('custom').absolute()}"]


def test_a_child_that_lacks_ingot_keeps_its_onnxruntime(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python/ingot/onnxruntime/_startup"))
    code = "import onnxruntime; print(onnxruntime.__file__)"
    assert execute(sys.executable, "-c", code).stdout == f"{onnxruntime.__file__}\n"


def test_installing_too_late_is_refused():
    code = "import onnxruntime, ingot.onnxruntime; ingot.onnxruntime.install()"
    assert (
        "RuntimeError: onnxruntime is already imported"
        in execute(sys.executable, "-c", code, status=1).stderr
    )


def test_without_their_tools_only_the_type_helper_imports(python_without_them):
    code = """
        import importlib.util, pytest
        from onnxruntime.transformers.io_binding_helper import TypeHelper
        assert importlib.util.find_spec("onnxruntime.training") is None
        for line in ("from onnxruntime import quantization", "import onnxruntime.transformers.optimizer"):
            with pytest.raises(ImportError, match="Ingot stands in only for its inference") as error:
                exec(line)
            print(error.value.name)
        """
    names = execute(python_without_them, *LAUNCH[1:], "-c", textwrap.dedent(code)).stdout.split()
    assert names == ["onnxruntime.quantization", "onnxruntime.transformers.optimizer"]


def test_their_tools_run_their_models_on_ingot():
    case = graph("y = MatMul(x, w)", x=normal(4, 16), w=weights(16, 8))
    case.save()
    code = """
        import numpy, onnxruntime
        from onnxruntime import quantization
        from onnxruntime.quantization import CalibrationDataReader

        class Reader(CalibrationDataReader):
            feeds = [dict(numpy.load("inputs.npz"))]

            def get_next(self):
                return self.feeds.pop() if self.feeds else None

        quantization.quantize_static("model.onnx", "int8.onnx", Reader())
        assert "onnxruntime_pybind11_state" not in open("/proc/self/maps").read()
        """
    execute(*LAUNCH, "-c", textwrap.dedent(code))
    exact, rounded = (
        reference(Case(onnx.load(path), case.inputs))["y"] for path in ("model.onnx", "int8.onnx")
    )
    np.testing.assert_allclose(rounded, exact, atol=0.05 * np.abs(exact).max())
