"""Programs for Windows, under Wine."""

import re
from pathlib import Path

import pytest

from harness import assert_close, graph, normal, reference, together
from harness.emulated import needs_emulator
from harness.platforms import MINGW, Program, compile_for, llvm, mixed_case, symbols, wine

pytestmark = needs_emulator

FUNCTIONS = ["net_run", "net_run_parallel", "net_arena_bytes", "net_shapes", "net_error"]
C_FUNCTIONS = ["memcpy", "memmove", "memset"]


def check_under_wine(program, expected, threads, tolerance=1e-5):
    with wine() as environment:
        assert_close(program.run("wine", threads=threads, env=environment), expected, tolerance)


@pytest.mark.parametrize(
    ("name", "cpus", "threads"), [("mobilenetv2", "x86-64", 1), ("minilm", "x86-64-v3", 2)]
)
def test_a_published_model(request, name, cpus, threads):
    model = request.getfixturevalue(name)
    compile_for(model.onnx, f"-mtriple=x86_64-windows-gnu -mcpu={cpus}")
    check_under_wine(Program(MINGW, model.inputs, model.expected), model.expected, threads, 1e-4)


def with_a_large_frame():
    """Its functions need several pages of stack, which Windows makes them touch in order."""
    terms = {f"x{i}": normal(3) for i in range(270)}
    case = together(mixed_case(), graph(f"y = Sum({', '.join(terms)})", terms))
    case.save()
    return case, reference(case)


def test_a_fleet_for_mingw():
    case, expected = with_a_large_frame()
    compile_for("model.onnx", "-mtriple=x86_64-w64-mingw32 -mcpu=x86-64-v2,x86-64-v3,x86-64-v4")
    assert symbols("net.a")[1] - set(C_FUNCTIONS) == {"___chkstk_ms"}
    check_under_wine(Program([*MINGW, "-Wl,--fatal-warnings"], case.inputs, expected), expected, threads=3)

    # An exception or a debugger can only pass a function that has an unwind table.
    unwound = set(re.findall(r"StartAddress: (\S+)", llvm("llvm-readobj", "--unwind", "net.a")))
    assert {"net_run", "net_run_parallel", "job"} <= unwound
    assert any(name.startswith("ingot.net.") for name in unwound)


def test_an_archive_for_msvc_links_into_a_dll():
    """In place of Microsoft's C library, it gets what it needs from ntdll.dll."""
    case, expected = with_a_large_frame()
    compile_for("model.onnx", "-mtriple=x86_64-pc-windows-msvc")
    assert symbols("net.a")[1] - set(C_FUNCTIONS) == {"__chkstk", "_fltused"}
    Path("ntdll.def").write_text(
        "\n".join(["LIBRARY ntdll.dll", "EXPORTS", "__chkstk", "_fltused", *C_FUNCTIONS])
    )
    llvm("llvm-dlltool", "-m", "i386:x86-64", "-d", "ntdll.def", "-l", "ntdll.lib")
    exports = (f"/export:{name}" for name in FUNCTIONS)
    llvm(
        "lld-link", "/dll", "/noentry", "/machine:x64", "/WX", *exports, "net.a", "ntdll.lib", "/out:net.dll"
    )
    check_under_wine(Program(MINGW, case.inputs, expected, "net.dll"), expected, threads=2)
