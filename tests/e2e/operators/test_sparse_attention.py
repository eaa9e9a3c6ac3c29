"""com.microsoft.SparseAttention, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest

from harness import assert_close, check, compile_case, constant, normal, op, refused

# Two layouts of three rows of blocks. The second is dense.
ROWS = np.int32([[0, 1, 2, 4], [0, 1, 3, 6]])
COLUMNS = np.int32([[0, 1, 0, 2, -1, -1], [0, 0, 1, 0, 1, 2]])

pytestmark = pytest.mark.usefixtures("hurried_pocl")


def sparse(tokens, lengths, layout=(ROWS, COLUMNS), **attributes):
    """There are 4 heads of 16, which share 2. The cache has zeros where it holds no token."""
    new = [normal(len(lengths), tokens, width) for width in [64, 32, 32]]
    is_filled = np.arange(48)[:, None] < np.reshape(lengths, (-1, 1, 1, 1)) - tokens
    past = [normal(len(lengths), 2, 48, 16) * is_filled for _ in range(2)]
    operands = *new, *past, *layout, np.array(max(lengths), np.int32), np.int32(lengths)
    sizes = {"num_heads": 4, "kv_num_heads": 2, "sparse_block_size": 16}
    tables = normal(48, 8), normal(48, 8)
    return op("SparseAttention", *operands, *tables, outputs=3, domain="com.microsoft", **sizes, **attributes)


def run_in_place(session, inputs):
    """ONNX Runtime insists that each cache and its output are the same memory."""
    values = {name: onnxruntime.OrtValue.ortvalue_from_numpy(x.copy()) for name, x in inputs.items()}
    binding = session.io_binding()
    for name, value in values.items():
        binding.bind_ortvalue_input(name, value)
    binding.bind_output("y0")
    binding.bind_ortvalue_output("y1", values["x3"])
    binding.bind_ortvalue_output("y2", values["x4"])
    session.run_with_iobinding(binding)
    return binding.copy_outputs_to_cpu()


def reference(case):
    """One sample at a time: ONNX Runtime changes its answer for a sample if a longer one is beside it."""
    session = onnxruntime.InferenceSession(case.freed().model.SerializeToString())
    samples = []
    for sample, length in enumerate(case.inputs["x8"]):
        own = {name: case.inputs[name][sample : sample + 1] for name in ["x0", "x1", "x2", "x3", "x4", "x8"]}
        samples.append(run_in_place(session, case.inputs | own | {"x7": np.array(length)}))
    return {f"y{number}": np.concatenate(parts) for number, parts in enumerate(zip(*samples, strict=True))}


def test_a_prompt():
    case = sparse(37, [37, 37], (constant(ROWS), constant(COLUMNS)), do_rotary=1)
    check(case, expected=reference(case), free=[37])


@pytest.mark.parametrize(
    ("case", "flags"),
    [
        (sparse(1, [40, 20], do_rotary=1, rotary_interleaved=1), "--target opencl"),
        (sparse(7, [35], scale=0.4), "--target llvm --checked --cache x3=y1 --cache x4=y2"),
    ],
)
def test_a_later_step(case, flags):
    assert_close(compile_case(case, flags).run(case.inputs), reference(case))


def test_a_layout_out_of_range_is_reported():
    case = sparse(1, [40])
    compile_case(case)
    for feed, message in [
        ({"x5": ROWS - 1}, "a row of the block"),
        ({"x6": COLUMNS + 1}, "a column of the block"),
    ]:
        case.fed(**feed).save()
        refused("run model.json -i inputs.npz", message)
