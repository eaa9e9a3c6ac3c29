"""Code for other processors: run by this machine or by QEMU, and otherwise read and refused at load."""

import platform
import re
from pathlib import Path

import pytest

from harness import (
    INGOT,
    Pair,
    assert_close,
    compile_case,
    execute,
    graph,
    normal,
    op,
    reference,
    refused,
    weights,
)
from harness.emulated import emulate, run_emulated

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the host must be x86-64")

AVX512 = "--target 'llvm -mcpu=skylake-avx512'"
NEON = "--target 'llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76'"


def host_has(feature):
    return feature in Path("/proc/cpuinfo").read_text().split()


@pytest.fixture
def case():
    """One of each tuned kernel."""
    nodes = """
        dense = Conv <pads = [1, 1, 1, 1]> (x, filters)
        depthwise = Conv <group = 35> (dense, stencils)
        pooled = MaxPool <kernel_shape = [2, 2]> (depthwise)
        rows = Flatten <axis = 2> (pooled)
        product = MatMul(rows, w)
        activated = Gelu(product)
        normalised = LayerNormalization(activated, scale)
        y = Softmax(normalised)
    """
    filters = {"filters": weights(35, 5, 3, 3), "stencils": weights(35, 1, 3, 3)}
    return graph(nodes, filters, x=normal(1, 5, 9, 11), w=weights(48, 67), scale=weights(67))


@pytest.mark.parametrize(
    ("cpu", "feature"),
    [("x86-64", "sse2"), ("x86-64-v2", "sse4_2"), ("x86-64-v3", "avx2"), ("x86-64-v4", "avx512vl")],
)
def test_each_level_of_x86(case, cpu, feature):
    pair = compile_case(case, f"--target 'llvm -mcpu={cpu}'")
    if host_has(feature):
        assert_close(pair.run(case.inputs), reference(case), tolerance=2e-5)
    else:
        refused("run model.json", f"(?s){feature.replace('_', '.')}.*this machine has.*sse")


@pytest.mark.parametrize(
    ("target", "multiply_add"),
    [(AVX512, r"vfmadd\w+ps\s.*zmm"), (NEON, r"fmla\s+v\d+\.4s")],
    ids=["avx512", "neon"],
)
def test_kernels_use_the_whole_vector(case, target, multiply_add):
    compile_case(case, f"{target} --dump-code asm")
    assert re.search(multiply_add, Path("model.asm").read_text())


def test_no_gather_writes_over_its_indices():
    """That is an illegal instruction. A row here is one vector of 20, which LLVM would pad to 32."""
    case = op("Conv", normal(2, 3, 45, 39), weights(10, 3, 3, 3), strides=[2, 2], pads=[1] * 4)
    pair = compile_case(case, f"{AVX512} -O1 --dump-code asm")
    assert not re.search(r"gather.*mm(\d+),\d\), %.mm\1 ", Path("model.asm").read_text())
    if host_has("avx512vl"):
        assert_close(pair.run(case.inputs), reference(case))


@pytest.mark.parametrize("cpu", ["cortex-a53", "cortex-a76"])
def test_aarch64_needs_no_other_program_and_runs_under_emulation(case, cpu):
    case.save()
    target = f"llvm -mtriple=aarch64-linux-gnu -mcpu={cpu}"
    execute(INGOT, "compile", "model.onnx", "-o", "model", "--target", target, env={"PATH": ""})
    assert_close(run_emulated(Pair("model"), case.inputs, cpu), reference(case), tolerance=2e-5)


@pytest.mark.parametrize(
    ("target", "cpu", "feature"),
    [(NEON, "cortex-a53", "dotprod"), ("--target 'llvm -mcpu=x86-64-v3'", "Nehalem", "avx2")],
)
def test_an_older_cpu_refuses_the_pair(small, target, cpu, feature):
    message = emulate(compile_case(small, target), small.inputs, cpu, status=1).stderr
    assert re.search(f"lacks: [^(]*{feature}", message)


def test_another_architecture_is_refused_at_load_but_can_be_inspected(small):
    pair = compile_case(small, NEON)
    elf_machine = int.from_bytes(Path("model.so").read_bytes()[18:20], "little")
    assert elf_machine == 183  # EM_AARCH64
    refused("run model.json", "aarch64", "x86.64")
    assert pair.inspect()["kernel_calls"] == 1


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("abacus", "abacus"),
        ("llvm -mcpu=z80", "z80"),
        ("llvm -mtriple=vax-dec-vms", "vax"),
        ("llvm -fast", "-fast"),
        ("llvm -arch=sm_80", "-arch"),
        ("cuda -arch=sm_13", "sm_13"),
        ("cuda -arch=sm_80 -tensor-cores=int4", "int4"),
        ("cuda -arch=sm_75 -tensor-cores=f16", "sm_80"),
        ("opencl -tensor-cores=f16", "(?s)-tensor-cores.*-max-threads"),
        ("opencl -max-threads=many", "many"),
        ("opencl -max-shared-bytes=100", "8192"),
    ],
)
def test_unknown_targets(small, target, cause):
    refused(f"compile model.onnx -o model --target '{target}'", cause)
