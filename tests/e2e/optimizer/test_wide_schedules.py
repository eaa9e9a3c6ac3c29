"""Whole models with AVX-512's tiles and vectors in AVX2's instructions, which any AVX2 machine can run."""

import re
from pathlib import Path

import pytest

from harness import assert_close, compile_case, constant, op, reference, refused, together
from optimizer import test_blocks as blocks
from optimizer import test_fast_paths as fast_paths
from optimizer import test_integer_kernels as integer_kernels
from optimizer import test_weights as narrow_weights
from optimizer.test_targets import host_has

pytestmark = pytest.mark.skipif(not host_has("avx2"), reason="the host lacks AVX2")


def lowered(cpu="cascadelake"):
    return f"--target 'llvm -mcpu={cpu} -lower-to=x86-64-v3'"


def test_the_schedule_stays_and_only_the_instructions_change():
    case = fast_paths.product([9], 19, 40)
    compile_case(case, "--target 'llvm -mcpu=cascadelake' --dump-code loop", "wide")
    pair = compile_case(case, f"{lowered()} --dump-code loop,asm")
    assert Path("model.loop").read_text() == Path("wide.loop").read_text()
    assert "float32x16" in Path("model.loop").read_text()
    assert not re.search(r"%zmm|%k[0-7]|%ymm(1[6-9]|[23]\d)", Path("model.asm").read_text())
    assert [name for name in pair.inspect()["target"]["features"] if "avx512" in name] == []
    refused(f"compile model.onnx -o model {lowered('x86-64-v2,x86-64-v4')}", "-lower-to")


@pytest.mark.parametrize("network", [blocks.resnet, blocks.mobilenet, blocks.bert])
def test_a_network(network):
    case = network()
    pair = compile_case(case, lowered())
    assert_close(pair.run(case.inputs, "--threads 2"), reference(case), blocks.TOLERANCE)


@pytest.mark.parametrize("cpu", ["skylake-avx512", "cascadelake"], ids=["pmaddubsw", "vnni"])
def test_integer_products(cpu):
    codes, bell = integer_kernels.codes, integer_kernels.bell
    case = together(
        op("MatMulInteger", codes(31, 301), constant(bell(301, 47))),
        integer_kernels.inverted_residual(67, 48, 2),
    )
    outputs = compile_case(case, lowered(cpu)).run(case.inputs)
    integer_kernels.assert_equal(outputs, integer_kernels.plain_outputs(case))


def test_quantized_weights():
    products = [
        narrow_weights.NBits(200, 150),
        narrow_weights.NBits(72, 40, 4, 16, "packed", accuracy_level=4),
    ]
    case = together(*(product.case() for product in products))
    pair = compile_case(case.freed([narrow_weights.FREE]), lowered())
    for rows in [1, 8, 23]:
        fed = narrow_weights.with_rows(case, rows)
        narrow_weights.assert_close_by_level(pair.run(fed.inputs), fed, products)
