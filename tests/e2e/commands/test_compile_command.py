"""The flags of `ingot compile`."""

import re
from pathlib import Path

import pytest

from harness import (
    Pair,
    assert_close,
    compile_case,
    graph,
    ingot,
    normal,
    reference,
    refused,
    save_npz,
    weights,
)


@pytest.fixture
def free():
    """Two inputs, x[n3, n5, 7] and z[n3, 1, 7]."""
    case = graph("s = Add(x, z)  y = MatMul(s, w)", x=normal(3, 5, 7), z=normal(3, 1, 7), w=weights(7, 9))
    case = case.freed([3, 5])
    case.save()
    return case


def test_writes_the_pair_and_nothing_else(small):
    Path("out").mkdir()
    ingot("compile model.onnx -o out/net.v2")
    assert sorted(path.name for path in Path("out").iterdir()) == ["net.v2.json", "net.v2.so"]
    assert_close(Pair("out/net.v2").run(small.inputs), reference(small))


@pytest.mark.parametrize("flags", ["-O 0", "-O1", "--opt-level 2", "--opt-level=3", "--target llvm"])
def test_spellings(small, flags):
    assert_close(compile_case(small, flags).run(small.inputs), reference(small))


def test_level_0_fuses_nothing(small):
    assert compile_case(small, "-O0").inspect()["kernel_calls"] >= 3
    assert compile_case(small).inspect()["kernel_calls"] == 1


@pytest.mark.parametrize(
    "flags",
    ["--input-shapes 'x:[3,5,7] z:[3,1,7]'", "--dim n3=3 --dim n5=5", "--dim n3=3 --input-shapes x:[?,5,7]"],
)
def test_fixed_dimensions(free, flags):
    assert_close(compile_case(free, flags).run(free.inputs), reference(free))
    free.fed(x=normal(3, 6, 7)).save()
    refused("run model.json -i inputs.npz", r"3, ?5, ?7", r"3, ?6, ?7")


@pytest.mark.parametrize("flags", ["--input-shapes x:[3,?,7]", "--input-shapes x:[3,-1,7]", "--dim n3=3"])
def test_a_dimension_left_free(free, flags):
    longer = free.fed(x=normal(3, 11, 7))
    assert_close(compile_case(free, flags).run(longer.inputs), reference(longer))


def test_input_shapes_takes_a_name_with_a_colon():
    case = graph('y = Relu("x:0")', {"x:0": normal(3, 5)}).freed()
    assert_close(compile_case(case, "--input-shapes x:0:[3,5]").run(case.inputs), reference(case))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--input-shapes nobody:[3,5,7]", "nobody"),
        ("--input-shapes x:[3,5]", r"\bx\b"),
        ("--input-shapes x:[3,5,8]", r"\b7\b"),
        ("--dim nothing=3", "nothing"),
    ],
)
def test_shapes_that_do_not_fit_the_model(free, flags, cause):
    refused(f"compile model.onnx -o model {flags}", cause)


def test_bind_turns_an_input_into_a_constant(free):
    save_npz("values.npz", {"z": free.inputs["z"]})
    pair = compile_case(free, "--bind values.npz")
    assert len(pair.inspect()["inputs"]) == 1
    assert_close(pair.run({"x": free.inputs["x"]}), reference(free))


@pytest.mark.parametrize(("name", "shape"), [("nobody", (3, 1, 7)), ("z", (3, 1, 8))])
def test_bound_values_that_do_not_fit_the_model(free, name, shape):
    save_npz("values.npz", {name: normal(*shape)})
    refused("compile model.onnx -o model --bind values.npz", rf"\b{name}\b")


def test_dump_code(small):
    ingot("compile model.onnx -o model --dump-code graph,loop,ll,asm")
    for suffix, mark in {"graph": "matmul", "loop": "for", "ll": "define", "asm": "ret"}.items():
        assert mark in Path(f"model.{suffix}").read_text().lower()


def pass_names():
    """As the refusal of an unknown one lists them."""
    message = refused("compile model.onnx -o model --disabled-pass ?", status=2)
    return re.search(r"[\w-]+(, ?[\w-]+){2,}", message)[0].replace(",", " ").split()


FOR_CPUS = {"split-pools", "split-products", "split-group-norms", "update-in-place"}


def test_any_pass_can_be_disabled_or_watched(small):
    for name in pass_names():
        assert_close(compile_case(small, f"--disabled-pass {name}").run(small.inputs), reference(small))
        process = ingot(f"compile model.onnx -o model --print-ir-after {name}")
        assert name in process.stdout + process.stderr


def test_required_passes_and_the_plan_can_be_watched(small):
    printed = ingot("compile model.onnx -o model --print-ir-after separate-outputs,plan").stdout
    assert re.search(r"// after separate-outputs\n.*// after plan\n.*\n  call matmul", printed, re.DOTALL)
    refused("compile model.onnx -o model --disabled-pass separate-outputs", status=2)


@pytest.mark.parametrize(("target", "left_out"), [("llvm", set()), ("cuda", FOR_CPUS)])
def test_print_pass_times(small, target, left_out):
    process = ingot(f"compile model.onnx -o model --print-pass-times --target {target}")
    choices_of_the_schedule = {"templates", "winograd", "int8-activations"}
    stages = {*pass_names(), "import", "schedule", "codegen"} - choices_of_the_schedule
    assert {name for name in stages if name not in process.stdout + process.stderr} == left_out
