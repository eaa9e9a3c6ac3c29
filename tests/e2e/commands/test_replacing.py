"""Which existing files a command may replace. test_writing.py has what a failure leaves."""

import fcntl
import json
import os
import shlex
import shutil
import subprocess
import time
import zipfile
from pathlib import Path

import onnx
import pytest
from onnx import numpy_helper
from onnx.external_data_helper import set_external_data

from harness import (
    BUILD,
    INGOT,
    Pair,
    assert_close,
    execute,
    ingot,
    ingot_json,
    normal,
    op,
    reference,
    refused,
    save_npz,
    weights,
)
from harness.custom import kernel_file
from harness.tuning import best, write_records

COMPILE = "compile model.onnx -O0"
TUNE = "tune model.onnx --budget 0.001"

# Each command, and a file that it writes.
WRITERS = [
    (f"{COMPILE} -o out/x", "out/x.so"),
    (f"{COMPILE} -o out/x", "out/x.json"),
    (f"{COMPILE} -o x --depfile out/x.d", "out/x.d"),
    *[(f"{COMPILE} -o out/x --dump-code {kind}", f"out/x.{kind}") for kind in ["graph", "loop", "ll", "asm"]],
    *[(f"{COMPILE} -o out/x --target cuda --dump-code {kind}", f"out/x.{kind}") for kind in ["ll", "ptx"]],
    (f"{COMPILE} -o out/x --target opencl --dump-code cl", "out/x.cl"),
    ("run model -o out/y.npz", "out/y.npz"),
    ("run model -o out/y.npy", "out/y.npy"),
    ("bench model --repeat 1 --trace out/trace.json", "out/trace.json"),
    ("inspect model --dot -o out/x.dot", "out/x.dot"),
    ("inspect model --svg -o out/x.svg", "out/x.svg"),
    (f"{TUNE} -o out/records.jsonl", "out/records.jsonl"),
]


def everything():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def assert_nothing_is_written(line, *patterns):
    before = everything()
    message = refused(line, *patterns)
    assert everything() == before
    return message


@pytest.mark.parametrize(("line", "output"), WRITERS)
def test_only_an_empty_file_or_one_of_its_kind_is_replaced(compiled, line, output):
    ingot(line)  # which makes the folder
    ingot(line)
    Path(output).write_bytes(b"")
    ingot(line)
    theirs = b'{"version": 1, "model_type": "bert"}\n'
    Path(output).write_bytes(theirs)
    assert_nothing_is_written(line, output, "--force")
    ingot(f"{line} --force")
    assert theirs not in Path(output).read_bytes()


def test_files_that_only_look_alike(compiled):
    shutil.copy(BUILD / "libingot_runtime.so", "libingot_runtime.so")
    Path("report.json").write_text(json.dumps(ingot_json("inspect model")))
    Path("schema.json").write_text('{"properties": {"format": "ingot-graph"}}')
    Path("Makefile").write_text("model.so model.json: model.onnx\n\tingot compile $< -o model\n")
    Path("mine.cl").write_text("kernel void mine() {}\n")
    Path("config.json").write_text('{\n  "version": 1\n}\n')
    with zipfile.ZipFile("weights.pt", "w") as archive:
        archive.writestr("data.pkl", "weights")
    for line in [
        f"{COMPILE} -o libingot_runtime",
        f"{COMPILE} -o report",
        f"{COMPILE} -o schema",
        f"{COMPILE} -o missing/../schema",
        f"{COMPILE} -o x --depfile Makefile",
        f"{COMPILE} -o mine --target opencl --dump-code cl",
        "run model -o weights.pt",
        f"{TUNE} -o config.json",
    ]:
        assert_nothing_is_written(line, "--force")
    ingot(f"{COMPILE} -o mine --target llvm --dump-code cl")  # which has no such dump


@pytest.mark.parametrize("file", ["model.so", "model.json"])
def test_a_pair_that_was_cut_short_or_reformatted_is_still_one(compiled, file):
    whole = Path(file).read_bytes()
    for length in [len(whole) // 2, len(whole) // 40]:
        Path(file).write_bytes(whole[:length])
        ingot(f"{COMPILE} -o model")
    Path("model.json").write_text(json.dumps(json.loads(Path("model.json").read_text())))
    ingot(f"{COMPILE} -o model")


def test_the_pairs_of_earlier_releases_are_replaced(small):
    with zipfile.ZipFile(Path(__file__).parents[1] / "kept" / "format-1.zip") as archive:
        archive.extractall("kept")
    prefix = next(Path("kept").glob("*/model.so")).with_suffix("")
    ingot(f"{COMPILE} -o {prefix}")
    assert_close(Pair(str(prefix)).run(small.inputs), reference(small))


def test_force_in_a_config_file(small):
    Path("x.json").write_text("{}")
    Path("options.json").write_text('{"force": true}')
    assert_nothing_is_written(f"{COMPILE} -o x --config options.json --force=false", "--force")
    ingot(f"{COMPILE} -o x --config options.json")


@pytest.fixture
def sources():
    """A file of each kind that a command reads."""
    case = op("MatMul", normal(3, 5), weights(5, 7))
    onnx.save(case.model, "model.onnx", save_as_external_data=True, location="model.data", size_threshold=0)
    ingot(f"{COMPILE} -o model")
    ingot(f"{COMPILE} -o old")
    save_npz("inputs.npz", case.inputs)
    tensor = numpy_helper.from_array(case.inputs["x0"], "x0")
    Path("x.data").write_bytes(tensor.raw_data)
    set_external_data(tensor, "x.data")
    tensor.ClearField("raw_data")
    onnx.save_tensor(tensor, "x.pb")
    Path("options.json").write_text("{}")
    kernel_file("input x: float32[n]\noutput y: float32[n]\ny[i] = x[i]")
    write_records([best("another target", "key", {})])
    shutil.copy(BUILD / "libhash_table.a", "functions.a")
    shutil.copy(BUILD / "libingot_runtime.so", "functions.so")


COMPILE_FLAGS = (
    "--config options.json --kernels ops.ingot --link functions.a --tuning-records records.jsonl --bind x.pb"
)
COMPILE_READS = [
    "model.onnx",
    "model.data",
    "options.json",
    "ops.ingot",
    "functions.a",
    "records.jsonl",
    "x.pb",
    "x.data",
]
RUN_READS = ["model.so", "model.json", "inputs.npz", "functions.so"]
READERS = [
    (f"{COMPILE} {COMPILE_FLAGS} -o out", "out.so", COMPILE_READS),
    (f"{COMPILE} {COMPILE_FLAGS} -o out", "out.json", COMPILE_READS),
    (f"{COMPILE} {COMPILE_FLAGS} -o out --depfile out.d", "out.d", COMPILE_READS),
    (f"{COMPILE} {COMPILE_FLAGS} -o out --dump-code loop", "out.loop", COMPILE_READS),
    (f"{TUNE} {COMPILE_FLAGS} -o out", "out", [name for name in COMPILE_READS if name != "records.jsonl"]),
    (f"{TUNE} -i inputs.npz --library functions.so -o out", "out", ["inputs.npz", "functions.so"]),
    ("run model -i inputs.npz --library functions.so -o out", "out", RUN_READS),
    ("run model -i x.pb -o out", "out", ["x.pb", "x.data"]),
    (
        "bench model -i inputs.npz --library functions.so --baseline old --trace out",
        "out",
        [*RUN_READS, "old.so", "old.json"],
    ),
    ("inspect model --dot -o out", "out", ["model.so", "model.json"]),
]


@pytest.mark.parametrize("link", [os.symlink, os.link])
@pytest.mark.parametrize(
    ("line", "output", "inputs"), READERS, ids=[f"{line.split()[0]}-{output}" for line, output, _ in READERS]
)
def test_no_file_that_is_read_is_replaced(sources, link, line, output, inputs):
    for name in inputs:
        link(name, output)
        assert "--force" not in assert_nothing_is_written(f"{line} --force", "reads it", name)
        Path(output).unlink()


def test_an_input_by_its_own_name_or_another_path(sources):
    Path("here").symlink_to(".")
    for name in ["inputs.npz", "here/inputs.npz", "missing/../here/inputs.npz", Path("inputs.npz").resolve()]:
        assert_nothing_is_written(f"run model -i inputs.npz -o {name}", "reads it")


def test_compile_says_what_it_read(sources):
    line = f"{COMPILE} {COMPILE_FLAGS} -o out"
    assert ingot_json(line)["files_read"] == COMPILE_READS
    assert ingot(line).stdout.startswith(f"read {', '.join(COMPILE_READS)}\nwrote ")


def test_a_model_from_a_pipe_is_read_once(small):
    execute("bash", "-c", f"{INGOT} compile <(cat model.onnx) -o model")
    assert_close(Pair("model").run(small.inputs), reference(small))


@pytest.mark.parametrize("flags", ["--depfile new/x.json", "--depfile new/../new/x.loop --dump-code loop"])
def test_two_outputs_that_are_one_file(small, flags):
    assert_nothing_is_written(f"{COMPILE} -o new/x {flags} --force", "same file")


def test_a_link_to_standard_output_stays(compiled):
    Path("stdout").symlink_to("/proc/self/fd/1")
    refused("run model -o stdout --force", "not a regular file")
    assert "standard output" in execute("sh", "-c", f"{INGOT} run model -o stdout > y.npz", status=1).stderr
    ingot(f"{TUNE} -o stdout")
    assert Path("stdout").is_symlink()


def test_compiles_to_one_prefix_take_turns(compiled):
    def is_waiting(process):
        waiters = [line.split() for line in Path("/proc/locks").read_text().splitlines() if "->" in line]
        return any(str(process.pid) in words for words in waiters)

    before = everything()
    with Path(".ingot-lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        processes = []
        for number in range(3):
            op("Add", normal(7), weights(7)).save(f"{number}.onnx", "other.npz")
            processes.append(subprocess.Popen([INGOT, *shlex.split(f"compile {number}.onnx -q -o model")]))
        while not all(map(is_waiting, processes)):
            assert all(process.poll() is None for process in processes)
            time.sleep(0.01)
        assert before.items() <= everything().items()
    assert [process.wait() for process in processes] == [0, 0, 0]
    ingot("run model -i other.npz")
    assert not Path(".ingot-lock").exists()
