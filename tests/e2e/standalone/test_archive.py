"""The archive as a file, and as Linux's linkers take it."""

import os
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import constant, execute, graph, ingot, normal, refused
from harness.emulated import needs_emulator
from harness.platforms import compile_for, llvm

ROWS = 1 << 16  # of 64 floats, which is enough for a large section

TWO_MODELS = """
#include "large.h"
#include "small.h"
static _Alignas(64) char arena[LARGE_ARENA_BYTES + SMALL_ARENA_BYTES + 64];
int look_up(void) {
  const int64_t last = -1;
  float large[64], small[64];
  if (large_run(arena, &last, large) || small_run(arena, &last, small)) return 1;
  return large[63] == %d && small[63] == 191 ? 0 : 2;
}
"""
MAIN = "int look_up(void);\nint main(void) { return look_up(); }\n"


def lookup(rows):
    table = np.arange(rows * 64, dtype=np.float32).reshape(rows, 64)
    return graph("y = Gather(table, row)", table=constant(table), row=np.int64([-1]))


@pytest.fixture(scope="module")
def two_models(tmp_path_factory):
    """The objects and archives of a program that calls both. Their kernels have the same names."""
    folder = tmp_path_factory.mktemp("two_models")
    for name, rows in {"large": ROWS, "small": 3}.items():
        onnx.save(lookup(rows).model, folder / f"{name}.onnx")
        compile_for(folder / f"{name}.onnx", "", prefix=folder / name)
    (folder / "both.c").write_text(TWO_MODELS % (ROWS * 64 - 1))
    (folder / "main.c").write_text(MAIN)
    for name in ("both", "main"):
        execute("cc", "-fPIC", "-c", f"{name}.c", cwd=folder)
    return [folder / name for name in ("main.o", "both.o", "large.a", "small.a")]


def link(linker, *arguments):
    lld_folder = Path(shutil.which("ld.lld-19")).resolve().parent
    strict = "-Wl,--fatal-warnings,--gc-sections,--no-undefined,-z,text"
    execute("cc", f"-fuse-ld={linker}", f"-B{lld_folder}", strict, *arguments)


def segments(binary):
    """The kind, addresses and flags of each."""
    pattern = r"^ +(\w+) +0x\w+ (0x\w+) 0x\w+ 0x\w+ (0x\w+) (...)"
    found = re.findall(pattern, llvm("llvm-readelf", "--segments", binary), re.M)
    return [(kind, range(int(at, 16), int(at, 16) + int(size, 16)), flags) for kind, at, size, flags in found]


@pytest.mark.parametrize("kind", ["-pie", "-shared", "-static"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
def test_two_models_link_with_nothing_but_libc(two_models, linker, kind):
    main, *rest = two_models
    if kind == "-shared":
        link(linker, kind, *rest, "-o", "linked")
        execute("cc", main, "./linked", "-o", "program")
        execute("./program")
        assert "ingot." not in llvm("llvm-nm", "--dynamic", "linked")
    else:
        link(linker, kind, main, *rest, "-o", "linked")
        execute("./linked")

    layout = segments("linked")
    assert [flags for kind, _, flags in layout if kind == "GNU_STACK"] == ["RW "]
    found = dict(re.findall(r"(?m)^(\w+) . ingot\.(\w+)\.\.weights", llvm("llvm-nm", "linked")))
    addresses = {name: int(address, 16) for address, name in found.items()}
    assert addresses["small"] % 64 == addresses["large"] % (2 << 20) == 0
    for address in addresses.values():
        [flags] = [flags for kind, span, flags in layout if kind == "LOAD" and address in span]
        assert "W" not in flags


@needs_emulator
def test_large_weights_may_lie_far_from_the_code(two_models):
    link("bfd", *two_models, "-Wl,--section-start=.lrodata=0x200000000", "-o", "linked")
    execute("./linked")


def test_the_members_of_two_archives_can_be_merged(two_models):
    for archive in two_models[2:]:
        execute("ar", "x", archive)
    execute("ar", "rcs", "merged.a", *sorted(Path().glob("*.o")))
    execute("strip", "--strip-unneeded", "merged.a")
    execute("cc", *two_models[:2], "merged.a", "-o", "linked")
    execute("./linked")


def test_a_model_without_weights():
    graph("y = Relu(x)", x=normal(3)).save()
    compile_for("model.onnx", "")
    link("bfd", "-shared", "-Wl,--whole-archive", "net.a", "-Wl,--no-whole-archive")


@pytest.mark.parametrize("triple", ["x86_64-linux-gnu", "x86_64-windows-msvc", "aarch64-apple-macos"])
def test_an_archive_is_repeatable_and_replaces_its_own_kind(small, triple):
    compile_for("model.onnx", f"-mtriple={triple}")
    first = Path("net.a").read_bytes()
    compile_for("model.onnx", f"-mtriple={triple}", prefix="elsewhere/net")
    assert Path("elsewhere/net.a").read_bytes() == first
    os.truncate("net.a", len(first) - 500)
    compile_for("model.onnx", f"-mtriple={triple}")
    assert Path("net.a").read_bytes() == first


def test_a_users_archive_or_header_is_kept(small):
    command = "compile model.onnx -o net --emit static"
    Path("ingot.c").write_text("int mine;\n")
    execute("cc", "-c", "ingot.c", "-o", "ingot.c.o")
    for has_a_model_too in (False, True):
        execute("ar", "rcs", "net.a", "ingot.c.o")
        before = Path("net.a").read_bytes()
        assert (b"net_run" in before) == has_a_model_too
        refused(command, "net.a: it exists and is not a compiled model's archive", "--force")
        assert Path("net.a").read_bytes() == before
        ingot(command, "--force")
    Path("net.h").write_text("/* mine */\n")
    refused(command, "net.h: it exists and is not a compiled model's header")


@pytest.mark.parametrize(
    ("triple", "rows", "most"),
    [
        ("x86_64-windows-gnu", 8_000_000, 2_000_000_000),
        ("aarch64-linux-gnu", 8_000_000, 2_000_000_000),
        ("x86_64-linux-gnu", 40_000_000, 9_999_000_000),
    ],
)
def test_weights_that_could_not_be_linked_are_refused(triple, rows, most):
    model = lookup(1).model
    [table] = model.graph.initializer
    table.dims[0] = rows
    onnx.external_data_helper.set_external_data(table, "holes")
    table.ClearField("raw_data")
    Path("model.onnx").write_bytes(model.SerializeToString())
    Path("holes").touch()
    os.truncate("holes", rows * 256)
    refused(
        f"compile model.onnx -o net --emit static --target 'llvm -mtriple={triple}'",
        f"the weights take {rows * 256} bytes.* {most} at most",
    )
    assert not Path("net.a").exists()


def test_commands_for_pairs_say_what_a_standalone_model_is(small):
    compile_for("model.onnx", "")
    for command, path in [
        ("run", "net.a"),
        ("bench", "net.h"),
        ("inspect", "net.a"),
        ("inspect", "net.wasm"),
        ("verify", "net.mjs"),
    ]:
        refused(f"{command} {path}", f"{path} names a standalone model", "without --emit static")
    ingot("compile model.onnx -o pair.a")
    ingot("inspect pair.a")
