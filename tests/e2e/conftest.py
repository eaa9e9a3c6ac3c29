import os
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or importing ONNX Runtime reports to Microsoft
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or NumPy's idle threads spin on the other tests' cores
pytest.register_assert_rewrite("cuda_rig", "harness", "node_suite", "ray_rig")

from bench.gpu.runtime import LIBRARY  # noqa: E402
from cuda_rig.machines import emulated, gpu, hardware, llc, ptxas  # noqa: E402, F401
from cuda_rig.sanitizer import sanitized  # noqa: E402, F401
from harness import Case, arrays, graph, ingot, normal, weights  # noqa: E402
from harness.wheels import wheels  # noqa: E402, F401
from node_suite.report import pytest_addoption, pytest_terminal_summary  # noqa: E402, F401


def pytest_configure():
    os.environ["INGOT_RUNTIME_LIBRARY"] = str(LIBRARY)
    # PoCL takes a second to build a program that it has not seen before.
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("POCL_CACHE_DIR", str(cache / "ingot" / "pocl"))


def pytest_collectstart():
    """Tables of cases draw their numbers on import, and must not depend on what was imported before."""
    arrays.reseed()


def pytest_collection_modifyitems(items):
    """The few long tests of whole programs go first, or one process would end the run alone."""
    items.sort(key=lambda item: item.path.parent.name != "programs")


def pytest_make_parametrize_id(val):
    return val.title if isinstance(val, Case) else None


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Every test starts in an empty folder, with the same random numbers."""
    monkeypatch.chdir(tmp_path)
    arrays.reseed()


@pytest.fixture
def opencl(monkeypatch):
    """Every compile that names no target is for OpenCL."""
    monkeypatch.setenv("INGOT_TARGET", "opencl")


@pytest.fixture
def opencl_by_default(monkeypatch):
    """For tests that scripts/check_gpu runs on other devices too."""
    monkeypatch.setenv("INGOT_TARGET", os.environ.get("INGOT_TARGET") or "opencl")


@pytest.fixture
def hurried_pocl(monkeypatch):
    """For many kernels on little data, where most of the time would go to PoCL's optimiser."""
    monkeypatch.setenv("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable")


@pytest.fixture
def small():
    """A small case for tests about the tools, saved as model.onnx and inputs.npz."""
    case = graph(
        "[product] p = MatMul(x, w)  [shift] s = Add(p, b)  [rectify] y = Relu(s)",
        x=normal(3, 5),
        w=weights(5, 7),
        b=weights(7),
    )
    case.save()
    return case


@pytest.fixture
def compiled(small):
    """The small case, also compiled to model.so and model.json."""
    ingot("compile model.onnx -o model")
    return small
