"""A program with its own context, device memory, kernel and streams runs a model in place."""

import ctypes
import threading

import numpy as np
import onnx
import pytest

from cuda_rig import CUDA, Driver, Model, Request, Tensor, in_child, start
from cuda_rig.cases import layers, lookup, sorting
from harness import BUILD, ROOT, Case, assert_close, execute, ingot_json, normal, op, weights

DIGITS = ROOT / "samples" / "digits" / "model.onnx"

HALVE = """
define ptx_kernel void @halve(ptr addrspace(1) %from, ptr addrspace(1) %to) {
  %i = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %source = getelementptr float, ptr addrspace(1) %from, i32 %i
  %x = load float, ptr addrspace(1) %source
  %half = fmul float %x, 0.5
  %destination = getelementptr float, ptr addrspace(1) %to, i32 %i
  store float %half, ptr addrspace(1) %destination
  ret void
}
"""


@pytest.mark.usefixtures("llc")
@pytest.mark.parametrize("handle", ["non-blocking", "blocking", "legacy", "per-thread"])
@in_child
def test_the_model_follows_the_callers_kernel_on_its_stream(gpu, handle):
    """These are the calls of samples/zero_copy.cu."""
    case = Case(onnx.load(DIGITS), {"image": normal(1, 1, 8, 8)})
    program = start(gpu, case)
    cuda, request = program.cuda, Request(program.cuda, case)
    streams = {"non-blocking": cuda.stream(), "blocking": cuda.stream(0), "per-thread": ctypes.c_void_p(2)}
    stream = streams.get(handle)
    halve, frame = cuda.kernel(gpu.assemble("halve", HALVE), "halve"), cuda.upload(2 * case.inputs["image"])
    for _ in range(3):
        cuda.write(request.x, np.zeros(64, np.float32), stream)
        cuda.launch(halve, 64, frame, request.x, stream=stream)
        request.submit(program.model, stream)
        request.check(stream)
    program.model.wait()


def test_the_sample(hardware):
    if not (BUILD / "zero_copy").exists():
        pytest.skip("needs nvcc, from the CUDA toolkit")
    hardware.compile(Case(onnx.load(DIGITS), {}))
    assert "This is a 2," in execute(BUILD / "zero_copy", "model.json").stdout


@pytest.mark.parametrize("build", [layers, lookup])
@in_child
def test_a_fixed_plan_neither_copies_nor_waits_and_replays_as_a_graph(emulated, build):
    program = start(emulated, build())
    cuda, request, stream = program.cuda, Request(program.cuda, program.case), program.cuda.stream()
    calls = ingot_json("inspect model.json")["kernel_calls"]
    counters = ["copies", "waits", "cuMemAlloc_v2", "cuLaunchKernel", "cuLaunchKernelEx", "cuGraphLaunch"]
    for launches, replays in [
        (calls, 0),
        (calls, 1),
        (0, 1),
        (0, 1),
    ]:  # the second run's launches are captured
        with cuda.counting(*counters) as counts:
            request.submit(program.model, stream)
        assert counts == dict(
            zip(counters, [0, 0, 0, min(launches, 1), max(launches - 1, 0), replays], strict=True)
        )
        request.check(stream)


@in_child
def test_an_older_driver_starts_no_kernel_early(emulated, monkeypatch):
    monkeypatch.setenv("CUDA_DOUBLE_VERSION", "12020")
    program = start(emulated, layers())
    request = program.request()
    with program.cuda.counting("cuLaunchKernelEx") as counts:
        request.submit(program.model)
    request.check()
    assert counts == {"cuLaunchKernelEx": 0}


@in_child
def test_the_copies_of_a_recurrent_step_are_one_kernel(emulated):
    steps = 5
    case = op("LSTM", normal(steps, 2, 4), weights(1, 12, 4), weights(1, 12, 3), hidden_size=3)
    program = start(emulated, case)
    request = Request(program.cuda, case)
    with program.cuda.counting("copies", "cuLaunchKernel", "cuLaunchKernelEx") as counts:
        request.submit(program.model)
    request.check()
    assert counts["copies"] == 0
    assert counts["cuLaunchKernel"] + counts["cuLaunchKernelEx"] <= 3 * steps + 3


@in_child
def test_a_ring_of_buffers_replays_too(emulated):
    program = start(emulated, layers())
    ring, stream = [program.request() for _ in range(4)], program.cuda.stream()
    for _ in range(3):
        with program.cuda.counting("cuLaunchKernel", "cuGraphLaunch") as counts:
            for request in ring:
                request.submit(program.model, stream)
        for request in ring:
            request.check(stream)
    assert counts == {"cuLaunchKernel": 0, "cuGraphLaunch": len(ring)}


@in_child
def test_more_buffers_than_graphs_are_kept_for(gpu):
    program = start(gpu, layers())
    requests, stream = [program.request() for _ in range(50)], program.cuda.stream()
    for request in requests:
        for _ in range(3):
            request.submit(program.model, stream)
    for request in requests:
        request.check(stream)


@in_child
def test_shapes_grow_and_shrink_while_runs_are_in_flight(gpu):
    program = start(gpu, layers().freed([3]))
    requests, stream = [program.request(rows) for rows in [2, 20, 1, 150]], program.cuda.stream()
    for _ in range(2):
        for request in requests:
            request.submit(program.model, stream)
            request.submit(program.model, stream)
        for request in requests:
            request.check(stream)


@in_child
def test_runs_on_different_streams_take_turns_with_the_arena(gpu):
    program = start(gpu, layers())
    runs = [(program.request(), program.cuda.stream()) for _ in range(3)]
    for request, stream in runs:
        request.submit(program.model, stream)
    for request, stream in reversed(runs):
        request.check(stream)


@in_child
def test_the_wait_and_the_release_outlast_the_callers_stream(gpu):
    program = start(gpu, layers())
    for finish in [program.model.wait, program.model.release]:
        request, stream = program.request(), program.cuda.stream()
        request.submit(program.model, stream)
        program.cuda.call("cuStreamDestroy_v2", stream)
        finish()
        request.check()


@in_child
def test_tensors_that_are_aligned_only_to_their_elements(gpu):
    program = start(gpu, layers())
    request = program.request(offset=4)
    for _ in range(3):
        request.submit(program.model)
        request.check()


@in_child
def test_host_device_and_owned_tensors_mix(gpu):
    program = start(gpu, layers())
    cuda, model, request = program.cuda, program.model, Request(program.cuda, program.case)
    model.run(program.case.inputs.values(), [request.y])
    request.check()

    on_host = np.empty_like(request.expected)
    model.run([request.x], [on_host])
    assert_close({"y": on_host}, {"y": request.expected})

    (owned,) = model.run([request.x], [Tensor(device=(CUDA, 0))])
    assert_close({"y": cuda.read(owned.on_device(np.float32))}, {"y": request.expected})


@in_child
def test_calls_on_the_cpu_and_profiles_keep_the_streams_order(gpu):
    program = start(gpu, sorting())
    stream = program.cuda.stream()
    for profile in [False, True]:
        requests = [Request(program.cuda, program.case.fed(x=normal(4, 50))) for _ in range(2)]
        for request in requests:
            request.submit(program.model, stream, profile=profile)
        for request in requests:
            request.check(stream)


@in_child
def test_the_caller_captures_a_run_in_its_own_graph(gpu):
    program = start(gpu, layers())
    cuda, request, stream = program.cuda, program.request(), program.cuda.stream()
    for _ in range(2):
        request.submit(program.model, stream)
    request.check(stream)
    with cuda.captured(stream) as graph:
        request.submit(program.model, stream)
    for _ in range(2):
        cuda.call("cuGraphLaunch", graph, stream)
        request.check(stream)


@pytest.mark.parametrize("is_current", [True, False], ids=["current", "named"])
@in_child
def test_the_callers_own_context(gpu, is_current):
    case = layers()
    pair, cuda = gpu.compile(case), Driver(gpu)
    context = cuda.get("cuCtxCreate_v2", 0, 0)
    request, stream = Request(cuda, case), cuda.stream()
    if not is_current:
        cuda.get("cuCtxPopCurrent_v2")
    with Model(pair, device_context=None if is_current else context) as model:
        thread = threading.Thread(target=request.submit, args=(model, stream))  # which has no context
        thread.start()
        thread.join()
    assert cuda.current_context() == (context.value if is_current else None)
    cuda.call("cuCtxPushCurrent_v2", context)
    request.check(stream)


@in_child
def test_the_second_gpu(emulated, monkeypatch):
    monkeypatch.setenv("CUDA_DOUBLE_DEVICES", "70 90")
    case = layers()
    pair, cuda = emulated.compile(case), Driver(emulated).in_primary_context(1)
    request = Request(cuda, case)
    first = cuda.in_primary_context(0).current_context()
    with Model(pair, (CUDA, 1)) as model:
        model.run([Tensor.of(request.x, (CUDA, 1))], [Tensor.of(request.y, (CUDA, 1))])
    assert cuda.current_context() == first
    cuda.in_primary_context(1)
    request.check()
