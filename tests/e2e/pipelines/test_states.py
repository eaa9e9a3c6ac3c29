"""--state: outputs that the Context feeds back."""

import wave
from pathlib import Path

import numpy as np
import onnx
import pytest

import harness
import ingot
from harness import BUILD, ROOT, assert_close, compile_case, execute, ingot_json, normal, parsed, refused
from harness.tool import Pair

# Like Silero VAD, it names no dimension, and its state comes out of an If.
RECURRENT = """g (float[?, ?] input, float[2, ?, 3] state, int64 sr)
    => (float[?, 1] output, float[2, ?, 3] stateN)
    <int64 usual = {16000}, int64[1] across = {1}, int64[2] others = {0, 2}, float half = {0.5}> {
    loud = Abs(input)  level = ReduceMean(loud, across)  is_usual = Equal(sr, usual)
    stateN = If(is_usual) <then_branch = t () => (a) { sum = Add(state, level)  a = Mul(sum, half) },
                           else_branch = e () => (b) { b = Neg(state) }>
    means = ReduceMean<keepdims = 0>(stateN, others)  output = Unsqueeze(means, across) }"""

COUNTER = """g (int64[1] i, float[2] total, float[n] history)
    => (float[2] total_out, float[?] history_out, float[1] y) <float[3] table = {1, 10, 100}> {
    y = Gather(table, i)  total_out = Add(total, y)
    more = Concat<axis = 0>(history, y)  history_out = Neg(more) }"""


def context_of(text, flags):
    return ingot.Context(ingot.Model(compile_case(parsed(text), flags).prefix), threads=1)


def states_of(context):
    return {name: context.get_state(name).tolist() for name in context.model.states}


@pytest.fixture
def counter():
    return context_of(COUNTER, "--state total=total_out --state 'h*y=h*y_out'")


def count(context, *positions):
    for position in positions:
        context.run({"i": np.int64([position])})


def test_a_state_starts_as_zeros_with_the_batch_of_the_run():
    context = context_of(RECURRENT, "--state state=stateN")
    for batch in (2, 5):
        context.reset_states()
        state = np.zeros((batch, 1), np.float32)
        for rate in (16000, 16000, 8000, 16000):
            chunk = normal(batch, 8)
            state = (state + np.abs(chunk).mean(1, keepdims=True)) / 2 if rate == 16000 else -state
            assert_close(context.run({"input": chunk, "sr": np.int64(rate)}), {"output": state})
    assert ingot_json("inspect model.onnx")["suggested_flags"] == {"cache": [], "state": ["state=stateN"]}
    outputs = Pair("model").run({"input": np.ones((1, 4), np.float32), "sr": np.int64(16000)})
    assert outputs["stateN"].tolist() == np.full((2, 1, 3), 0.5).tolist()


def test_a_state_can_be_read_set_reset_and_cloned(counter):
    assert counter.model.states["history"] == ingot.StateInfo(
        name="history", dtype="float32", shape=(None,), cache_axis=None
    )
    assert states_of(counter) == {"total": [0, 0], "history": []}
    count(counter, 0, 2)
    assert states_of(counter) == {"total": [101, 101], "history": [1, -100]}

    twin = counter.clone()
    counter.set_state("total", np.float32([5, 6]))
    counter.reset_state("history")
    counter.release_arena()
    count(counter, 1)
    count(twin, 0)
    assert states_of(counter) == {"total": [15, 16], "history": [-10]}
    assert states_of(twin) == {"total": [102, 102], "history": [-1, 100, -1]}

    twin.run({"i": np.int64([0]), "total": np.float32([7, 8])})
    twin.reorder_state("history", [3, 3, 0])
    assert states_of(twin) == {"total": [8, 9], "history": [-1, -1, 1]}


def test_what_fails_or_is_cancelled_leaves_every_state_as_it_was(counter):
    count(counter, 1)
    cancellation = ingot.Cancellation()
    cancellation.cancel()
    good = {"i": np.int64([0])}
    for attempt, message in [
        (lambda: counter.run({"i": np.int64([3]), "total": np.float32([7, 8])}), "out of range"),
        (lambda: counter.run(good, cancellation=cancellation), "cancelled"),
        (lambda: counter.run(good, out={"total_out": np.zeros(2, np.float32)}), "left to the Context"),
        (lambda: counter.run(good, ["total_out"]), r'get_state\("total"\)'),
        (lambda: counter.set_state("total", np.float32([1, 2, 3])), r"expected shape \[2\], given \[3\]"),
        (lambda: counter.set_state("total", np.float64([1, 2])), "expected type float32"),
        (lambda: counter.reset_state("sum"), 'no state "sum"; its states are: "total", "history"'),
        (lambda: counter.reorder_state("history", [1]), "no position 1"),
        (lambda: counter.reorder_state("total", [1]), "fixed at 2"),
        (lambda: counter.reorder_state("total", [0, 1], axis=1), "has rank 1"),
        (lambda: counter.reorder_cache([0]), "no cache"),
    ]:
        with pytest.raises(ingot.Error, match=message):
            attempt()
        assert states_of(counter) == {"total": [10, 10], "history": [-10]}


def test_a_state_may_have_a_shape_that_data_decides():
    text = """g (int64 rounds, float[n, 1] kept, float[2] pair, bool[2] flags)
        => (float[?, 1] seen, float[?] same)
        <bool yes = {1}, int64[1] first = {0}> {
        sum = ReduceSum(kept, first)  start = Squeeze(sum, first)
        end, seen = Loop(rounds, yes, start) <body = b (int64 i, bool go, float[1] v) => (more, next, shown) {
            more = Identity(go)  next = Add(v, v)  shown = Identity(v) }>
        same = Compress(pair, flags) }"""
    context = context_of(text, "--state kept=seen --state pair=same")
    context.set_state("kept", np.float32([[1]]))
    context.run({"rounds": np.int64(100), "flags": np.bool_([1, 1])})
    assert context.get_state("kept").ravel().tolist() == [2.0**i for i in range(100)]
    with pytest.raises(
        ingot.RunFailedError, match=r'"same" has the shape \[1\], which input "pair" cannot take'
    ):
        context.run({"rounds": np.int64(2), "flags": np.bool_([1, 0])})
    assert context.get_state("kept").shape == (100, 1)


def test_entries_have_states_of_their_own_if_the_flags_name_them():
    for name in "ab":
        onnx.save(parsed(COUNTER).model, f"{name}.onnx")
    flags = "--state a:total=a:total_out --state b:total=b:total_out --state history=history_out"
    harness.ingot(f"compile a.onnx b.onnx -o pair -O0 {flags}")
    context = ingot.Context(ingot.Model("pair"))
    count(context, 0)
    count(context.entry("b"), 1)
    assert states_of(context) == {"a:total": [1, 1], "b:total": [10, 10], "history": [1, -10]}


def test_another_entry_reads_a_cache_whole():
    grow = (
        "g (float[2, n] past, float[2, 1] x) => (float[2, ?] present) { present = Concat<axis = 1>(past, x) }"
    )
    onnx.save(parsed(grow).model, "grow.onnx")
    onnx.save(parsed("g (float[2, n] past) => (float[2, n] y) { y = Neg(past) }").model, "read.onnx")
    harness.ingot("compile grow.onnx read.onnx -o pair --cache past=present")
    context = ingot.Context(ingot.Model("pair"))
    for length in range(1, 4):
        context.run({"x": np.float32([[length], [-length]])})
        row = np.arange(1, length + 1)
        assert context.entry("read").run({})["y"].tolist() == [list(-row), list(row)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--state i=y", r'output "y" to input "i": the one is float32 \[1\], and the other int64 \[1\]'),
        (
            "--state total=y",
            r'output "y" to input "total": the one is float32 \[1\], and the other float32 \[2\]',
        ),
        ("--state total=sum", 'names "sum", but the model has no such output'),
        ("--state total", "is not INPUT=OUTPUT"),
        ("--state total=total_out --state history=total_out", 'binds "total_out" twice'),
        ("--cache history=history_out", "--state binds any output"),
        ("--state total=total_out --emit static", "cannot keep a --state"),
    ],
)
def test_ends_that_do_not_fit_are_refused(flags, message):
    onnx.save(parsed(COUNTER).model, "model.onnx")
    refused(f"compile model.onnx -o model {flags}", message)


def test_the_sample_finds_speech_in_a_wav_file():
    compile_case(parsed(RECURRENT), "--state state=stateN --input-shapes 'input:[1,576] state:[2,1,3]'")
    with wave.open("talk.wav", "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(np.int16([0, 26000, 0]).repeat(8192).tobytes())
    assert execute(BUILD / "find_speech", "model.json", "talk.wav").stdout == "1.06 to 2.08 s\n"


# Later runs take the other arm, and find more elements.
VARYING = """g (float[48, 48] x, float[48, 48] h) => (float[48, 48] h_out, float[] y) <float low = {0.5}> {
    top = ReduceMax<keepdims = 0>(x)  is_loud = Greater(top, low)
    h_out = If(is_loud) <
        then_branch = t () => (a) { flipped = Transpose(h)  p = MatMul(x, flipped)  a = Softmax(p) },
        else_branch = e () => (b) { b = Add(h, x) }>
    places = NonZero(x)  reals = Cast<to = 1>(places)  y = ReduceSum<keepdims = 0>(reals) }"""


def test_after_a_first_run_there_is_no_allocation_lock_system_call_or_page_fault():
    source = Path(__file__).with_name("real_time.c")
    execute(
        "cc", source, "-I", ROOT / "runtime/include", "-L", BUILD, f"-Wl,-rpath,{BUILD}", "-lingot_runtime"
    )
    compile_case(parsed(VARYING), "--state h=h_out")
    assert execute("./a.out", "model.json", "quiet").stdout == "0 page faults\n"
    # Each guard does notice what it is there for.
    assert execute("./a.out", "model.json", "allocation", status=3).stdout == "allocation\n"
    assert execute("./a.out", "model.json", "lock", status=3).stdout == "lock\n"
    assert execute("./a.out", "model.json", "call", status=3).stdout == "system call\n"
