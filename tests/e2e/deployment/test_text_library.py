"""The code for text, which the compiler links into the libraries of the models that need it."""

import platform
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ingot
from harness import INGOT, assert_close, compile_case, execute, graph, integers, op, reference, refused
from harness.emulated import needs_emulator, run_emulated

WORDS = np.array(["a1", "b"])
MATCH = op("RegexFullMatch", WORDS, pattern=r"\w\d")
ARM = "--target 'llvm -mtriple=aarch64-linux-gnu'"


def test_a_library_holds_only_what_it_calls_and_needs_only_the_system():
    compile_case(op("StringConcat", WORDS, WORDS), prefix="concat")
    compile_case(MATCH, prefix="match")
    assert Path("concat.so").stat().st_size < 100_000
    for library in ["concat.so", "match.so"]:
        needed = re.findall(r"NEEDED.*\[(.*?)\.so", execute("readelf", "--dynamic", library).stdout)
        assert set(needed) <= {"libc", "libm", "libstdc++", "libgcc_s"}
        assert len(execute("nm", "--dynamic", "--defined-only", library).stdout.splitlines()) == 1


def run_match(**environment):
    compile_case(MATCH)
    MATCH.save()
    process = execute(INGOT, "run", "model", "-i", "inputs.npz", "-o", "y.npz", env=environment)
    assert np.load("y.npz")["y0"].tolist() == [True, False]
    return process


def test_the_systems_re2_is_not_used():
    assert not re.search(r"calling init: \S*libre2", run_match(LD_DEBUG="libs").stderr)


def test_a_program_may_have_another_re2():
    Path("other.cpp").write_text("""
        namespace re2 {
        struct RE2 { ~RE2(); };
        RE2::~RE2() { __builtin_trap(); }
        }""")
    execute("c++", "-shared", "-fPIC", "other.cpp", "-o", "other.so")
    run_match(LD_PRELOAD="./other.so")


def numbered():
    text = """
        digits = Cast<to = 8>(x)  y = StringConcat(word, digits)
        parts, counts = StringSplit<delimiter = "0">(y)
        is_even = RegexFullMatch<pattern = ".*[02468]">(y)"""
    return graph(text, x=integers(1000), word=np.array("w" * 1000))


def test_contexts_run_at_once():
    model = ingot.Model(compile_case(numbered()).prefix)

    def work(thread):
        context = ingot.Context(model, threads=1)
        for run in range(10):
            x = np.arange(1000) + 1000 * run
            outputs = context.run({"x": x, "word": np.array(f"{thread}:")})
            assert outputs["is_even"].tolist() == (x % 2 == 0).tolist()
            assert outputs["parts"][:, 0].tolist() == [f"{thread}:{i}".split("0")[0] for i in x]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(1, 5)))


def test_runs_and_loads_leave_nothing_behind():
    def usage():
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages, len(list(Path("/proc/self/fd").iterdir()))

    case = numbered()
    prefix = compile_case(case).prefix
    context = ingot.Context(ingot.Model(prefix), threads=1)
    other = compile_case(MATCH, prefix="other").prefix
    for run in range(50):
        if run == 10:
            pages, files = usage()
        context.run(case.inputs | {"x": np.arange(1000) + 1000 * run})  # a megabyte of new strings
        ingot.Model(other)
    assert usage()[0] < pages + 2000
    assert usage()[1] <= files


@pytest.mark.skipif(platform.machine() != "x86_64", reason="AArch64 must be another architecture")
def test_another_architecture_is_refused():
    MATCH.save()
    refused(f"compile model.onnx -o model {ARM}", 'node "regexfullmatch"', "built for aarch64")


@needs_emulator
def test_counting_ngrams_needs_no_library():
    lengths = {"min_gram_length": 1, "max_gram_length": 2, "max_skip_count": 1, "ngram_counts": [0, 1]}
    x = np.int64([1, 2, 2, 3, 1])
    case = op("TfIdfVectorizer", x, mode="TF", pool_int64s=[1, 2, 3], ngram_indexes=[0, 1], **lengths)
    assert_close(run_emulated(compile_case(case, ARM), case.inputs, "cortex-a53"), reference(case))
