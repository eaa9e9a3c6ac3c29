"""What is on the disk after a command fails or is killed, and that it depends on the inputs alone."""

import ctypes
import itertools
import os
import resource
import shlex
import shutil
import signal
import subprocess
from pathlib import Path

import onnx
import pytest

from harness import (
    BUILD,
    INGOT,
    ROOT,
    execute,
    graph,
    ingot,
    integers,
    normal,
    op,
    refused,
    save_npz,
    weights,
)
from harness.custom import SAMPLES, kernel_file

COMPILE = "compile model.onnx -o out/model -O0 -q --depfile out/model.d"


def files_in(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in Path(folder).iterdir()}


def pair_of(files):
    return files["model.so"], files["model.json"]


@pytest.fixture(scope="session")
def failing_disk(tmp_path_factory):
    library = tmp_path_factory.mktemp("preload") / "failing_disk.so"
    execute("gcc", "-shared", "-fPIC", ROOT / "tests/e2e/harness/failing_disk.c", "-o", library)
    return library


@pytest.fixture
def earlier(monkeypatch):
    """The files in out/, from a model that differs from model.onnx only in its weights."""
    for folder in ["out", "temporary"]:
        Path(folder).mkdir()
    monkeypatch.setenv("TMPDIR", "temporary")
    op("Add", normal(7), weights(7)).save()
    ingot(COMPILE)
    op("Add", normal(7), weights(7)).save()
    return files_in("out")


def failures(line, library, **variables):
    """Strikes each of the command's calls in turn, always starting from the same files."""
    start = files_in("out")
    for number in itertools.count(1):
        for name, content in start.items():
            Path("out", name).write_bytes(content)
        environment = os.environ | variables | {"LD_PRELOAD": str(library), "FAIL_AT": str(number)}
        command = [INGOT, *shlex.split(line)]
        process = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
        if "struck" not in process.stderr:
            assert (process.returncode, number > 1) == (0, True), process.stderr
            return
        yield process


def assert_reported(process):
    assert process.returncode == 1, process.stderr
    assert "No space left" in process.stderr
    assert files_in("temporary") == {}


def test_a_full_disk_leaves_the_earlier_pair(earlier, failing_disk):
    for process in failures(f"{COMPILE} --dump-code graph", failing_disk):
        assert_reported(process)
        files = files_in("out")
        assert files.keys() <= {*earlier, "model.graph"}
        assert (
            pair_of(files) == pair_of(earlier)
            or "struck rename\nerror: cannot write out/model.d" in process.stderr
        )
    assert pair_of(files_in("out")) != pair_of(earlier)


def test_a_full_disk_leaves_earlier_outputs(earlier, failing_disk):
    save_npz("out/y.npz", {"earlier": normal(3)})
    earlier = files_in("out")
    for process in failures("run out/model -q -o out/y.npz", failing_disk):
        assert_reported(process)
        assert files_in("out") == earlier


def test_a_kill_leaves_a_whole_pair_or_a_refused_one_and_no_pile(earlier, failing_disk):
    pairs = []
    for process in failures(COMPILE, failing_disk, FAIL_SIGNAL=str(signal.SIGKILL.value)):
        assert process.returncode == -signal.SIGKILL
        pairs.append(pair_of(files_in("out")))
        assert len(files_in("temporary")) <= 1
        if pairs[-1][0] != earlier["model.so"] and pairs[-1][1] == earlier["model.json"]:
            refused("run out/model", "different compiles")
    old, new = pair_of(earlier), pair_of(files_in("out"))
    assert [pair for pair in pairs if pair not in (old, new)] == [(new[0], old[1])]
    assert (files_in("out").keys(), files_in("temporary")) == (earlier.keys(), {})


def test_other_signals_wait_until_the_pair_is_whole(earlier, failing_disk):
    pairs = {
        pair_of(files_in("out"))
        for _ in failures(COMPILE, failing_disk, FAIL_SIGNAL=str(signal.SIGTERM.value))
    }
    assert pairs == {pair_of(earlier), pair_of(files_in("out"))}


@pytest.mark.parametrize("size", [0, 60_000, 100_000], ids=["objects", "linker", "library"])
def test_a_limit_on_the_size_of_files(earlier, size):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    op("Add", normal(20_000), weights(20_000)).save()
    assert "File too large" in execute(INGOT, *shlex.split(COMPILE), preexec_fn=limit, status=1).stderr
    assert (files_in("out"), files_in("temporary")) == (earlier, {})


@pytest.mark.parametrize("folder", ["out", "temporary"])
def test_a_read_only_folder(earlier, folder):
    def obey_permissions():
        """Root gives up its right to write anywhere. For others the call fails, and is not needed."""
        pr_capbset_drop, cap_dac_override = 24, 1
        ctypes.CDLL(None).prctl(pr_capbset_drop, cap_dac_override)

    Path(folder).chmod(0o555)
    message = execute(INGOT, *shlex.split(COMPILE), preexec_fn=obey_permissions, status=1).stderr
    assert folder in message
    assert "Permission denied" in message
    assert files_in("out") == earlier


def test_compiles_at_once_spare_the_files_of_each_other(earlier):
    lines = [f"compile model.onnx -q -o out/{number}" for number in range(6)]
    processes = [subprocess.Popen([INGOT, *shlex.split(line)]) for line in lines]
    assert [process.wait() for process in processes] == [0] * len(lines)
    assert len(files_in("out")) == len(earlier) + 2 * len(lines)


@pytest.mark.parametrize("target", ["llvm", "cuda", "opencl"])
def test_the_same_bytes_from_any_folder_environment_and_thread_count(target):
    digits = onnx.load(ROOT / "samples/digits/model.onnx")
    digits.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    digits.graph.output[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    onnx.save(digits, "model.onnx")
    for folder in ["first", "far away/second"]:
        Path(folder).mkdir(parents=True)
    shutil.copy("model.onnx", "far away/renamed.onnx")
    flags = ["--target", target, "--dump-code", "graph,loop,ll,asm"]
    execute(INGOT, "compile", Path("model.onnx").resolve(), "-o", "first/model", *flags)

    # Without its cache, malloc gives out addresses in another order.
    environment = {
        "TMPDIR": ".",
        "TZ": "UTC-9",
        "MALLOC_PERTURB_": "77",
        "GLIBC_TUNABLES": "glibc.malloc.tcache_count=0",
    }
    one_core = [shutil.which("taskset"), "--cpu-list", min(os.sched_getaffinity(0))]
    execute(
        *one_core,
        INGOT,
        "compile",
        "renamed.onnx",
        "-o",
        "second/model",
        *flags,
        cwd="far away",
        env=environment,
    )
    assert files_in("first") == files_in("far away/second")


def test_the_same_bytes_wherever_kernel_files_and_linked_files_lie():
    nodes = """
        t = com.acme.Table(keys, values)  found = com.acme.Lookup(t, places)
        product = com.acme.TiledMatMul(a, a)  picked = com.acme.Op(values, places)"""
    graph(nodes, keys=[4, 5, 6], values=weights(3), places=integers(2), a=normal(5, 5)).save()
    kernel_file("input x: float32[n]\ninput at: int64[m]\noutput y: float32[m]\ny[i] = x[at[i]]")
    kernels = [Path("ops.ingot"), SAMPLES / "external.ingot", SAMPLES / "schedules.ingot"]
    for folder in ["first", "second"]:
        Path(folder).mkdir()
        flags = [f"--kernels={shutil.copy(file, folder)}" for file in kernels]
        flags.append(f"--link={shutil.copy(BUILD / 'libhash_table.a', folder)}")
        ingot(f"compile model.onnx -o {folder}/model --checked", *flags)
    assert b"ops.ingot:5:8" in files_in("first")["model.json"]
    assert files_in("first") == files_in("second")
