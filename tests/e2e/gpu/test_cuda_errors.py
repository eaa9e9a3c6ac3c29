"""What can go wrong on CUDA gives a clear error, leaks nothing, and leaves the Context usable.

A process that uses the driver's double fails at exit if anything has leaked.
"""

import ctypes.util
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest

from cuda_rig import CPU, CUDA, Driver, Hardware, IngotError, Model, Request, Status, Tensor, in_child, start
from cuda_rig.cases import layers, lookup, sorting
from harness import assert_close, normal, reference, refused, save_npz

OUT_OF_MEMORY, ILLEGAL_ADDRESS = 2, 700  # the driver's codes


@contextmanager
def fails(status, pattern):
    with pytest.raises(IngotError, match=pattern) as caught:
        yield
    assert caught.value.status == status


def test_no_driver():
    if ctypes.util.find_library("cuda"):
        pytest.skip("this machine has a driver")
    Hardware().compile(layers())
    refused("run model.json", "no driver", "libcuda.so.1")


@pytest.mark.parametrize(
    ("variable", "value", "target", "pattern"),
    [
        ("DEVICES", "", "cuda", "no CUDA device"),
        ("DEVICES", "75", "cuda -arch=sm_80", "compiled for sm_80.* is sm_75"),
        ("VERSION", "11040", "cuda -arch=sm_90", "driver is too old.*11.4"),
        ("MEMORY", "100", "cuda", "out of device memory"),
    ],
    ids=["no-gpu", "old-gpu", "old-driver", "no-memory"],
)
def test_an_unfit_machine(emulated, monkeypatch, variable, value, target, pattern):
    monkeypatch.setenv("CUDA_DOUBLE_DEVICES", "90")
    monkeypatch.setenv(f"CUDA_DOUBLE_{variable}", value)
    emulated.compile(layers(), target)
    refused("run model.json", pattern)


def test_a_gpu_that_is_not_there(gpu):
    gpu.compile(layers())
    refused("run model.json --device cuda:64", "no device cuda:64")


def test_the_command_reports_an_error_that_a_kernel_found(gpu):
    gpu.compile(lookup())
    save_npz("inputs.npz", {"i": np.int64([0, 1, 6, 2])})
    refused("run model.json -i inputs.npz", "lookup", "out of range")


@in_child
def test_an_error_that_a_kernel_found_surfaces_once_at_the_wait(gpu):
    program = start(gpu, lookup())
    good, stream = Request(program.cuda, program.case), program.cuda.stream()
    bad = program.cuda.upload(np.int64([0, 2**40, -7, 2]))
    for _ in range(3):  # from the second on, they are graphs
        program.model.run([bad], [good.y], stream)
        good.submit(program.model, stream)
        with fails(Status.RUN_FAILED, "out of range"):
            program.model.wait()
        program.model.wait()
        good.check(stream)


@in_child
def test_pointers_that_are_not_what_their_tensors_say(gpu):
    program = start(gpu, layers())
    cuda, request, x = program.cuda, program.request(), normal(3, 8)
    page_locked, freed = cuda.get("cuMemAllocHost_v2", ctypes.c_size_t(x.nbytes)), cuda.empty(normal(1 << 22))
    cuda.call("cuMemFree_v2", ctypes.c_uint64(freed.address))
    for tensor, pattern in [
        (Tensor.of(x, (CUDA, 0)), "host pointer"),
        (replace(request.x, address=page_locked.value), "host pointer"),
        (replace(request.x, address=freed.address), "freed"),
        (Tensor.of(request.x, (CPU, 0)), "device|cuda"),
        (Tensor.of(request.x, (CUDA, 1)), "cuda:1"),
    ]:
        with fails(Status.INVALID_ARGUMENT, f'input "x".*({pattern})'):
            program.model.run([tensor], [request.y])
    with fails(Status.INVALID_ARGUMENT, 'output "y".*host pointer'):
        program.model.run([request.x], [Tensor.of(request.expected, (CUDA, 0))])
    request.submit(program.model)
    request.check()


@in_child
def test_memory_and_streams_from_elsewhere(emulated, monkeypatch):
    monkeypatch.setenv("CUDA_DOUBLE_DEVICES", "90 90")
    program = start(emulated, layers())
    cuda, request = program.cuda, program.request()
    short = replace(request.x, address=request.x.address + 16)
    cuda.in_primary_context(1)
    of_another_gpu, foreign_stream = cuda.upload(normal(3, 8)), cuda.stream()
    cuda.get("cuCtxCreate_v2", 0, 0)
    of_another_context = cuda.upload(normal(3, 8))
    objects = cuda.in_primary_context(0).live_objects()

    for tensor, pattern in [
        (short, "ends after 80"),
        (of_another_gpu, "cuda:1"),
        (of_another_context, "context"),
    ]:
        with fails(Status.INVALID_ARGUMENT, f'input "x".*{pattern}'):
            program.model.run([tensor], [request.y])
    with pytest.raises(IngotError, match="stream"):
        request.submit(program.model, foreign_stream)
    assert cuda.live_objects() == objects
    request.submit(program.model)
    request.check()


@in_child
def test_a_run_that_must_wait_cannot_be_captured(gpu):
    program = start(gpu, sorting())
    request, stream = Request(program.cuda, program.case), program.cuda.stream()
    request.submit(program.model, stream)
    request.check(stream)
    with program.cuda.captured(stream), fails(Status.INVALID_ARGUMENT, "captured"):
        request.submit(program.model, stream)
    request.submit(program.model, stream)
    request.check(stream)


def run_on_host_tensors(model, case):
    expected = reference(case)
    outputs = {name: np.empty_like(array) for name, array in expected.items()}
    model.run(case.inputs.values(), outputs.values())
    assert_close(outputs, expected)


@in_child
def test_a_run_too_large_for_the_device(emulated, monkeypatch):
    monkeypatch.setenv("CUDA_DOUBLE_MEMORY", str(1 << 22))
    case = layers().freed([3])
    pair, cuda = emulated.compile(case), Driver(emulated)
    with Model(pair) as model:
        with fails(Status.OUT_OF_MEMORY, r"out of device memory.* \d+ bytes"):
            model.run([normal(100_000, 8)], [np.empty((100_000, 5), np.float32)])
        run_on_host_tensors(model, case)
    assert cuda.live_objects() == 0


FAILURES = [
    ("allocations", OUT_OF_MEMORY, Status.OUT_OF_MEMORY, "out of device memory"),
    *(
        (counter, ILLEGAL_ADDRESS, Status.DEVICE_ERROR, "ILLEGAL_ADDRESS")
        for counter in ["copies", "cuLaunchKernel", "cuGraphLaunch"]
    ),
]


@in_child
def test_each_call_of_the_driver_fails_in_turn(emulated):
    case = layers().freed([3])
    pair, cuda = emulated.compile(case), Driver(emulated)

    def load_and_run():
        """Returns the error, if the runtime could not do without the call that failed."""
        try:
            with Model(pair) as model:
                for rows in [3, 3, 3, 40]:
                    run_on_host_tensors(model, case.fed(x=normal(rows, 8)))
        except IngotError as error:
            return error
        return None

    with cuda.counting(*(counter for counter, *_ in FAILURES)) as counts:
        assert load_and_run() is None
    for counter, result, status, pattern in FAILURES:
        errors = []
        for n in range(1, counts[counter] + 1):
            cuda.fail(counter, n, result)
            errors.append(load_and_run())
            assert (cuda.live_objects(), cuda.current_context()) == (0, None), f"after {counter} {n}"
        assert any(errors)
        for error in filter(None, errors):
            assert error.status == status, error
            assert pattern in str(error)


@in_child
def test_runs_are_right_after_the_arena_is_released(emulated):
    case = layers().freed([3])
    pair, cuda = emulated.compile(case), Driver(emulated)
    with Model(pair) as model:
        for _ in range(2):
            for _ in range(3):  # enough to replay a graph
                run_on_host_tensors(model, case.fed(x=normal(3, 8)))
            working = cuda.live_objects()
            model.release_arena()
            assert cuda.live_objects() < working
