"""The tarball, unpacked away from the build."""

import os
import platform
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import INGOT, ROOT, assert_close, execute, load_npz, reference

SYSTEM_LIBRARIES = {"libc", "libm", "libstdc++", "libgcc_s"}
NEWEST_VERSIONS = {"GLIBC": (2, 34), "GLIBCXX": (3, 4, 29)}

C_CLIENT = """
#include <ingot/ingot.h>
int main(void) {
  IngotModel* model = 0;
  return ingot_model_load("model.json", 0, &model);
}
"""


def check_dependencies(tree, binary):
    for name, path in re.findall(r"(\S+)\.so\S* => (\S+)", execute("ldd", binary).stdout):
        assert name in SYSTEM_LIBRARIES or Path(path).resolve().is_relative_to(tree), f"{binary} needs {path}"


def check_versions(binary):
    needs = execute("readelf", "--version-info", binary).stdout
    for library, version in re.findall(r"Name: (GLIBC|GLIBCXX)_([\d.]+)", needs):
        assert tuple(map(int, version.split("."))) <= NEWEST_VERSIONS[library], binary


# One test, because packing is slow and each test process would do it again.
@pytest.mark.skipif(not shutil.which("dpkg-query"), reason="the tarball is made of Debian's packages")
def test_the_tarball_is_small_and_works_wherever_it_is_unpacked(small):
    packed = execute(ROOT / "scripts/package", ".", env=os.environ | {"INGOT": str(INGOT)})
    tarball = Path(packed.stdout.strip())
    assert tarball.stat().st_size < 50_000_000
    tree = Path("elsewhere").resolve()
    tree.mkdir()
    execute("tar", "--extract", "--file", tarball, "--directory", tree, "--strip-components=1")
    for binary in [*tree.glob("bin/*"), tree / "lib/libingot_runtime.so"]:
        check_dependencies(tree, binary)
    for binary in [*tree.glob("bin/*"), *tree.glob("lib/**/*.so*")]:
        check_versions(binary)

    ingot = tree / "bin/ingot"
    other_architecture = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    for target in ["cuda", "opencl", f"llvm -mtriple={other_architecture}-linux-gnu", "llvm"]:
        execute(ingot, "compile", "model.onnx", "-o", "model", "--target", target, env={})
    execute(ingot, "run", "model.json", "-i", "inputs.npz", "-o", "outputs.npz", env={})
    assert_close(load_npz("outputs.npz"), reference(small))

    Path("client.c").write_text(C_CLIENT)
    for runtime in [["-lingot_runtime"], ["-l:libingot_runtime.a", "-lstdc++", "-lm"]]:
        execute("gcc", "client.c", f"-I{tree}/include", f"-L{tree}/lib", *runtime, "-o", "client")
        execute("./client", env={"LD_LIBRARY_PATH": tree / "lib"})

    # The script needs PyTorch to go further, but finds its own modules and the runtime without it.
    usage = execute(tree / "scripts/check_gpu", "--help", env={"PATH": os.defpath, "PYTHON": sys.executable})
    assert "--batches" in usage.stdout
    environment = {"PYTHONPATH": f"{tree}/scripts:{tree}/python", "INGOT": ingot}
    execute(sys.executable, "-m", "bench.gpu.runtime", "model.json", env=environment)

    # It also has all that its tests import.
    execute(
        sys.executable,
        "-m",
        "pytest",
        "--collect-only",
        tree / "tests/e2e/gpu",
        "--ignore-glob=*nodes.py",
        env=environment,
    )
