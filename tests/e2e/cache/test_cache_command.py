"""ingot cache, on what the Python package has written."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import ingot, ingot_json, refused
from harness.cache import adder, amount, save_adder, start_python, wait_until
from ingot import load


def test_no_cache_yet(cache):
    assert ingot_json("cache list -v") == {"folder": str(cache), "entries": [], "bytes": 0}
    assert ingot_json("cache clear")["removed"] == 0
    assert ingot("cache list").stdout == f"0 compiled models (0 B) in {cache}\n"
    assert not cache.exists()


def test_usage():
    assert re.search(r"Example:\n  ingot cache list", ingot("cache clear --help").stdout)
    refused("cache", "action", status=2)
    refused("cache purge", "list,clear", status=2)


def test_list(cache):
    load(save_adder(1, os.fsdecode(b"odd\n\xff.onnx")))
    load(adder(2), opt_level=1)
    report = ingot_json("cache list")
    assert [(entry["model"], entry["target"], entry["flags"]) for entry in report["entries"]] == [
        ("<bytes>", "llvm", "--opt-level=1"),
        ("odd\n\ufffd.onnx", "llvm", ""),
    ]
    assert report["bytes"] == sum(path.stat().st_size for path in cache.rglob("*") if path.is_file())
    lines = ingot("cache list").stdout.splitlines()
    assert re.fullmatch(r"  \d{4}-\d\d-\d\d \d\d:\d\d +[\d.]+ KiB  <bytes> +llvm +--opt-level=1", lines[1])
    assert lines[3].startswith("2 compiled models")
    assert ingot("cache list -q").stdout.splitlines() == lines[:3]


def test_clear_takes_only_what_is_the_caches(cache, compiler):
    model = load(adder(3))
    others = [cache.parent / "models" / "net.onnx", cache / "notes.txt"]
    others[0].parent.mkdir()
    for path in others:
        path.touch()
    (cache / ("0" * 32)).symlink_to(others[0].parent)
    size = ingot_json("cache list")["bytes"]

    assert ingot_json("cache clear") == {"folder": str(cache), "removed": 2, "freed_bytes": size}
    assert sorted(path.name for path in cache.rglob("*")) == ["notes.txt", "tmp"]
    assert others[0].exists()
    assert amount(model) == amount(load(adder(3))) == 3
    assert compiler.compiles() == 2
    assert ingot("cache clear -q").stdout == ""


def test_clear_spares_a_compile_in_progress(cache, compiler, tmp_path, caplog):
    compiler.before_compiling(f"touch '{tmp_path}/begun'; until [ -e '{tmp_path}/go' ]; do sleep 0.01; done")
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load, adder(3))
        try:
            wait_until(Path("begun").exists)
            ingot("cache clear")
        finally:
            Path("go").touch()
        assert amount(loading.result()) == 3
    assert (compiler.compiles(), caplog.text) == (1, "")


def test_clear_removes_what_a_killed_compile_left(cache, compiler):
    save_adder(3)
    hanging = compiler.hang()
    process = start_python("ingot.load('model.onnx')")
    child = hanging()
    process.kill()
    process.communicate()
    os.kill(child, signal.SIGKILL)
    assert list(cache.glob("tmp/*")) != []
    ingot("cache clear")
    assert list(cache.rglob("*")) == [cache / "tmp"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_cache_is_not_cleared(cache):
    load(adder(3))
    os.chown(cache, 12345, -1)
    refused("cache clear", "belongs to another user")
