"""Long and wide graphs. `scripts/benchmark scale` times far larger ones."""

from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, save

from harness import (
    INGOT,
    assert_close,
    compile_case,
    constant,
    execute,
    graph,
    ingot_json,
    load_npz,
    normal,
    reference,
)


@pytest.mark.parametrize("level", [0, 3])
def test_a_long_chain_needs_no_deep_stack(level):
    steps = [("MatMul", "swap"), ("Add", "b"), ("Transpose",), ("Neg",), ("Sub", "b"), ("Transpose",)] * 700
    nodes = [helper.make_node(kind, [f"t{i}", *more], [f"t{i + 1}"]) for i, (kind, *more) in enumerate(steps)]
    swap = np.roll(np.eye(8, dtype=np.float32), 1, axis=0)
    case = graph(nodes, t0=normal(8, 8), swap=constant(swap), b=constant(np.arange(8, dtype=np.float32) / 64))
    case.save()
    small_stack = ["prlimit", f"--stack={256 * 1024}", INGOT]
    execute(*small_stack, "compile", "model.onnx", "-o", "model", f"-O{level}")
    execute(*small_stack, "run", "model", "-i", "inputs.npz", "-o", "outputs.npz")
    assert_close(load_npz("outputs.npz"), reference(case))


def test_joining_many_parts_of_unknown_length_takes_few_kernels():
    """As a detector does with the boxes that it keeps of each class."""
    parts = range(24)
    nodes = [f"k{i} = Greater(s, t{i})  p{i} = Compress<axis=0>(x, k{i})" for i in parts]
    nodes.append(f"y = Concat<axis=0>({', '.join(f'p{i}' for i in parts)})")
    case = graph("  ".join(nodes), {f"t{i}": normal(1) for i in parts}, x=normal(37, 4), s=normal(37))
    pair = compile_case(case)
    assert_close(pair.run(case.inputs), reference(case))
    assert pair.inspect()["kernels"] < len(parts) / 2


def test_the_size_of_a_batch_does_not_slow_the_compile_of_attention():
    heads = 1 << 36  # looking at each would outlast the harness's patience
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [heads, 1, 4, 8]) for name in "qkvy"]
    node = helper.make_node("Attention", ["q", "k", "v"], ["y"])
    body = helper.make_graph([node], "attention", ports[:3], ports[3:])
    save(helper.make_model(body, opset_imports=[helper.make_opsetid("", 23)]), "model.onnx")
    assert ingot_json("compile model.onnx -o model")["kernel_calls"] == 1


def test_a_concatenation_of_many_free_sizes_grows_as_its_parts_do():
    def bytes_of_plan(count):
        parts = {f"p{i}": normal(2 + i, 2) for i in range(count)}
        case = graph(f"y = Concat<axis=0>({', '.join(parts)})", parts).freed(range(3, count + 2))
        pair = compile_case(case)
        assert_close(pair.run(parts), {"y": np.concatenate(list(parts.values()))}, 0)
        return Path(f"{pair.prefix}.json").stat().st_size

    assert bytes_of_plan(400) < 4.5 * bytes_of_plan(100)
