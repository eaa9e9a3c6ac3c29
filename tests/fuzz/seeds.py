"""usage: seeds.py TARGET

Writes the first inputs of a fuzzer to corpus/, and its dictionary to `words`, in the working folder.
"""

import contextlib
import copy
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import helper, numpy_helper
from onnx.backend.test.loader import load_node_model_tests

ROOT = Path(__file__).resolve().parents[2]
LARGEST_TENSOR = 512
LARGEST_MODEL = 6000

# What ONNX's node tests leave out.
TESTS_OF_MODELS = """blocks contrib control_flow external_data functions quantization recurrent
    run_time_shapes sequences strings"""
# Between them, these compile every kind of step and buffer, for every kind of target.
TESTS_OF_GRAPHS = """test_strings_go_through_control_flow or test_everything_on_the_cpu
    or test_verify_takes_the_flag or test_a_fixed_cache_stays or test_caches_stay
    or test_a_users_kernel_is_always_guarded or test_only_a_seed or test_a_checked_fleet"""


def files_left_by_tests(pattern, *arguments, **environment):
    """The tests need not pass."""
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--tb=no", "-p", "no:cacheprovider", "-o", "tmp_path_retention_policy=all"]
        command = [sys.executable, "-m", "pytest", *flags, f"--basetemp={folder}", *arguments]
        subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, check=False)
        return [path.read_bytes() for path in sorted(Path(folder).rglob(pattern)) if path.is_file()]


def stripped(model):
    """Without what the importer ignores, and with inputs in the place of large weights."""
    graph = model.graph
    for field in ("producer_name", "producer_version"):
        model.ClearField(field)
    for field in ("name", "value_info"):
        graph.ClearField(field)
    for output in graph.output:
        output.ClearField("type")
    for weight in [weight for weight in graph.initializer if weight.ByteSize() > LARGEST_TENSOR]:
        graph.input.append(helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims))
        graph.initializer.remove(weight)
    return model


def with_free_sizes(model):
    model = copy.deepcopy(model)
    for value in model.graph.input:
        for dim in value.type.tensor_type.shape.dim:
            if dim.dim_value > 1:
                dim.dim_param = f"n{dim.dim_value}"
    return model


def with_constants(model, test, first):
    """The node test's small inputs, from position `first`, become weights."""
    model = copy.deepcopy(model)
    inputs, _ = test.data_sets[0]
    for value, datum in list(zip(model.graph.input, inputs, strict=False))[first:]:
        if not value.type.HasField("tensor_type"):
            continue
        tensor = datum if isinstance(datum, onnx.TensorProto) else numpy_helper.from_array(np.asarray(datum))
        if tensor.ByteSize() < LARGEST_TENSOR:
            model.graph.initializer.append(tensor)
            model.graph.initializer[-1].name = value.name
            model.graph.input.remove(value)
    return model


def onnx_model():
    models = []
    for test in sorted(load_node_model_tests(), key=lambda test: test.name):
        if "expanded" not in test.name:
            model = stripped(copy.deepcopy(test.model))
            fed = with_constants(model, test, 1)
            models += [model, fed, with_free_sizes(fed), with_constants(model, test, 0)]
    tests = [str(next(ROOT.glob(f"tests/e2e/*/test_{name}.py"))) for name in TESTS_OF_MODELS.split()]
    for content in files_left_by_tests("*.onnx", *tests, INGOT=shutil.which("false")):
        with contextlib.suppress(DecodeError):
            models.append(stripped(onnx.load_from_string(content)))
    seeds = [model.SerializeToString() for model in models]
    return [seed for seed in seeds if len(seed) < LARGEST_MODEL], literals_in(
        "compiler/frontends/onnx/**/*.cpp"
    )


def abridged(value):
    """With one step of each kind and short names, since the time goes to parsing."""
    if isinstance(value, dict):
        fields = {key: abridged(field) for key, field in value.items()}
        return fields | {key: [] for key in ("features", "nodes") if key in value}
    if isinstance(value, list):
        if all(isinstance(item, dict) and "op" in item for item in value):
            value = {(step["op"], *step): step for step in value}.values()
        return [abridged(item) for item in value]
    return value[-12:] if isinstance(value, str) else value


def graph_json():
    graphs = files_left_by_tests("*.json", "-k", " ".join(TESTS_OF_GRAPHS.split()))
    seeds = [json.dumps(abridged(json.loads(graph)), separators=(",", ":")).encode() for graph in graphs]
    return seeds, literals_in("runtime/plan/plan.cpp", "runtime/plan/size_function.cpp")


def tensor_file():
    def saved(save, *arguments, **arrays):
        file = io.BytesIO()
        save(file, *arguments, **arrays)
        return file.getvalue()

    numbers = np.arange(6).reshape(1, 2, 3)
    arrays = [numbers.astype(code) for code in ("?", "i1", ">u2", "f2", "f4", ">f8", "i8", "S3", ">U2")]
    seeds = [saved(np.save, form) for array in arrays for form in (array, array.T, array[:0], array[0, 0, 0])]
    seeds += [saved(save, x=arrays[4], y=arrays[8]) for save in (np.savez, np.savez_compressed)]
    tensors = [numpy_helper.from_array(arrays[4], "x"), helper.make_tensor("x", 8, [1], [b"text"])]
    tensors += [helper.make_tensor("x", code, [2, 1], [0, 1]) for code in (1, 3, 7, 9, 10, 11, 13)]
    tensors.append(numpy_helper.from_array(arrays[4], "x"))
    onnx.external_data_helper.set_external_data(tensors[-1], "words", offset=4, length=24)
    seeds += [tensor.SerializeToString() for tensor in tensors]
    tables = ['s,n,a,b\n"x\n""y",1,2.5,NA\n=z,-3,"1,234.5",1e3\n', "sep=;\r\n;N;S;a\r\n0;1;é;1 234,5\r\n"]
    seeds += [b"#" + table.encode(encoding) for table in tables for encoding in ("utf-8", "utf-16")]
    sources = [
        "cli/tensors/npy.cpp",
        "cli/tensors/table/*.cpp",
        "compiler/frontends/onnx/file/tensor_reader.cpp",
    ]
    return seeds, literals_in(*sources)


def kernel_file():
    text = text_of("samples/custom/*.ingot", "docs/*/*.md")
    blocks = re.findall(r"^(?:operator|kernel) .*?^}.*?\n", text, re.MULTILINE | re.DOTALL)
    words = re.findall(r"[a-z_][a-z0-9_]{2,}", "".join(blocks) + text_of("compiler/ir/expr/op.cpp"))
    return [block.encode() for block in blocks], words


def text_of(*patterns):
    return "".join(path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern)))


def literals_in(*patterns):
    return re.findall(r'"([\w.-]{1,40})"', text_of(*patterns))


if __name__ == "__main__":
    targets = {target.__name__: target for target in (onnx_model, graph_json, tensor_file, kernel_file)}
    seeds, words = targets[sys.argv[1]]()
    for number, seed in enumerate(dict.fromkeys(seeds)):
        Path(f"corpus/seed-{number}").write_bytes(seed)
    Path("words").write_text("".join(f'"{word}"\n' for word in sorted(set(words))))
