"""Tensor files, and the commands, for a model whose inputs and outputs have narrow types."""

import ml_dtypes as ml
import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from harness import assert_close, compile_case, ingot, ingot_json, load_npz, op, refused, save_npz, together
from harness.narrow import NARROW, as_written, every_value


@pytest.fixture
def copies():
    case = together(*(op("Identity", every_value(dtype), opset=28) for dtype in NARROW))
    compile_case(case)
    return case


def named_as_outputs(inputs):
    return {name.replace("x0", "y0"): x for name, x in inputs.items()}


def save_pbs(stem, arrays):
    for position, (name, array) in enumerate(arrays.items()):
        onnx.save_tensor(numpy_helper.from_array(array, name), f"{stem}{position}.pb")
    return [f"{stem}{position}.pb" for position in range(len(arrays))]


def test_arrays_as_ml_dtypes_numbers_or_bits(copies):
    expected = {name: as_written(y) for name, y in named_as_outputs(copies.inputs).items()}
    for form in [np.asarray, as_written, lambda x: x.astype(np.float64), lambda x: x.view(np.uint8)]:
        inputs = {name: form(x) for name, x in copies.inputs.items()}
        save_npz("x.npz", inputs)
        save_npz("y.npz", named_as_outputs(inputs))
        ingot("run model -i x.npz -o out.npz")
        assert_close(load_npz("out.npz"), expected, 0)
        ingot("verify model -i x.npz --expected y.npz --all-outputs")


def test_packed_tensors(copies):
    inputs = " ".join(f"-i {path}" for path in save_pbs("x", copies.inputs))
    for change, status in [(np.asarray, 0), (np.flip, 3)]:
        outputs = {name: change(y) for name, y in named_as_outputs(copies.inputs).items()}
        expected = " ".join(f"--expected {path}" for path in save_pbs("y", outputs))
        report = ingot(f"verify model {inputs} {expected}", status=status).stdout
        assert report.count("DIFFERS") == (len(NARROW) if status else 0)


@pytest.mark.usefixtures("copies")
def test_types_are_named_and_filled():
    for path in ["model.onnx", "model.json"]:
        ports = ingot_json(f"inspect {path}")["inputs"]
        assert [port["dtype"] for port in ports] == [np.dtype(dtype).name for dtype in NARROW]
    ingot("run model --fill-mode ones -o ones.npz")
    assert all((y == 1).all() for y in load_npz("ones.npz").values())
    ingot("run model --fill-mode random -o random.npz")
    assert all(y.min() >= 0 and y.max() <= 1 for y in load_npz("random.npz").values())
    ingot("verify model.onnx --fill-mode random")


@pytest.mark.parametrize(
    ("dtype", "given", "message"),
    [
        (ml.float8_e4m3fn, np.float32([0.3]), "value 0.3, which does not fit"),
        (ml.float8_e4m3fn, np.float32([np.inf]), "value inf, which does not fit"),
        (ml.int4, np.int8([8]), "value 8, which does not fit"),
        (ml.float4_e2m1fn, np.uint8([16]), "value 16, which does not fit"),
        (np.uint8, np.ones(1, ml.float8_e4m3fn), "expected type uint8, given one-byte void"),
    ],
)
def test_values_that_do_not_fit(dtype, given, message):
    compile_case(op("Identity", np.ones(1, dtype), opset=28))
    np.save("x.npy", given)
    refused("run model -i x.npy", message)
    refused("compile model.onnx -o bound --bind x.npy", message)
