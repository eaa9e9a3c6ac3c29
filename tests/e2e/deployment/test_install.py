"""An installed Ingot, as other projects' builds use it."""

import os
import shlex
from pathlib import Path

import onnx
import pytest

from harness import BUILD, INGOT, ROOT, execute, ingot

C_CLIENT = """
#include <ingot/ingot.h>
int main(void) {
  IngotModel* model = 0;
  return ingot_model_load("model.json", 0, &model);
}
"""

C_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(Client LANGUAGES C)
find_package(Ingot REQUIRED COMPONENTS runtime)
add_executable(client client.c)
target_link_libraries(client PRIVATE Ingot::runtime_static)
"""

MODEL_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(Models LANGUAGES C)
find_package(Ingot REQUIRED COMPONENTS compiler)
add_library(table STATIC {root}/samples/custom/hash_table.c)
target_link_libraries(table PRIVATE Ingot::runtime)
set_target_properties(table PROPERTIES POSITION_INDEPENDENT_CODE ON)
ingot_add_model(small MODEL model.onnx OUTPUT models/v1.0 BIND inputs.npz
  KERNELS {root}/samples/custom/external.ingot LINK table TUNING_RECORDS none.jsonl OPTIONS -O${{LEVEL}})
"""


def install(*components):
    """Moves the tree afterwards, which nothing in it may mind."""
    for component in components:
        execute("cmake", "--install", BUILD, "--prefix", "staging", "--component", component)
    return Path("staging").rename("the prefix").resolve()


def configure(source, prefix, *flags, generator="Ninja"):
    flags = ["-G", generator, f"-DCMAKE_PREFIX_PATH={prefix}", *flags]
    execute("cmake", "-S", source, "-B", "build", *flags)


def compiles_a_model():
    return "Compiling the model" in execute("cmake", "--build", "build").stdout


def test_the_runtime_is_one_file():
    files = [path.name for path in install("runtime").glob("lib*/**/*") if path.is_file()]
    assert files == ["libingot_runtime.so.1"]


def test_the_compiler_comes_with_its_completions():
    share = install("compiler") / "share"
    for shell, name in {"bash": "ingot", "zsh": "_ingot", "fish": "ingot.fish"}.items():
        [script] = share.glob(f"{shell}*/*/{name}")
        assert script.read_text() == ingot(f"completion {shell}").stdout


def test_the_sample_project_follows_its_model_and_flags():
    prefix = install("compiler", "runtime", "development")
    model, data = Path("my net/model.onnx").resolve(), Path("my net/the weights")
    model.parent.mkdir()
    digits = onnx.load(ROOT / "samples/digits/model.onnx")
    onnx.save(digits, model, save_as_external_data=True, location=data.name)

    configure(ROOT / "samples/cmake_project", prefix, f"-DDIGITS_MODEL={model}")
    assert compiles_a_model()
    assert "This is a 2," in execute("ctest", "--test-dir", "build", "--verbose").stdout
    assert not compiles_a_model()
    for file in [data, model]:
        file.touch()
        assert compiles_a_model(), file
    execute("cmake", "build", "-DDIGITS_TARGET=llvm -mtriple=aarch64-linux-gnu")
    assert compiles_a_model()
    assert not compiles_a_model()


def test_make_follows_a_linked_library_and_options(small):
    prefix = install("compiler", "runtime", "development")
    Path("none.jsonl").touch()
    Path("CMakeLists.txt").write_text(MODEL_PROJECT.format(root=ROOT))
    configure(".", prefix, "-DLEVEL=0", generator="Unix Makefiles")
    assert compiles_a_model()
    ingot("run build/models/v1.0.json")
    assert not compiles_a_model()
    Path("build/libtable.a").unlink()
    assert compiles_a_model()
    execute("cmake", "build", "-DLEVEL=1")
    assert compiles_a_model()


@pytest.mark.usefixtures("compiled")
def test_a_c_program_needs_no_compiler_installed():
    prefix = install("runtime", "development")
    assert not (prefix / "bin").exists()
    Path("client.c").write_text(C_CLIENT)
    Path("CMakeLists.txt").write_text(C_PROJECT)
    configure(".", prefix)
    execute("cmake", "--build", "build")
    execute("build/client")

    libraries = next(prefix.glob("**/pkgconfig")).parent
    environment = os.environ | {"PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
    flags = execute("pkg-config", "--cflags", "--libs", "ingot", env=environment).stdout
    execute("gcc", "client.c", *shlex.split(flags), "-o", "client")
    assert "[libingot_runtime.so.1]" in execute("readelf", "--dynamic", "client").stdout
    execute("./client", env={"LD_LIBRARY_PATH": libraries})


def test_fetching_the_runtime_leaves_the_project_as_it_was():
    """Configures only: the runtime takes too long to build a second time."""
    flags = [
        "-DINGOT_GIT_URL=unused",
        f"-DFETCHCONTENT_SOURCE_DIR_INGOT={ROOT}",
        "-DINGOT_BUILD_COMPILER=OFF",
    ]
    configure(ROOT / "samples/cmake_project", BUILD, f"-DINGOT_EXECUTABLE={INGOT}", *flags)
    cache = Path("build/CMakeCache.txt").read_text()
    assert "CMAKE_BUILD_TYPE:STRING=\n" in cache
    assert "\nLLVM_DIR" not in cache
    commands = execute("ninja", "-C", "build", "-t", "commands").stdout.splitlines()
    [own] = [line for line in commands if " -c " in line and f" -c {ROOT}/runtime/" not in line]
    assert "classify_digit.cpp" in own
    assert "-Wall" not in own
    execute("cmake", "--install", "build", "--prefix", "nothing")
    assert not Path("nothing").exists()
