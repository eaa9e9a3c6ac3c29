"""The two places where CUDA code can run, as fixtures."""

import functools
import multiprocessing
import os
import shutil
from pathlib import Path

import pytest

from harness import BUILD, compile_case, execute
from harness.tool import HANG_SECONDS

TOOLS = BUILD / "tests" / "cuda"
HAS_GPU = Path("/dev/nvidiactl").exists()
NEWEST = "cuda -arch=sm_90"


class Hardware:
    driver_library = "libcuda.so.1"

    def prepare(self, prefix):
        """A real driver needs only the PTX."""

    def assemble(self, prefix, module):
        """Makes a module in LLVM's text loadable, and returns its PTX."""
        Path(f"{prefix}.ll").write_text(f'target triple = "nvptx64-nvidia-cuda"\n{module}')
        execute(TOOLS / "llc", "-mcpu=sm_80", "-mattr=+ptx70", f"{prefix}.ll", "-o", f"{prefix}.ptx")
        self.prepare(prefix)
        return Path(f"{prefix}.ptx").read_bytes()

    def compile(self, case, target=NEWEST, flags="", prefix="model"):
        pair = compile_case(case, f'--target "{target}" --dump-code ll,ptx {flags}', prefix)
        if Path(f"{prefix}.ptx").exists():
            self.prepare(prefix)
        return pair


class Emulated(Hardware):
    driver_library = TOOLS / "libcuda.so.1"

    def prepare(self, prefix):
        host = execute(TOOLS / "retarget", input=Path(f"{prefix}.ll").read_text()).stdout
        flags = ["-O0", "-mcpu=native", "-relocation-model=pic", "-filetype=obj"]
        execute(TOOLS / "llc", *flags, "-o", f"{prefix}.o", input=host)
        execute("cc", "-shared", f"{prefix}.o", self.driver_library, "-lm", "-o", f"{prefix}.emulation")


@pytest.fixture
def emulated(monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", str(TOOLS), prepend=os.pathsep)
    return Emulated()


@pytest.fixture
def hardware():
    if not HAS_GPU:
        pytest.skip("needs an NVIDIA GPU")
    return Hardware()


@pytest.fixture(params=["emulated", "hardware"])
def gpu(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def llc():
    """For tests that assemble kernels of their own. The tarball has no such tools."""
    if not (TOOLS / "llc").exists():
        pytest.skip("needs llc, from a build")


@pytest.fixture
def ptxas():
    return shutil.which("ptxas") or pytest.skip("needs ptxas, from the CUDA toolkit")


def exit_status(function, *arguments, **keywords):
    child = multiprocessing.get_context("fork").Process(target=function, args=arguments, kwargs=keywords)
    child.start()
    child.join(HANG_SECONDS)
    child.kill()
    return child.exitcode


def in_child(test):
    """For a test that loads a driver: a process can load only one, and the double ends it at a fault."""

    @functools.wraps(test)
    def forked(**fixtures):
        assert exit_status(test, **fixtures) == 0, "see the standard error"

    return forked
