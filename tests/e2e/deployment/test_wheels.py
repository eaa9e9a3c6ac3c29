"""The wheels, installed away from the checkout."""

import os
import platform
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from harness import BUILD, ROOT, assert_close, execute, graph, integers, load_npz, reference
from harness.wheels import TOOLS_ENVIRONMENT, fresh_environment, pip_install

PLATFORM = f"manylinux_2_34_{platform.machine()}"
NEWEST_VERSIONS = {"GLIBC": (2, 34), "GLIBCXX": (3, 4, 29), "CXXABI": (1, 3, 13), "GCC": (7, 0, 0)}

COMPILE_AND_RUN = """
import importlib.util, numpy, ingot, ingot.onnxruntime
assert not importlib.util.find_spec("onnxruntime") and not importlib.util.find_spec("onnx")
inputs = dict(numpy.load("inputs.npz"))
ingot.compile("model.onnx", "from_python")
numpy.savez("context.npz", **ingot.Context(ingot.Model("from_python")).run(inputs))
numpy.savez("session.npz", y=ingot.onnxruntime.InferenceSession("model.onnx").run(["y"], inputs)[0])
"""

RUN_ONLY = """
import numpy, ingot
numpy.savez("outputs.npz", **ingot.Context(ingot.Model("model")).run(dict(numpy.load("inputs.npz"))))
try:
    ingot.compile("model.onnx", "other")
except AttributeError as error:
    print(error)
"""


@pytest.fixture
def runtime(wheels):
    return next(wheels.glob("ingot_runtime-*"))


@pytest.fixture
def compiler(wheels):
    return next(wheels.glob("ingot_compiler-*"))


def contents(wheel):
    """Each file's checksum."""
    with zipfile.ZipFile(wheel) as archive:
        return {entry.filename: entry.CRC for entry in archive.infolist() if not entry.is_dir()}


def with_tools(script, *arguments, status=0):
    """Runs shell commands with the tools that scripts/wheels has."""
    script = f'source "$0/scripts/common.sh"; need_python wheels; {script}'
    return execute("bash", "-c", script, ROOT, *arguments, status=status, env=TOOLS_ENVIRONMENT)


def even_numbers():
    """Its library carries RE2."""
    text = 'digits = Cast<to = 8>(x)  y = RegexFullMatch<pattern = ".*[02468]">(digits)'
    return graph(text, x=integers(20))


def test_both_are_small_manylinux_wheels(wheels, runtime, compiler):
    assert set(wheels.iterdir()) == {runtime, compiler}
    assert runtime.stat().st_size < 300_000
    assert compiler.stat().st_size < 40_000_000
    for wheel in [runtime, compiler]:
        assert wheel.name.endswith(f"-cp311-abi3-{PLATFORM}.whl")
        verdict = " ".join(with_tools('auditwheel show "$1"', wheel).stdout.split())
        assert f'is consistent with the following platform tag: "{PLATFORM}"' in verdict


def test_the_order_of_installing_them_does_not_matter(runtime, compiler):
    package = {name: checksum for name, checksum in contents(runtime).items() if ".dist-info/" not in name}
    assert "ingot/libingot_runtime.so" in package
    assert package.items() <= contents(compiler).items()
    assert not any(name.startswith(("ingot/compiler/", "ingot/onnxruntime/")) for name in package)


def test_they_carry_the_licences_of_what_is_inside(runtime, compiler):
    def licences(wheel):
        return " ".join(name for name in contents(wheel) if ".dist-info/licenses/" in name)

    assert "libxxhash" in licences(runtime)
    bundled = re.findall(r"\.libs/(lib[a-z]+)", " ".join(contents(compiler)))
    assert "libprotobuf" in bundled
    for library in [*bundled, "llvm", "liblld", "libre2", "libicu"]:
        assert library.replace("libcrypto", "libssl") in licences(compiler)


# One test, because installing is slow and each test process would do it again.
def test_the_compiler_needs_nothing_beside_its_wheel(runtime, compiler, small):
    scripts = fresh_environment("a new environment", compiler)
    clean = {"PATH": str(scripts), "HOME": str(Path("home").resolve())}
    for case in [small, even_numbers()]:
        case.save()
        execute("ingot", "compile", "model.onnx", "-o", "model", env=clean)
        execute("ingot", "run", "model.json", "-i", "inputs.npz", "-o", "shell.npz", env=clean)
        execute("python", "-c", COMPILE_AND_RUN, env=clean)
        for outputs in ["shell.npz", "context.npz", "session.npz"]:
            assert_close(load_npz(outputs), reference(case))

    # The launcher leaves exit statuses and signals to the program.
    execute("ingot", "compile", "--no-such-flag", env=clean, status=2)
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:  # noqa: PTH123
        assert subprocess.call(["ingot", "--help"], stdout=closed, env=clean) == -signal.SIGPIPE

    pip_install(scripts, runtime)
    execute("python", "-c", COMPILE_AND_RUN, env=clean)


def test_the_runtime_runs_a_pair_and_says_where_the_compiler_is(runtime, compiled):
    pip_install(Path(sys.executable).parent, "--no-deps", "--target", "packages", runtime)
    process = execute(sys.executable, "-c", RUN_ONLY, env={"PYTHONPATH": "packages"})
    assert_close(load_npz("outputs.npz"), reference(compiled))
    assert "ingot-compiler" in process.stdout


def test_a_models_library_needs_no_newer_system_than_the_wheels():
    """auditwheel cannot see the code for text, which lies in the program as data."""

    def symbols(*arguments):
        return execute("nm", "--just-symbols", *arguments).stdout.split()

    def library(name):
        return execute("c++", f"-print-file-name={name}").stdout.strip()

    system = map(library, ["libc.so.6", "libm.so.6", "libstdc++.so.6", "libgcc_s.so.1"])
    offered = " ".join(symbols("--dynamic", "--defined-only", *system))
    too_new = {
        name
        for name, family, version in re.findall(r"(\w+)@@([A-Z]+)_([\d.]+)", offered)
        if tuple(map(int, version.split("."))) > NEWEST_VERSIONS[family]
    }
    needed = symbols("--undefined-only", BUILD / "libingot_text.a")
    needed += symbols("--undefined-only", "--dynamic", BUILD / "libingot_re2.so", library("libre2.so"))
    names = {symbol.split("@")[0] for symbol in needed}
    assert "arc4random" in too_new
    assert "memfd_create" in names
    assert not names & too_new


@pytest.mark.parametrize("project", [ROOT, ROOT / "compiler"], ids=["runtime", "compiler"])
def test_a_build_by_pip_names_the_packages_that_it_lacks(project):
    missing = "-Ccmake.define.CMAKE_DISABLE_FIND_PACKAGE_nlohmann_json=ON"
    process = with_tools('python -m build --wheel --no-isolation --outdir . "$@"', missing, project, status=1)
    [named] = re.findall(r"sudo apt-get install (.*)", process.stdout + process.stderr)
    everything = set(with_tools('echo "${build_packages[@]}"').stdout.split())
    assert "nlohmann-json3-dev" in named.split()
    assert set(named.split()) <= everything
    if project != ROOT:  # pip brings its own CMake and Ninja, and builds no tests
        assert everything - set(named.split()) == {"cmake", "ninja-build", "ccache", "doctest-dev"}
