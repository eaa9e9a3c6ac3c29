"""The samples in samples/standalone/, by hand, with CMake and with Cargo."""

import os
import platform
import shutil
from pathlib import Path

import onnx
import pytest

from harness import BUILD, INGOT, ROOT, execute
from harness.emulated import needs_emulator
from harness.platforms import compile_for, llvm

SAMPLES = ROOT / "samples/standalone"
DIGITS = ROOT / "samples/digits/model.onnx"
STRICT = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-I."]
ANSWER = "This is a 2, with probability 1.000\n"

BARE_METAL_PROJECT = """
cmake_minimum_required(VERSION 3.25)
project(Firmware LANGUAGES NONE)
set(CMAKE_SIZEOF_VOID_P 4)
find_package(Ingot 0.1 REQUIRED COMPONENTS ${COMPONENTS})
"""


@pytest.mark.parametrize("options", ["", f"-mtriple={platform.machine()}-linux-musl"])
def test_the_classifier_with_musl_is_under_64_kb(options):
    compile_for(DIGITS, options, prefix="digits")
    execute("musl-gcc", "-static", "-Os", "-s", *STRICT, SAMPLES / "classify.c", "digits.a", "-o", "classify")
    assert execute("./classify").stdout == ANSWER
    assert Path("classify").stat().st_size < 64_000


def test_threads_from_openmp():
    compile_for(DIGITS, "", prefix="digits")
    execute("cc", "-fopenmp", *STRICT, SAMPLES / "threads.c", "digits.a", "-o", "threads")
    printed = execute("./threads", env={"OMP_NUM_THREADS": "3"}).stdout
    assert printed == "On 3 threads, this is a 2 with probability 1.000\n"


def test_rusts_build_script():
    for folder in ("digits", "standalone"):
        shutil.copytree(ROOT / "samples" / folder, folder)
    environment = {"PATH": f"{INGOT.parent}:{os.defpath}", "CARGO_HOME": Path("cargo").resolve()}
    process = execute("cargo", "run", "--offline", cwd="standalone/rust", env=environment)
    assert process.stdout == ANSWER
    assert "warning" not in process.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    for component in ("runtime", "development"):
        execute("cmake", "--install", BUILD, "--prefix", folder, "--component", component)
    return [f"-DCMAKE_PREFIX_PATH={folder}", f"-DINGOT_EXECUTABLE={INGOT}"]


def build():
    return execute("cmake", "--build", "build").stdout


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_cmake_follows_the_model_and_its_header(prefix, generator):
    path = Path("my net/model.onnx").resolve()
    path.parent.mkdir()
    model = onnx.load(DIGITS)
    onnx.save(model, path)
    execute("cmake", "-S", SAMPLES, "-B", "build", "-G", generator, *prefix, f"-DDIGITS_MODEL={path}")
    execute("cmake", "--build", "build", "--target", "classify", "--parallel", "2")
    assert execute("build/classify").stdout == ANSWER
    assert llvm("llvm-readelf", "--needed-libs", "build/classify").split()[2:-1] == ["libc.so.6"]
    assert "Compiling" not in build()

    output = model.graph.output[0].name
    next(node for node in model.graph.node if output in node.output).output[0] = "before"
    model.graph.node.append(onnx.helper.make_node("Neg", ["before"], [output]))
    onnx.save(model, path)
    assert "classify.c" in build()
    assert "with probability -0.0" in execute("build/classify").stdout


@needs_emulator
def test_cmake_in_a_cross_build(prefix):
    windows = ["-DCMAKE_SYSTEM_NAME=Windows", "-DCMAKE_C_COMPILER=x86_64-w64-mingw32-gcc"]
    target = "-DDIGITS_TARGET=llvm -mtriple=x86_64-windows-gnu"
    execute("cmake", "-S", SAMPLES, "-B", "build", "-G", "Ninja", *prefix, *windows, target)
    build()
    assert " T digits_run\n" in llvm("llvm-nm", "build/classify.exe")


def test_cmake_finds_the_compiler_alone_where_there_is_no_runtime(prefix):
    Path("CMakeLists.txt").write_text(BARE_METAL_PROJECT)
    command = ["cmake", "-B", "build", "-DCMAKE_SYSTEM_NAME=Generic", *prefix]
    execute(*command, "-DCOMPONENTS=compiler")
    assert "runtime is for 64-bit Linux" in execute(*command, "-DCOMPONENTS=runtime", status=1).stderr
