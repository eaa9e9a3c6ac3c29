"""Input files as people save them, and the ones that cannot be right."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from harness import (
    assert_close,
    compile_case,
    graph,
    ingot,
    integers,
    load_npz,
    normal,
    op,
    reference,
    refused,
)

X = normal(2, 3, 5)

SAVERS = {
    "plain.npz": lambda path: np.savez(path, x0=X),
    "compressed.npz": lambda path: np.savez_compressed(path, x0=X),
    "unnamed.npz": lambda path: np.savez(path, X),
    "fortran.npz": lambda path: np.savez(path, x0=np.asfortranarray(X)),
    "big_endian.npz": lambda path: np.savez(path, x0=X.astype(">f4")),
    "float64.npz": lambda path: np.savez(path, x0=X.astype(np.float64)),
    "plain.npy": lambda path: np.save(path, X),
    "all_at_once.npy": lambda path: np.save(path, np.asfortranarray(X.astype(">f8"))),
    "raw.pb": lambda path: onnx.save_tensor(numpy_helper.from_array(X, "x0"), path),
    "unnamed.pb": lambda path: onnx.save_tensor(numpy_helper.from_array(X), path),
    "fields.pb": lambda path: onnx.save_tensor(helper.make_tensor("x0", TensorProto.FLOAT, X.shape, X), path),
}


@pytest.mark.parametrize("path", SAVERS)
def test_formats(path):
    compile_case(op("Neg", X))
    SAVERS[path](path)
    ingot(f"run model.json -i {path} -o outputs.npz")
    assert_close(load_npz("outputs.npz"), {"y0": -X}, tolerance=0)


@pytest.mark.parametrize("dtype", ["<i4", ">i4", ">i8"])
def test_integers_are_widened(dtype):
    x = integers(3, 5)
    assert_close(compile_case(op("Neg", x)).run({"x0": x.astype(dtype)}), {"y0": -x})


def test_names_stay_as_written():
    values = {"a:0": normal(3), "a/0": normal(3), "größe 1": normal(3)}
    case = graph([helper.make_node("Sum", list(values), ['out/"y":0'])], values)
    assert_close(compile_case(case).run(case.inputs), reference(case))


@pytest.fixture
def two_inputs():
    case = graph("y = Add(left, right)", left=normal(3, 5), right=normal(3, 5))
    compile_case(case)
    return case


@pytest.mark.parametrize(
    ("arrays", "causes"),
    [
        pytest.param({"left": X[0], "wright": X[0]}, ["wright", r"\bright"], id="name"),
        pytest.param({"left": X[0]}, ["right"], id="missing"),
        pytest.param({"arr_0": X[0]}, ["left", "right"], id="unnamed"),
        pytest.param({"left": X[0], "right": X[0].T}, ["right", r"3, ?5", r"5, ?3"], id="shape"),
        pytest.param({"left": X[0], "right": X}, ["right", r"2, ?3, ?5"], id="rank"),
    ],
)
def test_a_wrong_tensor_is_named_with_what_was_expected(two_inputs, arrays, causes):
    np.savez("inputs.npz", **arrays)
    refused("run model.json -i inputs.npz", *causes)


def test_floats_are_not_cut_down_to_integers():
    compile_case(op("Neg", integers(2, 3, 5)))
    np.save("x.npy", X)
    refused("run model.json -i x.npy", "x0", "int64", "float32")


def test_free_dimensions_of_one_name_must_agree(two_inputs):
    compile_case(two_inputs.freed([3]))
    np.savez("inputs.npz", left=normal(4, 5), right=normal(6, 5))
    refused("run model.json -i inputs.npz", r"\b4\b", r"\b6\b")


@pytest.mark.parametrize("path", ["plain.npz", "compressed.npz", "plain.npy", "raw.pb"])
def test_truncated_files(path):
    compile_case(op("Neg", X))
    SAVERS[path](path)
    whole = Path(path).read_bytes()
    for length in [0, 9, len(whole) // 2, len(whole) - 30]:
        Path(path).write_bytes(whole[:length])
        refused(f"run model.json -i {path}", path)


def save_bomb(name, dtype, shape):
    """An archive whose array is damaged past its start, which only unpacking it would find."""
    np.savez_compressed("bomb.npz", **{name: np.zeros(shape, dtype)})
    archive = bytearray(Path("bomb.npz").read_bytes())
    archive[len(archive) // 2] ^= 0xFF
    Path("bomb.npz").write_bytes(archive)


@pytest.mark.parametrize(
    "line",
    [
        "run model -i",
        "bench model -i",
        "verify model.onnx -i",
        "tune model.onnx -o records -i",
        "compile model.onnx -o other --bind",
    ],
)
def test_an_array_is_checked_before_it_is_unpacked(line):
    compile_case(op("Neg", normal(1000, 1000)))
    for name, dtype, shape, cause in [
        ("x0", np.float32, (1000, 2000), "1000, 2000"),
        ("x0", np.float32, (2_000_000,), "2000000"),
        ("x0", np.int64, (1000, 1000), "int64"),
        ("x1", np.float32, (1000, 1000), "x1"),
    ]:
        save_bomb(name, dtype, shape)
        assert "damaged" not in refused(f"{line} bomb.npz", cause)
    save_bomb("x0", np.float32, (1000, 1000))
    refused(f"{line} bomb.npz", "bomb.npz", "x0")


def test_an_expected_array_of_another_shape_is_not_unpacked():
    compile_case(op("Neg", X))
    save_bomb("y0", np.float32, (1000, 1000))
    assert "expected shape [1000, 1000]" in ingot("verify model --expected bomb.npz", status=3).stdout


def test_pickled_objects(two_inputs):
    np.savez("inputs.npz", left=np.array([{}]), right=X[0])
    refused("run model.json -i inputs.npz", "inputs.npz", "object|pickle")
