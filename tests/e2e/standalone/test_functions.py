"""What the functions of an archive promise: their statuses, their memory and their threads."""

import ctypes
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from harness import assert_close, graph, integers, normal, op, parsed, reference, refused, weights
from harness.standalone import (
    PARALLEL_FOR,
    Fenced,
    StatusError,
    Threads,
    assert_same_bytes,
    check_static,
    compile_static,
)

BAD_SIZE, BAD_THREADS, BAD_ARENA, ARENA_TOO_SMALL, BAD_TENSOR, OVERLAP, OUTPUT_TOO_SMALL = range(2, 9)


def layers(rows=96):
    nodes = "h = MatMul(x, a)  r = Relu(h)  s = MatMul(r, b)  y = Softmax(s)"
    return graph(nodes, x=normal(rows, 160), a=weights(160, 200), b=weights(200, 72))


def status_of(archive, inputs, **overrides):
    with pytest.raises(StatusError) as failure:
        archive.run(inputs, **overrides)
    return failure.value.status


def test_fixed_shapes_need_only_an_arena_and_tensors():
    case = layers()
    archive = compile_static(case)
    header = Path("net.h").read_text()
    assert "int net_run(void* arena, const float* x, float* y);" in header
    assert "#define NET_X_SHAPE {96, 160}\n#define NET_X_ELEMENTS 15360" in header
    assert int(re.findall(r"#define NET_ARENA_BYTES (\d+)", header)[0]) == archive.call(
        "arena_bytes", threads=1
    )
    assert_close(archive.run(case.inputs), reference(case))

    x = case.inputs["x"]
    arena = Fenced(archive.call("arena_bytes", threads=1))
    assert status_of(archive, case.inputs, arena=0) == BAD_ARENA
    assert status_of(archive, case.inputs, arena=arena.address + 32) == BAD_ARENA
    assert status_of(archive, case.inputs, x=0) == BAD_TENSOR
    assert status_of(archive, case.inputs, y=arena.address + 2) == BAD_TENSOR
    assert status_of(archive, case.inputs, y=x.ctypes.data + x.nbytes - 4) == OVERLAP
    assert status_of(archive, case.inputs, arena=arena.address, x=arena.address + 64) == OVERLAP
    assert status_of(archive, case.inputs, threads=2, arena_bytes=arena.bytes.size) == ARENA_TOO_SMALL
    assert status_of(archive, case.inputs, threads=2, parallel_for=PARALLEL_FOR()) == BAD_THREADS
    crowd = Threads(5000, PARALLEL_FOR(print))
    given = {
        "arena": arena.address,
        "arena_bytes": arena.bytes.size,
        "x": x,
        "y": np.zeros((96, 72), np.float32),
    }
    assert archive.call("run_parallel", threads=ctypes.addressof(crowd), **given) == BAD_THREADS
    assert archive.call("run_parallel", threads=0, **given) == 0
    assert [archive.error(status) for status in (0, BAD_ARENA, -1, 999)] == [
        "success",
        "the arena is null or not aligned to 64 bytes",
        "unknown status",
        "unknown status",
    ]


def test_free_sizes_are_parameters():
    case = layers().freed([96])
    archive = check_static(*(case.fed(x=normal(rows, 160)) for rows in (96, 0, 1, 7, 500)))
    assert list(archive.header.functions["run"]) == ["arena", "arena_bytes", "n96", "x", "y"]
    needed = archive.call("arena_bytes", n96=96, threads=1)
    assert status_of(archive, case.inputs, arena_bytes=needed - 1) == ARENA_TOO_SMALL
    for size in (-1, -(2**63), 2**50, 2**56, 2**63 - 1):
        assert archive.call("arena_bytes", n96=size, threads=1) == 0
        assert status_of(archive, case.inputs, n96=size) == BAD_SIZE
    assert archive.call("shapes", n96=3, y_shape=0) == 0
    assert archive.run({"x": normal(0, 160)}, x=0, y=0)["y"].shape == (0, 72)


def test_axes_share_a_parameter_by_name_or_if_they_must_agree():
    text = """g (float[n, 2] a, float[n, 2] b, float[?, 1] c, float[?, 1] d, float[?] e) => (s, t, e2) {
        s = Add(a, b)  t = Concat <axis = 1> (c, d)  e2 = Neg(e) }"""
    case = parsed(text, a=normal(3, 2), b=normal(3, 2), c=normal(5, 1), d=normal(5, 1), e=normal(4))
    assert check_static(case).header.sizes(case.inputs) == {"n": 3, "c_0": 5, "e_0": 4}


def test_axes_of_one_name_can_be_told_apart():
    case = parsed(
        "g (float[n] a, float[n] b) => (y) { y = Concat <axis = 0> (a, b) }", a=normal(3), b=normal(5)
    )
    assert check_static(case, flags="--separate-dim n").header.sizes(case.inputs) == {"n": 3, "b_0": 5}
    refused("compile model.onnx -o net --separate-dim m", '"m".*no such dimension')


def test_a_rank_that_varies_is_reported():
    case = graph("y = Squeeze(x)", x=normal(3, 4)).freed([3])
    check_static(case, case.fed(x=normal(1, 4)))


def test_sizes_round_down():
    """Sizes that come from data may be negative, and so may their divisors."""
    case = graph("y = Range(first, end, step)", first=np.int64(0), end=np.int64(0), step=np.int64(1))
    feeds = [(0, 7, 2), (7, 0, -2), (-7, 0, 3), (0, -6, -3), (0, 5, -1), (5, 0, 1), (3, 3, -4)]
    check_static(*(case.fed(first=first, end=end, step=step) for first, end, step in feeds))


def test_a_node_that_refuses_its_inputs_has_a_status_with_its_name():
    nodes = "[pick] p = Gather(table, i)  [join] y = Add(p, x)"
    case = graph(nodes, table=weights(9), i=integers(4, low=0, high=9), x=normal(5)).freed()
    archive = compile_static(case)
    with pytest.raises(StatusError, match=r'"join".*n4 and n5 do not broadcast'):
        archive.run(case.inputs)
    for threads in (1, 3):
        with pytest.raises(StatusError, match=r'"pick".*out of range'):
            archive.run({"i": np.int64([0] * 99_999 + [9]), "x": normal(1)}, threads)


def test_sizes_that_depend_on_data_take_a_capacity():
    nodes = "is_large = Greater(x, zero)  at = NonZero(is_large)  f = Cast <to = 1> (at)  y = Softmax(f)"
    case = graph(nodes, x=normal(30, 40), zero=0.0)
    archive = check_static(case, case.fed(x=np.zeros((30, 40), np.float32)))
    expected = reference(case)
    scant = archive.call("arena_bytes", capacity=expected["y"].nbytes - 128, threads=1)
    assert status_of(archive, case.inputs, arena_bytes=scant) == ARENA_TOO_SMALL
    assert status_of(archive, case.inputs, y_shape=0) == BAD_TENSOR
    assert status_of(archive, case.inputs, y_capacity=2**62) == BAD_SIZE
    assert status_of(archive, case.inputs, y_capacity=expected["y"].size - 1) == OUTPUT_TOO_SMALL
    assert status_of(archive, case.inputs, y=0, y_capacity=0) == OUTPUT_TOO_SMALL
    assert tuple(archive.shapes["y"]) == expected["y"].shape
    assert_close(archive.run(case.inputs, capacity=expected["y"].size), expected)


def test_threads_give_the_same_bytes_and_share_one_model():
    case = layers(300).freed([300])
    archive = compile_static(case)
    feeds = [{"x": normal(rows, 160)} for rows in (300, 5, 64, 129)]
    expected = [archive.run(feed) for feed in feeds]
    widths = []
    with ThreadPoolExecutor(4) as pool, ThreadPoolExecutor(4) as callers:

        @PARALLEL_FOR
        def parallel_for(_, jobs, job, job_data):
            widths.append(jobs)
            list(pool.map(job, [job_data] * jobs, range(jobs)))

        results = callers.map(lambda feed: archive.run(feed, 4, parallel_for=parallel_for), feeds * 5)
        for result, wanted in zip(results, expected * 5, strict=True):
            assert_same_bytes(result, wanted)
    assert max(widths) == 4


def test_the_callers_rounding_mode_is_set_aside():
    case = op("Add", normal(100), normal(100) / 1000)
    archive = compile_static(case)
    expected = reference(case)
    libm = ctypes.CDLL("libm.so.6")
    toward_zero = 0xC00 if "x86_64" in Path("net.h").read_text() else 0xC00000
    assert libm.fesetround(toward_zero) == 0
    try:
        actual = archive.run(case.inputs)
        mode_after = libm.fegetround()
    finally:
        libm.fesetround(0)
    assert mode_after == toward_zero
    assert_same_bytes(actual, expected)


def test_random_numbers_follow_the_seed():
    case = graph("a = RandomUniformLike(x)  b = RandomNormalLike <seed = 3.0> (x)", x=normal(50))
    archive = check_static(case)
    first, again, other = (archive.run(case.inputs, seed=seed) for seed in (1, 1, 2))
    assert_same_bytes(again, first)
    assert all((first[name] != other[name]).all() for name in "ab")
