"""Neither system runs here, so their archives are read and linked with LLVM's tools."""

import re
from pathlib import Path

import pytest

from harness import assert_close, reference
from harness.emulated import needs_emulator
from harness.platforms import TABLE, Program, compile_for, llvm, mixed_case, symbols

FUNCTIONS = {"net_run", "net_run_parallel", "net_arena_bytes", "net_shapes", "net_error"}
C_FUNCTIONS = {"memcpy", "memmove", "memset"}


def formats():
    return set(re.findall(r"Format: (.*)", llvm("llvm-readobj", "--file-headers", "net.a")))


def check_weights(library):
    assert Path(library).read_bytes().index(TABLE.tobytes()) % 64 == 0


def check_aarch64_code(library):
    """Gives its listing. Both systems keep x18 for themselves."""
    listing = llvm("llvm-objdump", "--disassemble", "--no-show-raw-insn", "--mattr=+all", library)
    assert re.search(r"\bx17\b", listing)
    assert not re.search(r"\b[xw]18\b", listing)
    return listing


@pytest.mark.parametrize(("cpus", "asks"), [("apple-m1", set()), ("apple-m1,apple-m2", {"sysctlbyname"})])
def test_macos(cpus, asks):
    mixed_case().save()
    compile_for("model.onnx", f"-mtriple=aarch64-apple-darwin -mcpu={cpus}")
    assert formats() == {"Mach-O arm64"}
    assert b"__.SYMDEF" in Path("net.a").read_bytes()[:100]
    needed = {name.removeprefix("_") for name in symbols("net.a")[1]}
    assert needed - C_FUNCTIONS - {"bzero"} == asks

    platform = ["-arch", "arm64", "-platform_version", "macos", "11.0", "11.0"]
    flags = ["-dylib", "-undefined", "dynamic_lookup", "-fatal_warnings", "-dead_strip", "-u", "_net_run"]
    llvm("ld64.lld", *platform, *flags, "net.a", "-o", "net.dylib")
    exported = llvm("llvm-nm", "--extern-only", "--defined-only", "--just-symbol-name", "net.dylib").split()
    assert set(exported) == {f"_{name}" for name in FUNCTIONS}
    assert "__unwind_info" in llvm("llvm-objdump", "--section-headers", "net.dylib")
    check_weights("net.dylib")
    assert "dot" in check_aarch64_code("net.dylib")


def link_for_android(target):
    case = mixed_case()
    case.save()
    compile_for("model.onnx", target)
    assert symbols("net.a")[1] <= C_FUNCTIONS | {"getauxval"}
    flags = ["-shared", "-z", "text", "-z", "max-page-size=16384", "--fatal-warnings", "-u", "net_run"]
    llvm("ld.lld", *flags, "net.a", "-o", "net.so")
    assert (
        set(llvm("llvm-nm", "--dynamic", "--defined-only", "--just-symbol-name", "net.so").split())
        == FUNCTIONS
    )
    check_weights("net.so")
    return case


@needs_emulator
def test_android_on_aarch64():
    case = link_for_android("-mtriple=aarch64-linux-android -mcpu=cortex-a53,cortex-a76")
    assert formats() == {"elf64-littleaarch64"}
    check_aarch64_code("net.so")
    # Its calling convention is that of Linux, so the code at least can run.
    expected = reference(case)
    program = Program(["aarch64-linux-gnu-gcc", "-static"], case.inputs, expected)
    assert_close(program.run("qemu-aarch64"), expected)


def test_android_on_x86():
    link_for_android("-mtriple=x86_64-linux-android")
    assert formats() == {"elf64-x86-64"}
