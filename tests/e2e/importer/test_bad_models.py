"""A model that cannot be compiled gets exit 1 and a message that names the cause."""

import pickle
import random
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import INGOT, Pair, assert_close, graph, integers, normal, op, reference, refused, weights

COMPILE = "compile model.onnx -o model"
LFS_POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 46807446\n"


def refused_model(model, *causes):
    onnx.save(model, "model.onnx")
    refused(COMPILE, *causes)
    assert [path.name for path in Path().iterdir()] == ["model.onnx"]


@pytest.mark.parametrize("line", [COMPILE, "inspect model.onnx"], ids=["compile", "inspect"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        pytest.param(b"", "empty", id="empty"),
        pytest.param(b"Dear reader, this is no network.\n", "not an? .*ONNX", id="text"),
        pytest.param(LFS_POINTER.encode(), "Git LFS", id="lfs"),
        pytest.param(b"<!DOCTYPE html>\n<html><body>Sign in</body></html>", "HTML", id="html"),
        pytest.param(pickle.dumps(0x1950A86A20F9469CFC6C, protocol=2), "PyTorch", id="older_pytorch"),
        pytest.param(b"\x1c\0\0\0TFL3" + bytes(64), "TFLite|TensorFlow Lite", id="tflite"),
    ],
)
def test_other_kinds_of_file(line, content, cause):
    Path("model.onnx").write_bytes(content)
    refused(line, "model.onnx", cause)


def test_a_pytorch_checkpoint():
    with zipfile.ZipFile("model.onnx", "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}, protocol=2))
    refused(COMPILE, "PyTorch")


def test_a_folder():
    Path("model.onnx").mkdir()
    refused(COMPILE, "model.onnx", "directory|folder")


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_a_truncated_file(small, share):
    whole = Path("model.onnx").read_bytes()
    Path("model.onnx").write_bytes(whole[: int(share * len(whole))])
    refused(COMPILE, "model.onnx", "truncated")


def test_a_damaged_byte_never_crashes_the_compiler(small):
    whole = Path("model.onnx").read_bytes()
    chance = random.Random(0)
    for position in chance.sample(range(len(whole)), 40):
        damaged = bytearray(whole)
        damaged[position] ^= 1 << chance.randrange(8)
        Path("model.onnx").write_bytes(damaged)
        process = subprocess.run([INGOT, *COMPILE.split()], capture_output=True, timeout=300, check=False)
        assert process.returncode in (0, 1), (position, process.stderr)


def test_a_cycle():
    case = graph("[hen] a = Add(x, b)  [egg] b = Relu(a)  y = Neg(b)", x=normal(3))
    refused_model(case.model, "cycle", "hen|egg")


def test_a_value_that_nothing_makes():
    refused_model(graph("y = Add(x, phantom)", x=normal(3)).model, "phantom")


def test_a_value_made_twice():
    refused_model(graph("twin = Relu(x)  twin = Neg(x)  y = Abs(twin)", x=normal(3)).model, "twin")


def test_all_unsupported_operators_are_listed_at_once():
    nodes = """
        [warp_0] a = com.acme.Warp(x)
        [warp_1] b = com.acme.Warp(a)
        c = Relu(b)
        [head] y = Decode(c)
    """
    refused_model(graph(nodes, x=normal(3)).model, "com.acme.Warp", "2 nodes", "warp_0", "Decode", "head")


@pytest.mark.parametrize(
    "case",
    [
        op("Add", normal(3, 5), normal(4, 5)),
        op("Add", normal(3), integers(3)),
        op("Add", normal(3)),
        op("MatMul", normal(3, 5), weights(6, 7)),
        op("Conv", normal(1, 3, 9, 9), weights(8, 4, 3, 3)),
        op("Conv", normal(1, 3, 9, 9), weights(8, 3, 3, 3), group=0),
        op("MaxPool", normal(1, 3, 9, 9)),
        op("Reshape", normal(3, 5), [4, -1]),
        op("Transpose", normal(3, 5), perm=[0, 0]),
        op("Softmax", normal(3, 5), axis=2),
        op("Concat", normal(3, 5), normal(4, 6), axis=0),
    ],
)
def test_a_node_that_contradicts_itself_is_named(case):
    refused_model(case.model, case.model.graph.node[0].name)


def test_a_stride_of_zero():
    model = op("Conv", normal(1, 3, 9, 9), weights(8, 3, 3, 3), strides=[1, 1]).model
    model.graph.node[0].attribute[0].ints[0] = 0  # only now, as it crashes ONNX's shape inference
    refused_model(model, "conv", "stride")


@pytest.mark.parametrize("dims", [[5, 8], [5, 6], [-5, -7], [2**62, 2**62], [2**32, 2**32]], ids=str)
def test_weights_whose_size_disagrees_with_their_data(dims):
    model = graph("y = MatMul(x, kernel)", x=normal(3, 5), kernel=weights(5, 7)).model
    model.graph.initializer[0].dims[:] = dims
    refused_model(model, "kernel")


def test_an_input_whose_size_overflows():
    model = graph("y = Relu(giant)", giant=normal(1, 1)).model
    for value in [*model.graph.input, *model.graph.output]:
        for dim in value.type.tensor_type.shape.dim:
            dim.dim_value = 2**40
    refused_model(model, "giant", "overflow|large")


def test_a_result_whose_size_overflows():
    refused_model(op("Expand", normal(1), [2**40, 2**40]).model, "expand", "overflow|large")


@pytest.mark.parametrize("operator", ["Reshape", "Expand", "ReduceSum", "Split"])
def test_a_list_of_sizes_that_is_declared_very_long(operator):
    model = op(operator, normal(3), np.int64([3])).model
    model.graph.input[1].type.tensor_type.shape.dim[0].dim_value = 1_000_000
    refused_model(model, operator, "fixed and small")


def test_a_sparse_weight_that_is_huge_once_dense():
    model = graph("y = Add(x, w)", x=normal(1)).model
    values = onnx.helper.make_tensor("w", onnx.TensorProto.FLOAT, [0], [])
    model.graph.sparse_initializer.add(values=values, dims=[2**29])
    refused_model(model, '"w"', "2 GiB")


def test_a_failed_compile_leaves_the_earlier_pair_whole(compiled):
    before = sorted(Path().iterdir())
    onnx.save(op("Add", normal(3), normal(4)).model, "model.onnx")
    refused(COMPILE)
    assert sorted(Path().iterdir()) == before
    assert_close(Pair("model").run(compiled.inputs), reference(compiled))


def test_a_failed_write_leaves_the_earlier_library(compiled):
    library = Path("model.so").read_bytes()
    Path("model.json").unlink()
    Path("model.json").mkdir()
    refused(f"{COMPILE} -O0", "model.json")
    assert Path("model.so").read_bytes() == library


def test_an_output_folder_that_is_a_file(small):
    refused("compile model.onnx -o inputs.npz/model", "inputs.npz")
