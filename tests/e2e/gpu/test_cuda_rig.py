"""The emulation and the driver's double themselves: they must compute as a GPU does, and notice faults."""

import ctypes
from string import Template

import numpy as np
import pytest

from cuda_rig import Driver, exit_status, in_child
from cuda_rig.machines import TOOLS
from harness import execute, normal

pytestmark = pytest.mark.usefixtures("llc")

FAULT_STATUS = 99

# %mine points to 64 bytes of the thread's own.
KERNEL = Template("""
@tile = internal addrspace(3) global [64 x i32] undef, align 16
define ptx_kernel void @kernel(ptr addrspace(1) %data) {
entry:
  %thread = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
  %mine = getelementptr [16 x i32], ptr addrspace(1) %data, i32 %thread
  $body
  ret void
}
""")


def run(machine, body, data):
    ptx = machine.assemble("kernel", KERNEL.substitute(body=body))
    cuda = Driver(machine).in_primary_context()
    memory = cuda.upload(data)
    cuda.launch(cuda.kernel(ptx, "kernel"), len(data), memory)
    return cuda.read(memory)


def instruction(name, result, *operands):
    """Takes the operands from the thread's first words, and leaves the result there."""
    lines = []
    for i, kind in enumerate(operands):
        lines += [f"%at{i} = getelementptr i32, ptr addrspace(1) %mine, i32 {i}"]
        lines += [f"%x{i} = load {kind}, ptr addrspace(1) %at{i}"]
    arguments = ", ".join(f"{kind} %x{i}" for i, kind in enumerate(operands))
    lines += [
        f"%y = call {result} @llvm.nvvm.{name}({arguments})",
        f"store {result} %y, ptr addrspace(1) %mine",
    ]
    return "\n".join(lines)


def words(*columns):
    packed = np.hstack([np.ascontiguousarray(column).view(np.uint32).reshape(32, -1) for column in columns])
    return np.pad(packed, [(0, 0), (0, 16 - packed.shape[1])])


def fragments(matrix):
    """As the manual's figures draw them: a register is a tile of 8 rows by 4 words, a word to a lane,
    and the tiles go down before they go across."""
    matrix = np.ascontiguousarray(matrix).view(np.uint32)
    return matrix.reshape(len(matrix) // 8, 8, -1, 4).transpose(1, 3, 2, 0).reshape(32, -1)


def accumulators(matrix):
    return matrix.reshape(2, 8, 4, 2).transpose(1, 2, 0, 3).reshape(32, 4)


@pytest.mark.parametrize(
    ("name", "register", "dtype", "depth"),
    [
        ("m16n8k16.row.col.f32.f32", "<2 x half>", np.float16, 16),
        ("m16n8k8.row.col.tf32", "i32", np.float32, 8),
    ],
    ids=["f16", "tf32"],
)
@in_child
def test_mma_is_a_matrix_product(gpu, name, register, dtype, depth):
    a, b = (normal(rows, depth, dtype=np.float16).astype(dtype) for rows in (16, 8))
    c = normal(16, 8)
    body = instruction(f"mma.{name}", "{float, float, float, float}", *[register] * 6, *["float"] * 4)
    d = run(gpu, body, words(fragments(a), fragments(b), accumulators(c)))[:, :4].view(np.float32)
    np.testing.assert_allclose(d, accumulators(a.astype(np.float64) @ b.T + c), atol=1e-5)


@in_child
def test_tf32_rounds_ties_away_from_zero(gpu):
    unit = 2.0**-10
    x = np.resize(np.float32([1 + unit / 4, 1 + unit / 2, -1 - unit / 2, 2 - unit / 4, np.inf]), 32)
    y = run(gpu, instruction("f2tf32.rna", "i32", "float"), words(x))[:5, 0].view(np.float32)
    assert y.tolist() == [1, 1 + unit, -1 - unit, 2, np.inf]


@in_child
def test_a_butterfly_swaps_lanes(gpu):
    lanes = np.arange(32, dtype=np.uint32)
    everyone, distance, clamp = (np.full(32, value, np.uint32) for value in (2**32 - 1, 5, 31))
    body = instruction("shfl.sync.bfly.i32", "i32", *["i32"] * 4)
    assert (run(gpu, body, words(everyone, lanes, distance, clamp))[:, 0] == lanes ^ 5).all()


BARRIER = "call void @llvm.nvvm.barrier0()"
WRITE_OWN = """
  %own = getelementptr i32, ptr addrspace(3) @tile, i32 %thread
  store i32 %thread, ptr addrspace(3) %own
"""


def read_neighbour(distance):
    return f"""
      %sum = add i32 %thread, {distance}
      %other = and i32 %sum, 63
      %others = getelementptr i32, ptr addrspace(3) @tile, i32 %other
      %value = load i32, ptr addrspace(3) %others
      store i32 %value, ptr addrspace(1) %mine
    """


@in_child
def test_a_barrier_publishes_shared_memory(gpu):
    result = run(gpu, WRITE_OWN + BARRIER + read_neighbour(1), np.zeros((64, 16), np.int32))
    assert result[:, 0].tolist() == [*range(1, 64), 0]


@in_child
def test_shared_memory_starts_poisoned(emulated):
    assert np.isnan(run(emulated, read_neighbour(1), np.zeros((64, 16), np.float32))[:, 0]).all()


def below(limit, body):
    return f"""
      %is_below = icmp ult i32 %thread, {limit}
      br i1 %is_below, label %then, label %end
    then:
      {body}
      br label %end
    end:
    """


def store_at(offset, space, base):
    return f"""
      %at = getelementptr i8, ptr addrspace({space}) {base}, i32 {offset}
      store i32 0, ptr addrspace({space}) %at
    """


START_COPY = """
  %own = getelementptr i32, ptr addrspace(3) @tile, i32 %thread
  call void @llvm.nvvm.cp.async.ca.shared.global.4.s(ptr addrspace(3) %own, ptr addrspace(1) %mine, i32 {})
  call void @llvm.nvvm.cp.async.commit.group()
"""
AWAIT = "call void @llvm.nvvm.cp.async.wait.group(i32 {})\n"
NUMBERS = np.arange(1, 64 * 16 + 1, dtype=np.float32).reshape(64, 16)


@pytest.mark.parametrize("read_bytes", [4, 0])
@in_child
def test_a_background_copy_has_landed_after_the_wait(gpu, read_bytes):
    body = START_COPY.format(read_bytes) + AWAIT.format(0) + BARRIER + read_neighbour(1)
    assert (run(gpu, body, NUMBERS)[:, 0] == np.roll(NUMBERS[:, 0], -1) * (read_bytes != 0)).all()


@in_child
def test_a_background_copy_lands_no_sooner_than_it_must(emulated):
    body = START_COPY.format(4) + AWAIT.format(1) + BARRIER + read_neighbour(1)
    assert np.isnan(run(emulated, body, NUMBERS)[:, 0]).all()


KERNEL_FAULTS = {
    "has written this shared memory": WRITE_OWN + read_neighbour(1),
    "has read this shared memory": read_neighbour(-1) + WRITE_OWN,
    "written this shared memory since": START_COPY.format(4) + BARRIER + AWAIT.format(0) + read_neighbour(1),
    "threads of a block": below(32, BARRIER),
    "threads of a warp": below(7, "call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 0, i32 1, i32 31)"),
    "misaligned": store_at(2, 1, "%mine"),
    "out of bounds in global memory": store_at(64, 1, "%mine"),
    "out of bounds in shared memory": store_at(256, 3, "@tile"),
}


@pytest.mark.parametrize("message", KERNEL_FAULTS)
def test_a_faulty_kernel_is_reported(emulated, capfd, message):
    assert exit_status(run, emulated, KERNEL_FAULTS[message], np.zeros((64, 16), np.int32)) == FAULT_STATUS
    assert message in capfd.readouterr().err


def test_an_unknown_instruction_is_refused():
    module = KERNEL.substitute(body="call i32 @llvm.nvvm.read.ptx.sreg.tid.y()")
    assert "tid.y" in execute(TOOLS / "retarget", input=module, status=1).stderr


def fill(cuda, memory, stream):
    cuda.call("cuMemsetD8Async", ctypes.c_uint64(memory.address), 0, ctypes.c_size_t(4), stream)


def free_too_early(cuda, memory, stream):
    fill(cuda, memory, stream)
    cuda.call("cuMemFree_v2", ctypes.c_uint64(memory.address))
    cuda.call("cuStreamSynchronize", stream)


def share_without_order(cuda, memory, stream):
    fill(cuda, memory, stream)
    fill(cuda, memory, None)
    cuda.call("cuCtxSynchronize")


def allocate_in_a_capture(cuda, memory, stream):
    with cuda.captured(stream):
        cuda.empty(normal(1))


def work_without_a_context(cuda, memory, stream):
    cuda.get("cuCtxPopCurrent_v2")
    fill(cuda, memory, None)


MISUSES = {
    "freed before": free_too_early,
    "nothing orders it": share_without_order,
    "forbidden during a capture": allocate_in_a_capture,
    "no context is current": work_without_a_context,
    "no allocation holds": lambda cuda, memory, stream: cuda.write(memory, normal(5)),
    "leaked": lambda cuda, memory, stream: cuda.call("cuDevicePrimaryCtxRelease_v2", 0),
}


@pytest.mark.parametrize("message", MISUSES)
def test_a_faulty_caller_is_reported(emulated, capfd, message):
    def misuse():
        cuda = Driver(emulated).in_primary_context()
        MISUSES[message](cuda, cuda.empty(normal(4)), cuda.stream())

    assert exit_status(misuse) == FAULT_STATUS
    assert message in capfd.readouterr().err
