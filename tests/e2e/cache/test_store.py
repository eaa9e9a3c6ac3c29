"""The cache's folder: where it is, who may use it, its size, and what it survives."""

import errno
import os
import shutil
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ingot
import ingot.onnxruntime as ort
from harness import ingot_json
from harness.cache import LARGE, adder, amount, finish, save_adder, start_python
from ingot.compiler import CompileUsageError, _load, _store

SHOW = "show(ingot.load('model.onnx'))"


def pairs(cache):
    return [file.parent for file in cache.glob("*/model.so")]


def test_it_is_where_xdg_says_and_is_private(cache, monkeypatch):
    umask = os.umask(0)
    try:
        ingot.load(adder(1))
    finally:
        os.umask(umask)
    assert {stat.S_IMODE(path.stat().st_mode) for path in [cache, *cache.rglob("*")]} == {0o700, 0o600}
    for value in ("", "relative"):
        monkeypatch.setenv("XDG_CACHE_HOME", value)
        ingot.load(adder(1))
        assert ingot_json("cache list")["folder"] == str(Path("home/.cache/ingot/compiled").absolute())
        assert len(ingot_json("cache list")["entries"]) == 1
    assert not Path("relative").exists()


@pytest.mark.parametrize("part", ["..", ".", "model.so", "model.json"])
@pytest.mark.parametrize("fault", ["writable", "foreign"])
def test_what_another_user_could_have_written_is_not_loaded(cache, compiler, part, fault):
    if fault == "foreign" and os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    ingot.load(adder(3))
    [pair] = pairs(cache)
    path = pair / part
    if fault == "writable":
        path.chmod(0o720)
    else:
        os.chown(path, 12345, -1)
    assert amount(ingot.load(adder(3))) == 3
    assert compiler.compiles() == 2


def test_under_a_folder_that_others_can_write(cache, compiler):
    """They could put another folder in its place, so it is reached through its descriptor."""
    cache.parent.mkdir(parents=True)
    cache.parent.chmod(0o777)
    assert amount(ingot.load(adder(3))) == amount(ingot.load(adder(3))) == 3
    assert compiler.compiles() == len(pairs(cache)) == 1
    with _store.Store(str(cache)) as store:
        prefix = store.pair(pairs(cache)[0].name)
        cache.rename("moved")
        assert amount(ingot.Model(prefix)) == 3


def test_processes_and_threads_that_start_together_compile_once(compiler):
    save_adder(3)
    compiler.before_compiling("sleep 1")
    processes = [start_python(SHOW) for _ in range(3)]
    with ThreadPoolExecutor(4) as pool:
        assert list(map(amount, pool.map(ingot.load, ["model.onnx"] * 4))) == [3] * 4
    assert [finish(process) for process in processes] == [("3.0\n", "")] * 3
    assert compiler.calls() == ["inspect", "compile"]


def test_a_killed_holder_blocks_nobody(cache, compiler):
    """Though its compiler lives on, and a child that it forked."""
    save_adder(3)
    hanging = compiler.hang()
    holder = start_python(
        "import os, signal, time\n"
        "def fork(*_): os.fork() or (print(os.getpid(), flush=True), time.sleep(600))\n"
        "signal.signal(signal.SIGUSR1, fork)\n" + SHOW
    )
    survivors = [hanging()]
    holder.send_signal(signal.SIGUSR1)
    survivors.append(int(holder.stdout.readline()))
    waiter = start_python(SHOW)
    holder.kill()
    try:
        assert finish(waiter) == ("3.0\n", "")
    finally:
        for process in survivors:
            os.kill(process, signal.SIGKILL)
        holder.communicate()
    assert list(cache.glob("tmp/*")) == []


def test_a_kill_at_any_change_to_the_folder(cache):
    """Children that are forked from one process, so that there can be many."""
    save_adder(3)
    code = """
import itertools, os, shutil, sys, subprocess, pathlib
cache = pathlib.Path(os.environ["XDG_CACHE_HOME"], "ingot/compiled")
changes = {"os.mkdir", "os.rename", "os.remove", "os.rmdir", "fcntl.flock"}
for moment in itertools.count(0, 3):
    shutil.rmtree(cache, ignore_errors=True)
    if os.fork() == 0:
        count = itertools.count()
        sys.addaudithook(lambda event, _: event in changes and next(count) == moment and os._exit(9))
        ingot.load("model.onnx")
        os._exit(0)
    if os.wait()[1] == 0:
        break
    show(ingot.load("model.onnx"))
    assert list(cache.glob("tmp/*")) == [], moment
"""
    answers = finish(start_python(code))[0].split()
    assert len(answers) > 10
    assert set(answers) == {"3.0"}


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("files", ["*/model.so", "*/model.json", "*.record"])
@pytest.mark.parametrize(
    "damage", [flip, Path.unlink, lambda path: os.truncate(path, 40)], ids=["flip", "gone", "cut"]
)
def test_a_damaged_entry_is_made_again(cache, compiler, files, damage):
    ingot.load(save_adder(3, size=LARGE))
    compiler.calls()
    for file in cache.glob(files):
        damage(file)
    assert amount(ingot.load("model.onnx")) == amount(ingot.load("model.onnx")) == 3
    assert compiler.calls() == ["inspect" if files == "*.record" else "compile"]


def test_the_least_recently_used_goes_first(cache, compiler, monkeypatch):
    ingot.load(adder(1))
    limit = ingot_json("cache list")["bytes"] * 5 // 2
    monkeypatch.setenv("INGOT_CACHE_SIZE", f"{limit / 1024:.1f} KiB")
    in_use = ingot.load(adder(2))
    ingot.load(adder(1))
    ingot.load(adder(3))
    assert len(pairs(cache)) == 2
    assert ingot_json("cache list")["bytes"] <= limit
    compiler.calls()
    assert [amount(in_use), amount(ingot.load(adder(1))), amount(ingot.load(adder(3)))] == [2, 1, 3]
    assert compiler.calls() == []


def test_records_do_not_pile_up(cache, monkeypatch):
    monkeypatch.setattr(_store, "_MOST_RECORDS", 2)
    for value in range(4):
        ingot.describe(adder(value))
    assert len(list(cache.glob("*.record"))) == 2


def test_one_that_is_larger_than_the_limit(cache, monkeypatch, caplog):
    monkeypatch.setenv("INGOT_CACHE_SIZE", "300k")
    ingot.load(adder(1))
    kept = pairs(cache)
    assert amount(ingot.load(save_adder(3, "large.onnx", LARGE))) == 3
    assert "large.onnx is too large for the compile cache" in caplog.text
    assert pairs(cache) == kept != []
    assert list(cache.glob("tmp/*")) == []
    monkeypatch.setenv("INGOT_CACHE_SIZE", "plenty")
    with pytest.raises(CompileUsageError, match="INGOT_CACHE_SIZE"):
        ingot.load(adder(1))


@pytest.mark.parametrize("obstacle", ["no home", "full disk"])
def test_without_a_cache_a_temporary_folder_serves(cache, compiler, tmp_path, obstacle):
    save_adder(3)
    variables = {}
    if obstacle == "no home":
        variables = {"XDG_CACHE_HOME": "", "HOME": str(tmp_path / "model.onnx")}
    else:
        compiler.before_compiling("case $(pwd -P) in */ingot/compiled/*) ulimit -f 8;; esac")
    Path("tmp/.ingot-temporary-killed/tmp").mkdir(parents=True)
    output, log = finish(start_python(f"{SHOW}; {SHOW}", **variables))
    assert output == "3.0\n3.0\n"
    assert log.count("cannot use the compile cache") == 1
    assert compiler.compiles() == (1 if obstacle == "no home" else 2)
    assert [*Path("tmp").iterdir(), *cache.glob("tmp/*"), *pairs(cache)] == []


def test_a_cache_that_is_deleted_while_in_use(cache, compiler):
    compiler.before_compiling(f"rm -rf '{cache}'")
    assert amount(ingot.load(adder(3))) == 3


def test_an_image_that_was_built_warm(cache, compiler, monkeypatch, tmp_path, caplog):
    """Its layer gives every file another inode and other times, and it may be read-only."""
    save_adder(3, "app/model.onnx", LARGE, "weights.bin")
    finish(start_python("ingot.load('app/model.onnx')"))
    shutil.copytree("app", "image/app", copy_function=shutil.copy)
    shutil.copytree("xdg", "image/xdg", copy_function=shutil.copy)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "image/xdg"))
    monkeypatch.setenv("INGOT_COMPILER", shutil.copy(compiler.path, tmp_path / "image"))
    compiler.calls()

    def read_only(change):
        def refuse(path, *more, **options):
            if Path(path).is_relative_to(tmp_path / "image"):
                raise OSError(errno.EROFS, os.strerror(errno.EROFS))
            return change(path, *more, **options)

        return refuse

    monkeypatch.setattr(os, "utime", read_only(os.utime))
    monkeypatch.setattr(_store, "locked", read_only(_store.locked))
    assert amount(ingot.load("image/app/model.onnx")) == 3
    assert (compiler.calls(), caplog.text) == ([], "")
    assert amount(ingot.load(adder(5))) == 5
    assert len(pairs(tmp_path / "image/xdg/ingot/compiled")) == 1


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="it names x86-64 CPUs")
def test_one_line_warms_it_for_a_session_on_another_cpu(compiler, monkeypatch):
    save_adder(3)
    monkeypatch.setenv("INGOT_CACHE_TARGET", "llvm -mcpu=x86-64,x86-64-v3")
    finish(start_python("ingot.load('model.onnx')"))
    assert compiler.compiles() == 1
    monkeypatch.setattr(_load, "host_cpu", lambda: "another")
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    session = ort.InferenceSession("model.onnx", options, providers=["CPUExecutionProvider"])
    assert session.run(None, {"x": [1.0]})[0].tolist() == [4] * 4
    assert compiler.calls() == []
