"""Programs for Linux, with glibc and musl, on real and emulated CPUs."""

import re
from pathlib import Path

import numpy as np
import pytest

from harness import assert_close, constant, graph, reference
from harness.emulated import needs_emulator
from harness.platforms import Program, compile_for, llvm, mixed_case, symbols
from harness.standalone import assert_same_bytes

WRONG_CPU = 1
# Every C library has these, and musl too.
C_FUNCTIONS = {"memcpy", "memmove", "memset"}
AARCH64 = ["aarch64-linux-gnu-gcc", "-static"]


def test_glibc_and_musl_give_the_same_bytes():
    case = mixed_case()
    case.save()
    expected = reference(case)
    compile_for("model.onnx", "")
    assert symbols("net.a")[1] <= C_FUNCTIONS | {"getauxval"}
    first = Program(["cc"], case.inputs, expected).run()
    assert_close(first, expected)
    for compiler in (["cc"], ["musl-gcc"], ["musl-gcc", "-static"]):
        assert_same_bytes(Program(compiler, case.inputs, expected).run(threads=3), first)


@needs_emulator
def test_an_x86_fleet_takes_the_best_code_that_the_cpu_can_run():
    # Only a fused multiply-add keeps the last bit of this product.
    near_one = 1 + 2.0**-12
    case = graph(
        "y = MatMul(x, w)",
        x=np.tile(np.float32([-1, near_one]), (8, 1)),
        w=constant(np.tile(np.float32([[1 + 2.0**-11], [near_one]]), (1, 16))),
    )
    case.save()
    compile_for("model.onnx", "-mcpu=x86-64-v4,x86-64-v2,x86-64-v3")
    program = Program(["cc", "-static"], case.inputs, reference(case))
    # Without XSAVE, a system does not keep the registers of AVX.
    for cpu, y in {"Nehalem": 0, "SandyBridge": 0, "Haswell,-xsave": 0, "Haswell": 2.0**-24}.items():
        assert (program.run("qemu-x86_64", "-cpu", cpu)["y"] == y).all(), cpu
    for threads in (1, 2):
        error = program.run("qemu-x86_64", "-cpu", "core2duo", threads=threads, status=WRONG_CPU)
        assert "this CPU lacks features" in error


@needs_emulator
def test_an_aarch64_fleet_takes_the_best_code_that_the_cpu_can_run():
    case = mixed_case()
    case.save()
    expected = reference(case)
    compile_for("model.onnx", "-mtriple=aarch64-linux-musl -mcpu=cortex-a53,neoverse-n1,neoverse-v1")
    assert symbols("net.a")[1] <= C_FUNCTIONS | {"getauxval"}
    program = Program(AARCH64, case.inputs, expected)
    listing = llvm("llvm-objdump", "--disassemble", "--no-show-raw-insn", "--mattr=+all", "run.exe")
    functions = dict(re.findall(r"^\w+ <(ingot\..*?)>:\n(.*?)\n\n", listing, re.M | re.S))
    features = {"dotprod": r"\t[su]dot\t", "i8mm": r"\t(usdot|u?smmla)\t"}
    for cpu, wanted in {"cortex-a53": [], "neoverse-n1": ["dotprod"], "max": ["i8mm"]}.items():
        outputs = program.run("qemu-aarch64", "-cpu", cpu, "-d", "in_asm", "-D", "log", threads=2)
        assert_close(outputs, expected)
        code = "".join(
            functions[name] for name in set(re.findall(r"IN: (ingot\..*)", Path("log").read_text()))
        )
        assert "fmla" in code
        assert [feature for feature, pattern in features.items() if re.search(pattern, code)] == wanted


@needs_emulator
@pytest.mark.parametrize(("needed", "given"), [("neoverse-n1", "cortex-a53"), ("grace", "neoverse-n1")])
def test_an_aarch64_cpu_without_the_features_gives_a_status(small, needed, given):
    compile_for("model.onnx", f"-mtriple=aarch64-linux-gnu -mcpu={needed}")
    Program(AARCH64, small.inputs, reference(small)).run("qemu-aarch64", "-cpu", given, status=WRONG_CPU)
