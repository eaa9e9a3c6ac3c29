"""Links an archive into a program for another platform, and runs that under QEMU or Wine."""

import fcntl
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bench.standalone import driver

from .arrays import constant, integers, normal, weights
from .cases import graph
from .tool import execute, ingot

# As the run began: a test may move XDG_CACHE_HOME.
WINE_PREFIX = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot" / "wine"
# Mono, Gecko, the desktop and its menus, and every service and driver, among them those for networks.
WINE_DISABLED = "mscoree,mshtml,explorer.exe,winemenubuilder.exe,services.exe"
MINGW = ["x86_64-w64-mingw32-gcc"]
TABLE = np.sin(np.arange(300 * 67, dtype=np.float32)).reshape(300, 67)


def llvm(tool, *arguments):
    return execute(f"{tool}-19", *arguments).stdout


def compile_for(model, target, *flags, prefix="net"):
    process = ingot(f"compile {model} -o {prefix} --emit static", "--target", f"llvm {target}", *flags)
    assert process.stderr == ""


def symbols(archive):
    """Those that its members export, and those that they need from elsewhere."""

    def names(*flags):
        return set(llvm("llvm-nm", "--format=just-symbols", *flags, archive).split()) - members

    members = {f"{member}:" for member in llvm("llvm-ar", "t", archive).split()}
    defined = names("--defined-only", "--extern-only")
    return defined, names("--undefined-only") - defined


def mixed_case():
    """Floats, integer products, elementary functions, a lookup, a free size and one from the data."""
    return graph(
        """e = Gather(table, ids)  p = MatMul(e, w)  t = Tanh(p)  y = Softmax(t)
           c = Conv<pads = [1, 1, 1, 1]>(image, filters)  z = Erf(c)
           n = MatMulInteger(a, b)  found = NonZero(ids)""",
        ids=integers(13, low=0, high=300),
        table=constant(TABLE),
        w=weights(67, 45),
        image=normal(1, 5, 9, 11),
        filters=weights(7, 5, 3, 3),
        a=integers(24, 96, low=0, high=128, dtype=np.uint8),
        b=constant(integers(96, 48, low=-128, high=128, dtype=np.int8)),
    ).freed([13])


class Program:
    """Calls the model of net.h, on inputs and for outputs of these shapes."""

    def __init__(self, compiler, inputs, outputs, library="net.a"):
        self.outputs = outputs
        driver.write_call(Path("net.h"), inputs, outputs)
        execute(*compiler, "-I.", driver.SOURCES / "run.c", library, "-o", "run.exe")

    def run(self, *runner, threads=1, status=0, **options):
        """Gives the outputs, or else the error."""
        Path("outputs.bin").unlink(missing_ok=True)
        process = execute(*runner, "./run.exe", threads, status=status, **options)
        return process.stderr if status else driver.read_outputs(Path("net.h"), self.outputs)


@contextmanager
def wine():
    """Gives the environment for the command `wine`. Test processes take turns with its one prefix."""
    inherited = {name: value for name, value in os.environ.items() if "DISPLAY" not in name}
    environment = inherited | {
        "WINEPREFIX": str(WINE_PREFIX),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": f"{WINE_DISABLED}=",
    }

    def server(flag):
        quiet = subprocess.DEVNULL  # or it would hold a pipe open
        subprocess.run(["wineserver", flag], env=environment, stdout=quiet, stderr=quiet, check=False)

    WINE_PREFIX.parent.mkdir(parents=True, exist_ok=True)
    with WINE_PREFIX.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        is_whole = WINE_PREFIX / "is-whole"
        try:
            if not is_whole.exists():
                shutil.rmtree(WINE_PREFIX, ignore_errors=True)
                execute("wine", "wineboot", "--init", env=environment)
                server("--wait")  # it saves the registry as it ends
                is_whole.touch()
            yield environment
        finally:
            server("--kill")
            server("--wait")
