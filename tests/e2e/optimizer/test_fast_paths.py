"""Each template against -O0 on awkward sizes, and the code that it turns into."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from harness import assert_close, compile_case, constant, graph, normal, op, together, uniform, weights
from harness.assembly import innermost_loops, vectors_on_stack
from harness.emulated import needs_emulator, run_emulated
from harness.tool import ingot_json
from harness.tuning import settings_of

HOST = ""
FOUR_LANES = "--target 'llvm -mcpu=x86-64-v2'"
AVX2 = "--target 'llvm -mcpu=x86-64-v3'"
AVX512 = "--target 'llvm -mcpu=skylake-avx512'"
NEON = "--target 'llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76'"

# Winograd's transforms round more than a plain sum does.
TOLERANCE = 2e-5


def product(rows, depth, columns, right=weights):
    return op("MatMul", normal(*rows, depth), right(depth, columns))


def conv(image, filters, window, group=1, right=weights, **attributes):
    """Its result has its channels last, as within a network, so that it is not taken as a planar one."""
    w = right(filters, image[1] // group, *window)
    nodes = [
        helper.make_node("Conv", ["x0", "x1", "x2"], ["c"], "conv", group=group, **attributes),
        helper.make_node("Transpose", ["c"], ["y0"], perm=[0, *range(2, len(image)), 1]),
    ]
    return graph(nodes, x0=normal(*image), x1=w, x2=weights(filters))


def conv_of_channels_last(image, filters, window, **attributes):
    """The transpose is a view of the input, and the Relu is a prologue."""
    settings = ", ".join(f"{name} = {value}" for name, value in attributes.items())
    return graph(
        f"t = Transpose <perm = [0, 3, 1, 2]> (x)  r = Relu(t)  c = Conv <{settings}> (r, w)"
        "  y = Transpose <perm = [0, 2, 3, 1]> (c)",
        x=normal(*image),
        w=weights(filters, image[3], *window),
    )


def inverted_residual(image, expanded, side, stride):
    return graph(
        f"""e = Conv(x, w, b)  r = Relu(e)
            d = Conv <group = {expanded}, strides = {[stride] * 2}, pads = {[side // 2] * 4}> (r, v, c)
            s = Relu(d)  y = Transpose <perm = [0, 2, 3, 1]> (s)""",
        x=normal(*image),
        w=weights(expanded, image[1], 1, 1),
        b=weights(expanded),
        v=weights(expanded, 1, side, side),
        c=weights(expanded),
    )


def attention(heads, queries, keys, width, value_width, mask=None):
    return graph(
        f"""t = Transpose <perm = [0, 1, 3, 2]> (k)  p = MatMul(q, t)  s = Mul(p, scale)
            m = {"Identity(s)" if mask is None else "Add(s, mask)"}  w = Softmax(m)  y = MatMul(w, v)""",
        {} if mask is None else {"mask": mask},
        q=normal(*heads, queries, width),
        k=normal(*heads, keys, width),
        v=normal(*heads, keys, value_width),
        scale=width**-0.5,
    )


def causal_mask(size):
    return np.triu(np.full((size, size), -np.inf, np.float32), 1)


def projections(tokens, width, heads):
    """Q, K and V, of which V has no bias."""
    nodes = "q0 = MatMul(x, wq)  q1 = Add(q0, bq)  k0 = MatMul(x, wk)  k1 = Add(k0, bk)  v1 = MatMul(x, wv)"
    for name in "qkv":
        nodes += f" {name}2 = Reshape({name}1, split)  {name} = Transpose <perm = [0, 2, 1, 3]> ({name}2)"
    matrices = {f"w{name}": weights(width, width) for name in "qkv"}
    biases = {f"b{name}": weights(width) for name in "qk"}
    return graph(nodes, matrices | biases, x=normal(2, tokens, width), split=[0, 0, heads, width // heads])


def square(nodes, side):
    return graph(nodes, x=normal(side, side), w=weights(side, side))


PADDED = {"pads": [1, 1, 1, 1]}

# For each family: the template of each of its kernel calls, its cases, and the sizes to leave free.
FAMILIES = {
    "matmul-constant": (
        "matmul",
        [
            product([1], 37, 67),
            product([2], 2, 9),
            product([3], 301, 1),
            product([2, 7], 19, 25),
            product([67], 29, 50),
            product([263], 301, 131),
        ],
        [3, 7, 67, 263],
    ),
    "matmul-run-time": (
        "matmul",
        [
            product([1], 37, 67, normal),
            product([67], 29, 50, normal),
            op("MatMul", normal(2, 1, 7, 19), normal(3, 19, 25)),
            op("Gemm", normal(13, 37), normal(50, 37), transB=1),
        ],
        True,
    ),
    "matmul-staged-left": (
        "matmul",
        [
            op("Gemm", normal(37, 67), weights(37, 19), transA=1),
            graph("r = Relu(x)  y = MatMul(r, w)", x=normal(263, 37), w=weights(37, 300)),
        ],
        [67, 263],
    ),
    "pointwise": (
        "pointwise",
        [conv([2, 5, 7, 9], 19, [1, 1]), conv([1, 37, 23], 3, [1]), conv([1, 3, 2, 7, 9], 25, [1, 1, 1])],
        [2, 7, 9, 23],
    ),
    "conv": (
        "conv",
        [
            conv([2, 3, 23, 29], 19, [3, 3], strides=[2, 2], **PADDED),
            conv([1, 3, 23, 29], 5, [2, 5], dilations=[3, 2]),
            conv([1, 6, 23, 11], 15, [3, 1], group=3, pads=[0, 2, 3, 1]),
            conv([2, 5, 29], 9, [5], strides=[3], pads=[4, 1]),
            conv([1, 3, 7, 11, 7], 9, [2, 3, 2], pads=[1, 0, 1, 0, 1, 1]),
            conv([1, 5, 11, 7], 9, [3, 3], right=normal, **PADDED),
            conv_of_channels_last([1, 11, 23, 13], 17, [3, 2], strides=[2, 1], **PADDED),
        ],
        [2, 7, 11, 23, 29],
    ),
    "depthwise": (
        "depthwise",
        [
            conv([2, 19, 23, 29], 19, [3, 3], group=19, **PADDED),
            conv([1, 67, 11, 23], 67, [5, 5], group=67, strides=[2, 2], pads=[2, 1, 1, 2]),
            conv([1, 3, 29], 3, [4], group=3, dilations=[2], pads=[6, 0]),
            conv([1, 5, 7, 7, 11], 5, [3, 1, 3], group=5, right=normal),
        ],
        [2, 7, 11, 23, 29],
    ),
    "expanded_depthwise": (
        "expanded_depthwise",
        [
            inverted_residual([2, 5, 23, 29], 19, 3, 1),
            inverted_residual([1, 13, 28, 10], 67, 3, 2),
            inverted_residual([1, 3, 7, 29], 9, 5, 2),
        ],
        [2, 7, 10, 23, 28, 29],
    ),
    "winograd": (
        "winograd",
        [conv([2, 33, 23, 29], 35, [3, 3], **PADDED), conv([1, 67, 7, 8], 65, [3, 3], pads=[0, 1, 1, 0])],
        [2, 23, 29],
    ),
    "attention": (
        "attention",
        [
            attention([2, 3], 7, 11, 5, 9),
            attention([1, 2], 1, 131, 16, 16, mask=normal(131)),
            attention([1, 2], 131, 131, 9, 9, mask=causal_mask(131)),
            attention([8, 8], 8, 8, 8, 8, mask=normal(8, 1, 1, 8)),
        ],
        [7, 11, 131],
    ),
}


def templates_called(pair):
    kernels = json.loads(Path(f"{pair.prefix}.json").read_text())["kernels"]
    calls = [kernels[step["kernel"]].rsplit("_", 1)[0] for step in pair.usual_steps() if step["op"] == "call"]
    return [name for name in calls if name not in {"visibility", "merge"}]  # which work for an attention


def plain_outputs(case):
    return compile_case(case, "-O0", "plain").run(case.inputs)


def check_path(case, templates, expected, flags=HOST):
    pair = compile_case(case, flags)
    assert templates_called(pair) == templates
    assert_close(pair.run(case.inputs, "--threads 2"), expected, TOLERANCE, flags)
    return pair


@pytest.mark.parametrize("family", FAMILIES)
def test_template(family):
    template, cases, free = FAMILIES[family]
    whole = together(*cases)
    expected = plain_outputs(whole)
    for case, flags in [(whole, HOST), (whole.freed(free), HOST), (whole, FOUR_LANES)]:
        check_path(case, [template] * len(cases), expected, flags)


@needs_emulator
@pytest.mark.parametrize("family", FAMILIES)
def test_template_with_neon(family):
    template, cases, _ = FAMILIES[family]
    whole = together(*cases)
    pair = compile_case(whole, NEON)
    assert templates_called(pair) == [template] * len(cases)
    assert_close(run_emulated(pair, whole.inputs, "cortex-a76"), plain_outputs(whole), TOLERANCE)


def winograd_sides(flags):
    """The longest side of the tiles of each convolution in model.onnx."""
    knobs = [settings_of(one) for one in ingot_json(f"compile model.onnx -o model {flags}")["tunables"]]
    return [one["winograd_side"] for one in knobs if one.get("winograd_side")]


def test_the_winograd_cases_take_different_tiles():
    together(*FAMILIES["winograd"][1]).save()
    assert len(set(winograd_sides(AVX2))) == 2


def test_a_convolution_reads_the_channels_last_result_of_another():
    case = graph(
        """a = Conv <pads = [1, 1, 1, 1]> (x, u)  b = Conv <pads = [2, 0, 1, 1], strides = [2, 1]> (a, v)
           y = Conv <group = 3> (b, w)""",
        x=normal(2, 3, 11, 13),
        u=weights(7, 3, 3, 3),
        v=weights(9, 7, 4, 2),
        w=weights(21, 3, 2, 2),
    )
    expected = plain_outputs(case)
    check_path(case, ["conv"] * 3, expected)
    # A result that may be large is made row-major by a kernel of its own, in tiles.
    check_path(case.freed([2, 11, 13]), ["conv"] * 3 + ["map"], expected)


@pytest.mark.parametrize("free", [[], [7]])
def test_q_k_and_v_come_from_one_product(free):
    case = projections(tokens=7, width=15, heads=3)
    check_path(case.freed(free), ["matmul"], plain_outputs(case))


@pytest.mark.parametrize("free", [[], [23, 29]])
def test_parts_are_written_straight_into_a_concatenation(free):
    case = graph(
        """a = Conv(x, u)  b = Conv <pads = [1, 1, 1, 1]> (x, v)  c = Relu(b)  j = Concat <axis = 1> (a, c)
           y = Conv(j, w)""",
        x=normal(1, 3, 23, 29),
        u=weights(5, 3, 1, 1),
        v=weights(9, 3, 3, 3),
        w=weights(4, 14, 1, 1),
    )
    check_path(case.freed(free), ["pointwise", "conv", "pointwise"], plain_outputs(case))


@pytest.mark.parametrize("free", [[], [9, 11]])
def test_padding_costs_no_pass_of_its_own(free):
    case = graph(
        "p = Pad(x, pads, fill)  y = MaxPool <kernel_shape = [3, 3], strides = [2, 2]> (p)",
        x=normal(1, 5, 9, 11),
        pads=[0, 0, 1, 2, 0, 0, 3, 0],
        fill=constant(np.float32(0.5)),
    )
    check_path(case.freed(free), ["filter"], plain_outputs(case))


def test_hundreds_of_brief_kernels_are_right_though_compiled_in_haste():
    layers = 260
    text = " ".join(f"m{i} = MatMul(x{i}, w)  x{i + 1} = Add(m{i}, c{i})" for i in range(layers))
    rotation = np.linalg.qr(normal(19, 19))[0].astype(np.float32)
    shifts = {f"c{i}": constant(np.float32((i + 1) / 1000)) for i in range(layers)}
    case = graph(text, x0=normal(7, 19), w=constant(rotation), **shifts)
    check_path(case, ["matmul"] * layers, plain_outputs(case))
    assert len(json.loads(Path("model.json").read_text())["kernels"]) == layers


@pytest.mark.parametrize("side", [3, 16])
def test_equal_sizes_do_not_confuse_axes(side):
    case = together(
        square("y = MatMul(x, x)", side),
        square("t = Transpose(x)  y = MatMul(t, x)", side),
        square("p = MatMul(x, w)  t = Transpose(p)  y = Sub(p, t)", side),
        graph("e = Exp(x)  m = ReduceMax <keepdims = 0> (e, a)  y = Sub(e, m)", x=normal(side, side), a=[1]),
        square("a = Softmax <axis = 0> (x)  y = Softmax <axis = 1> (a)", side),
        square("p = MatMul(x, w)  s = Softmax <axis = 0> (p)  y = MatMul(s, x)", side),
        square("p = MatMul(x, w)  s = Softmax(p)  y = MatMul(x, s)", side),
        square("p = MatMul(x, w)  s = Softmax(p)  y = MatMul(s, s)", side),
        square("p = MatMul(x, w)  t = Transpose(p)  s = Softmax(t)  y = MatMul(s, x)", side),
        graph(
            "c = Conv <pads = [1, 1, 1, 1]> (x, w)  y = Mul(c, along_rows)",
            x=normal(2, side, side, side),
            w=weights(side, side, 3, 3),
            along_rows=constant(uniform(side)),
        ),
    )
    expected = plain_outputs(case)
    for variant in [case, case.freed([side])]:
        assert_close(compile_case(variant).run(case.inputs), expected, TOLERANCE)


@pytest.mark.parametrize("shape", [(7, 5, 9), (255, 255, 255)])
def test_a_value_with_readers_of_two_shapes_stays_in_registers(shape):
    x = (np.arange(np.prod(shape), dtype=np.int32) % 1021).astype(np.float16).reshape(shape)
    case = graph(
        """one = Cast <to = 10> (unit)  a = Add(x, one)  edge = Gather <axis = 2> (a, first)
           b = Add(a, one)  c = Add(b, one)""",
        x=x,
        unit=1.0,
        first=0,
    )
    pair = compile_case(case)
    assert templates_called(pair) == ["map"]
    plan = json.loads(Path("model.json").read_text())
    assert (plan["arena_bytes"], plan["blocks"]) == (0, 0)
    outputs = pair.run(case.inputs)
    assert np.array_equal(outputs["edge"], x[:, :, 0] + 1)
    assert np.array_equal(outputs["c"].view(np.uint16), (x + 3).view(np.uint16))


@pytest.mark.parametrize("target", [AVX2, AVX512, NEON], ids=["avx2", "avx512", "neon"])
@pytest.mark.parametrize(
    "case",
    [
        product([128], 256, 384),
        conv([1, 64, 28, 28], 96, [3, 3], strides=[3, 3], **PADDED),
        conv([1, 64, 28, 28], 96, [3, 3], strides=[2, 2], **PADDED),
        conv([1, 128, 28, 28], 128, [3, 3], **PADDED),
        conv([1, 96, 28, 28], 96, [5, 5], group=96, pads=[2] * 4),
        inverted_residual([1, 32, 28, 28], 192, 3, 1),
        attention([1, 4], 128, 128, 64, 64),
    ],
    ids=["matmul", "conv", "strided", "winograd", "depthwise", "expanded_depthwise", "attention"],
)
def test_sums_stay_in_registers(case, target):
    compile_case(case, f"{target} --dump-code asm")
    multiply_add = re.compile(r"vfmadd\w+ps|fmla")
    assembly = Path("model.asm").read_text()
    loops = [
        loop
        for loop in innermost_loops(assembly)
        if sum(bool(multiply_add.search(line)) for line in loop) >= max(8, len(loop) / 3)
    ]
    assert loops
    assert vectors_on_stack(loops, assembly) == []
