"""What makes ingot.load compile again, and what does not."""

import copy
import json
import mmap
import os
import pickle
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

import ingot
from harness import graph, ingot_json, normal, save_npz
from harness.cache import (
    LARGE,
    adder,
    amount,
    finish,
    hollow_adder,
    save_adder,
    start_python,
    unranked,
    wait_until,
)
from harness.custom import custom, kernel_file
from ingot.compiler import CompileUsageError, FileChangedError, ModelRefusedError, _content, _load


def overwrite(path, old, new):
    """In place, and with the size and mtime that it had."""
    status = Path(path).stat()
    Path(path).write_bytes(
        Path(path).read_bytes().replace(np.float32(old).tobytes(), np.float32(new).tobytes())
    )
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@pytest.mark.parametrize("size", [4, LARGE])
def test_one_content_is_compiled_once(compiler, size):
    path = save_adder(3, size=size)
    assert amount(ingot.load(path)) == 3
    assert compiler.calls() == ["inspect", "compile"]
    content = path.read_bytes()
    for model in (shutil.copy(path, "copy.json"), content, memoryview(content), adder(3, size)):
        assert amount(ingot.load(model)) == 3
    assert ingot.describe(path) == ingot_json("inspect model.onnx")
    assert compiler.calls() == []


def test_a_warm_load_does_not_read_a_large_file(compiler):
    path = save_adder(3, size=LARGE)
    # A digest is remembered only once its file is a tick old. The compiler's script is older still.
    wait_until(lambda: time.time_ns() > path.stat().st_ctime_ns + _content._FINE_TICK)
    ingot.load(path)
    compiler.calls()
    code = "import os, sys; del os.preadv; show(ingot.load('model.onnx')); print('subprocess' in sys.modules)"
    assert finish(start_python(code)) == ("3.0\nFalse\n", "")
    assert compiler.calls() == []


@pytest.mark.parametrize("size", [4, LARGE])
@pytest.mark.parametrize("data", [None, "data/weights.bin"])
def test_a_change_that_keeps_size_and_mtime(size, data):
    path = save_adder(3, size=size, data=data)
    for old, new in [(3, 5), (5, 3), (3, 5), (5, 3)]:
        assert amount(ingot.load(path)) == old
        overwrite(data or path, old, new)


def test_a_change_within_one_tick_of_the_clock(monkeypatch):
    path = save_adder(3, size=LARGE)
    now = time.time_ns()
    monkeypatch.setattr(_content, "_identity", lambda status: f"{status.st_ino:032x}")
    monkeypatch.setattr(time, "time_ns", lambda: min(now, path.stat().st_ctime_ns))
    assert amount(ingot.load(path)) == 3
    overwrite(path, 3, 5)
    assert amount(ingot.load(path)) == 5


def test_a_change_through_a_mapping():
    path = save_adder(3, size=LARGE, data="weights.bin")
    with Path("weights.bin").open("r+b") as file, mmap.mmap(file.fileno(), 0) as mapping:
        for value in (5, 7):
            mapping[:] = np.full(LARGE, value, np.float32).tobytes()
            assert amount(ingot.load(path)) == value


def test_a_change_while_it_is_compiled(compiler, tmp_path):
    save_adder(5, "other.onnx", LARGE)
    compiler.before_compiling(f"cd '{tmp_path}'; cat other.onnx >model.onnx; cd - >/dev/null")
    assert amount(ingot.load(save_adder(3, size=LARGE))) == 3
    assert amount(ingot.load("model.onnx")) == 5
    assert amount(ingot.load(adder(3, LARGE))) == 3


def test_a_change_between_hashing_and_compiling(monkeypatch):
    path = save_adder(3, size=LARGE)
    monkeypatch.setattr(_load, "host_cpu", lambda: overwrite(path, 3, 5))
    assert amount(ingot.load(path)) == 5
    assert amount(ingot.load(adder(3, LARGE))) == 3


def test_the_compiler(compiler):
    ingot.load(adder(1))
    compiler.path.touch()
    ingot.load(adder(1))
    assert compiler.compiles() == 1
    compiler.path.write_text(compiler.path.read_text().replace("echo ", "echo\t"))
    ingot.load(adder(1))
    assert compiler.compiles() == 1


def test_the_cpu_counts_unless_the_target_names_one(compiler, monkeypatch):
    assert "flags" in _load.host_cpu() or "Features" in _load.host_cpu()
    plainest = "x86-64" if os.uname().machine == "x86_64" else "generic"
    for target, compiles in [("", 2), ("llvm -mcpu=native", 2), (f"llvm -mcpu={plainest}", 1)]:
        monkeypatch.setenv("INGOT_CACHE_TARGET", target)
        for cpu in ("one", "another", "one"):
            monkeypatch.setattr(_load, "host_cpu", lambda cpu=cpu: cpu)
            assert amount(ingot.load(adder(3))) == 3
        assert compiler.compiles() == compiles


def test_the_options(compiler):
    model = graph("y = Neg(x)", x=normal(3, 5)).freed().model
    assert ingot.load(model, dim={"n3": 1, "n5": 2}).inputs["x"].shape == (1, 2)
    assert ingot.load(model, dim={"n3": 2, "n5": 1}).inputs["x"].shape == (2, 1)
    assert compiler.compiles() == 2
    Path("options.json").write_text(json.dumps({"dim": {"n3": 1, "n5": 9}, "dump-code": ["asm"]}))
    assert ingot.load(model, dim={"n5": 2}, config="options.json", link=[]).inputs["x"].shape == (1, 2)
    assert compiler.compiles() == 0
    with pytest.raises(CompileUsageError, match="unknown option 'depfile'"):
        ingot.load(model, depfile="model.d")


def test_the_files_that_options_name(compiler):
    model = graph("y = Add(x, b)", x=normal(1), b=normal(4)).model
    Path("folder").mkdir()
    for value in (3, 5):
        save_npz("b.npz", {"b": np.full(4, value, np.float32)})
        assert amount(ingot.load(model, bind="b.npz")) == value
    Path("folder/options.json").write_text('{"bind": "../b.npz"}')
    loaded = ingot.load(model, config="folder/options.json")
    Path("b.npz").unlink()
    assert amount(pickle.loads(pickle.dumps(loaded))) == 5
    assert compiler.compiles() == 2


def test_an_error_names_the_users_file():
    kernel_file("nonsense")
    with pytest.raises(ModelRefusedError, match=r" ops\.ingot:1:"):
        ingot.load(custom(normal(3)).model, kernels="ops.ingot")


def test_the_refusal_for_a_rank_is_kept(compiler):
    for name in ("first.onnx", "second.onnx"):
        Path(name).write_bytes(unranked().SerializeToString())
        with pytest.raises(
            ModelRefusedError, match=f"^cannot compile {name}: input .*\nhint: give"
        ) as caught:
            ingot.load(name)
        assert caught.value.needs_input_shapes
    assert compiler.compiles() == 1


def test_external_data_from_a_folder_or_from_memory(compiler):
    content = save_adder(3, "net/model.onnx", data="./weights.bin").read_bytes()
    assert (
        amount(ingot.load("net/model.onnx")) == amount(ingot.load(ingot.Source(content, folder="net"))) == 3
    )
    assert compiler.compiles() == 1
    assert ingot.describe(content)["external_data"] == ["./weights.bin"]
    source = ingot.Source("net/model.onnx", {"weights.bin": np.full(4, 5, np.float32).data})
    assert amount(ingot.load(source)) == 5
    with pytest.raises(ModelRefusedError, match=r'file "\./weights\.bin" is missing'):
        ingot.load(content)
    Path("net/weights.bin").unlink()
    with pytest.raises(ModelRefusedError, match=r'file "net/\./weights\.bin" is missing'):
        ingot.load("net/model.onnx")


def test_external_data_in_a_hugging_face_cache():
    save_adder(3, ".hub/blobs/model", data="weights.bin")
    Path(".hub/blobs/weights.bin").rename(".hub/blobs/data")
    Path(".hub/main").mkdir()
    Path(".hub/main/model.onnx").symlink_to("../blobs/model")
    Path(".hub/main/weights.bin").symlink_to("../blobs/data")
    assert amount(ingot.load(".hub/main/model.onnx")) == 3


@pytest.mark.parametrize("location", ["../outside", "{here}/outside", ".hidden", "to_outside", "to_hidden"])
def test_a_source_takes_in_no_file_that_the_compiler_would_refuse(location):
    private = b"sixteen  letters"
    Path("net").mkdir()
    for file, link in [("../outside", "to_outside"), (".hidden", "to_hidden")]:
        Path("net", file).write_bytes(private)
        Path("net", link).symlink_to(file)
    Path("net/model.onnx").write_bytes(hollow_adder(location.format(here=Path.cwd())).SerializeToString())
    with pytest.raises(ModelRefusedError, match="external data"):
        ingot.load("net/model.onnx")
    if not location.startswith("to_"):
        assert private not in pickle.dumps(ingot.Source("net/model.onnx"))


def test_sources_and_models_pickle_by_content(compiler, monkeypatch, tmp_path):
    source = ingot.Source(save_adder(3, "net/model.onnx", LARGE, "weights.bin"))
    model = ingot.load(source)
    shutil.rmtree("net")
    pickles = pickle.dumps(source), pickle.dumps(model)
    compiler.calls()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    assert amount(pickle.loads(pickles[1])) == 3
    assert compiler.calls() == ["compile"]
    assert amount(ingot.load(pickle.loads(pickles[0]))) == 3
    assert compiler.calls() == []


def test_a_source_is_what_its_file_was():
    source = ingot.Source(save_adder(3, size=LARGE))
    kept = source.in_memory()
    save_adder(5, size=LARGE)
    with pytest.raises(FileChangedError, match=r"model\.onnx has changed"):
        ingot.load(source)
    assert amount(ingot.load(kept)) == 3


def test_a_model_outlives_its_file_and_its_entry(cache):
    model = ingot.load(save_adder(3, size=LARGE))
    save_adder(5, size=LARGE)
    shutil.rmtree(cache)
    assert amount(pickle.loads(pickle.dumps(model))) == amount(copy.deepcopy(model)) == 3


def test_more_files_than_are_kept_open(monkeypatch):
    monkeypatch.setattr(_content, "_MOST_OPEN_FILES", 0)
    descriptors = len(list(Path("/proc/self/fd").iterdir()))
    model = ingot.load(save_adder(3, size=LARGE, data="weights.bin"))
    assert len(list(Path("/proc/self/fd").iterdir())) <= descriptors
    assert amount(pickle.loads(pickle.dumps(model))) == 3
