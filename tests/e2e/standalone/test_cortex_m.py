"""Models on emulated Cortex-M4 and M7 boards.

For a long run, in which INGOT_CORE may name another of the CORES:
    INGOT_EVERY=1 INGOT_SEEDS=0:100 pytest tests/e2e/standalone/test_cortex_m.py
"""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

from harness import (
    ROOT,
    assert_close,
    constant,
    execute,
    graph,
    ingot,
    ingot_json,
    integers,
    normal,
    op,
    reference,
    refused,
    together,
    uniform,
    weights,
)
from harness.checks import TOLERANCE
from harness.cortex_m import (
    FREE_ARENA_BYTES,
    HARD,
    M4,
    M4_SOFT,
    M4_SOFTFP,
    M7,
    M7_SINGLE,
    SAMPLE,
    Image,
    boot,
    link,
)
from harness.forests import Nursery, regressor
from harness.keywords import MULTIPLY_ADDS, keyword_spotter, spectrogram
from node_suite.data import NAMES, NodeTest
from node_suite.exceptions import DISPUTED, RANDOM, REFUSED, entry_for
from random_graphs import random_graph

DIGITS = ROOT / "samples" / "digits" / "model.onnx"
CORES = {"m4": M4, "m7": M7, "m7-single": M7_SINGLE, "soft": M4_SOFT, "softfp": M4_SOFTFP}
EVERY = int(os.environ.get("INGOT_EVERY", "100"))
SEEDS = range(*map(int, os.environ.get("INGOT_SEEDS", "1:3").split(":")))


def check_on(core, *models, flags="", tolerance=TOLERANCE):
    """Each model is a list of its cases."""
    image = Image(core)
    wanted = []
    for cases in models:
        header, report = image.compile(cases[0].model, flags)
        for case in cases:
            wanted.append((reference(case), report["footprint"]))
            image.add_run(header, case.inputs, wanted[-1][0])
    for run, (outputs, footprint) in zip(image.run(), wanted, strict=True):
        assert run.status == 0
        assert_close(run.outputs, outputs, tolerance)
        assert run.stack_bytes <= footprint["stack_bytes"]


def test_the_sample_runs_without_privileges():
    """The manual's test runs it as it is."""
    ingot(f"compile {DIGITS} -o digits --emit static --target", M4.target)
    Path("user.c").write_text(
        'int __real_main(void); int __wrap_main(void) { __asm__ volatile("msr control, %0; isb" :: "r"(1));'
        "return __real_main(); }"
    )
    link(M4, SAMPLE / "main.c", "user.c", "-Wl,--wrap=main", "digits.a")
    assert boot(M4.board) == "7\n"


def sections_of(path):
    lines = re.findall(r"^(\.\S+) +(\d+)", execute("arm-none-eabi-size", "-A", path).stdout, re.MULTILINE)
    return {name: int(size) for name, size in lines}


def test_keyword_spotting_in_64_kb_of_ram_and_the_footprint_that_is_printed():
    spotter = keyword_spotter()
    cases = [spotter.fed(x=spectrogram(seed)) for seed in range(4)]
    answers = [reference(case) for case in cases]
    image = Image(M4)
    header, report = image.compile(spotter.model)
    footprint = report["footprint"]
    for case, answer in zip(cases, answers, strict=True):
        image.add_run(header, case.inputs, answer)
    runs = image.run(ram_bytes=64 << 10, stack_bytes=footprint["stack_bytes"] + 128)

    (step,) = (tensor.raw_data for tensor in spotter.model.graph.initializer if tensor.name == "a10_s")
    for run, answer in zip(runs, answers, strict=True):
        assert run.status == 0
        # A rounding that falls the other way in one layer may move a logit by one step.
        assert np.abs(run.outputs["logits"] - answer["logits"]).max() < 1.5 * np.frombuffer(step, np.float32)
        assert run.outputs["scores"].argmax() == answer["scores"].argmax()
        assert run.instructions < 2.6 * MULTIPLY_ADDS
        assert footprint["stack_bytes"] - 128 < run.stack_bytes <= footprint["stack_bytes"]
    assert len({run.outputs["logits"].tobytes() for run in runs}) == len(runs)

    sections = sections_of("main.elf")
    assert sections.get(".data", 0) == 0
    assert 0 <= sections[".bss"] + footprint["stack_bytes"] - footprint["ram_bytes"] <= 256  # the outputs
    inputs_bytes = sum(case.inputs["x"].nbytes for case in cases)
    flash_bytes = sections[".text"] + sections[".ARM.exidx"] - inputs_bytes
    assert 0 <= flash_bytes - footprint["flash_bytes"] < 1536  # the start-up code and main
    assert report["weight_bytes"] < 30_000  # of which the filters' bytes are 22,016


def codes(*shape, dtype=np.int8):
    return integers(*shape, low=np.iinfo(dtype).min, high=np.iinfo(dtype).max + 1, dtype=dtype)


# The shapes of an input and of its filters, and the attributes.
CONVOLUTIONS = [
    ((1, 3, 7, 6), (5, 3, 3, 2), {"pads": [1, 0, 2, 1], "strides": [2, 1]}),
    ((1, 6, 11), (4, 3, 3), {"group": 2, "dilations": [2], "pads": [3, 1]}),
    ((1, 8, 7, 3), (33, 8, 1, 1), {}),
    ((2, 3, 7, 9), (3, 1, 3, 5), {"group": 3, "pads": [1, 2, 1, 2], "strides": [1, 2]}),
    ((1, 2, 7, 6), (2, 1, 2, 2), {"group": 2, "pads": [0, 1, 0, 0], "strides": [3, 1], "dilations": [1, 2]}),
    ((1, 2, 7, 4), (4, 1, 2, 1), {"group": 2}),
]


def products():
    """Tiles and words that are not whole, either sign of bytes, and sums that are taken in blocks."""
    cases = [op("MatMul", normal(7, 5), weights(5, 11)), op("MatMul", normal(1, 1100), weights(1100, 3))]
    cases.append(op("MatMul", normal(2, 7, 5), normal(2, 5, 3)))
    for rows, depth, dtype in [(7, 13, np.uint8), (1, 40, np.int8), (7, 8, np.uint8)]:
        left, right = codes(rows, depth, dtype=dtype), codes(depth, 6, dtype=dtype)
        cases.append(op("MatMulInteger", left, constant(right), constant(dtype(3)), constant(dtype(5))))
    for position, (image, filters, attributes) in enumerate(CONVOLUTIONS):
        dtype = (np.int8, np.uint8)[position % 2]
        cases.append(op("Conv", normal(*image), weights(*filters), weights(filters[0]), **attributes))
        operands = codes(*image, dtype=dtype), constant(codes(*filters, dtype=dtype)), constant(dtype(9))
        cases.append(op("ConvInteger", *operands, **attributes))
    return together(*cases)


def with_size(case, old, new):
    def resized(array):
        return np.resize(array, [new if size == old else size for size in array.shape])

    return case.fed(**{name: resized(array) for name, array in case.inputs.items()})


@pytest.mark.parametrize(
    ("core", "flags"), [("m4", ""), ("m7", "--optimize size"), ("soft", ""), ("m4", "-O0")]
)
def test_products_and_convolutions(core, flags):
    check_on(CORES[core], [products()], flags=flags)


def test_products_of_free_sizes_with_their_accesses_checked():
    case = products().freed([7])
    check_on(M7_SINGLE, [case, with_size(case, 7, 4)], flags="--checked")


@pytest.mark.parametrize("core", ["m4", "m7", "softfp", "soft"])
def test_wide_types_roundings_and_control_flow(core):
    """A Cortex-M4 has no instructions for most of these."""
    halves = np.float32([0.5, 1.5, -2.5, 126.5, 300, -300, 3e9, -3e9, np.inf, -np.inf])
    wide = graph(
        """product = MatMul(d, d)  root = Sqrt(d)  sine = Sin(d)  down = Floor(d)  power = Exp(x)
        quotient = Div(i, j)  rest = Mod(i, j)  real = Cast<to=11>(i)  largest, places = TopK(i, two)
        q = QuantizeLinear(halves, one, zero)  even = Round(halves)  half = Cast<to=10>(x)  found = NonZero(x)
        grown = Loop(two, yes, x) <body = b (int64 n, bool c, float[5] v) => (bool go, float[5] next) {
            go = Identity(c)
            first = Less(n, once)
            next = If(first) <then_branch = t () => (float[5] a) { a = Tanh(v) },
                              else_branch = e () => (float[5] m) { m = Mul(v, x) }>
        }>""",
        d=uniform(3, 3, dtype=np.float64),
        i=integers(6, low=-(2**60), high=2**60),
        j=integers(6, low=1, high=2**35),
        x=np.float32([1, 0, -2, 0.25, 0]),
        halves=halves,
        two=[2],
        once=1,
        yes=True,
        one=1.0,
        zero=constant(np.int8(-3)),
    )
    check_on(CORES[core], [wide])


def test_a_forest():
    nursery = Nursery()
    case = regressor([nursery.tree(5) for _ in range(20)], nursery.rows(9))
    check_on(M4, [case.freed([9])])


def test_a_cpu_that_lacks_a_feature_gives_a_status():
    """The program itself uses no FPU, so only these runs turn it on."""
    case = op("Floor", normal(3, dtype=np.float64))
    answer = reference(case)
    image = Image(replace(M4_SOFT, gcc_flags="-mcpu=cortex-m3"))
    softfp = "llvm -mtriple=armv7em-none-eabi -mfloat-abi=softfp -mcpu="
    targets = [M4_SOFT.target, f"{softfp}cortex-m4", f"{softfp}cortex-m7 -mattr=-fp64", f"{softfp}cortex-m7"]
    headers = [image.compile(case.model, target=target)[0] for target in targets]
    image.add_run(headers[1], case.inputs, answer)
    for header in headers:
        image.add_run(header, case.inputs, answer, before="*(volatile uint32_t*)0xe000ed88 = 0xf << 20")
    for board, statuses in [("mps2-an385", "11111"), (M4.board, "10011"), (M7.board, "10000")]:
        assert "".join(str(run.status) for run in image.run(board=board)) == statuses


def test_free_sizes_leave_the_ram_open_and_a_pair_has_no_footprint():
    op("NonZero", normal(7)).freed().save()
    footprint = ingot_json("compile model.onnx -o net --emit static --target", M4.target)["footprint"]
    assert footprint["ram_bytes"] is None
    assert footprint["stack_bytes"] > 0
    assert "an arena of a free size" in ingot("compile model.onnx -o net --emit static").stdout
    assert ingot_json("compile model.onnx -o pair")["footprint"] is None


@pytest.mark.parametrize(
    ("target", "message"),
    [
        ("llvm -mtriple=thumbv6m-none-eabi -mcpu=cortex-m0", 'CPU "cortex-m0" is not supported'),
        ("llvm -mtriple=thumbv7m-none-eabi", '"thumbv7m-none-eabi" is not supported'),
        ("llvm -mtriple=armv7-linux-gnueabihf", '"armv7-linux-gnueabihf" is not supported'),
        ("llvm -mtriple=arm-none-eabi", "needs -mcpu"),
        (f"{HARD} -mcpu=cortex-m4,cortex-m7", "has one CPU"),
        (f"{HARD} -mattr=-fpregs", "needs an FPU"),
        (f"{HARD} -mattr=+fp64", "cortex-m7"),
        (f"{HARD} -mfloat-abi=firm", '"firm"'),
        ("llvm -mfloat-abi=hard", "only for a Cortex-M"),
    ],
)
def test_other_cores_are_refused(target, message):
    refused(f"compile {DIGITS} -o net --emit static --target '{target}'", message)


def fits_a_board(name):
    test = NodeTest.named(name)
    types = {
        value.type.tensor_type.elem_type for value in [*test.model.graph.input, *test.model.graph.output]
    }
    is_exception = any(entry_for(name, table) for table in (REFUSED, RANDOM, DISPUTED))
    if is_exception or types & {TensorProto.UNDEFINED, TensorProto.STRING}:
        return False
    return sum(array.nbytes for array in [*test.case().inputs.values(), *test.expected().values()]) < 1 << 19


NODES = [name for name in NAMES[::EVERY] if fits_a_board(name)]


@pytest.mark.parametrize("first", range(0, len(NODES), 50))
def test_node_tests(first):
    image = Image(CORES[os.environ.get("INGOT_CORE", "m4")])
    tests = {}
    for name in NODES[first : first + 50]:
        test = NodeTest.named(name)
        header, report = image.compile(test.model)
        if report["arena_bytes"] <= FREE_ARENA_BYTES:  # that of a DFT along any axis is larger than the board
            image.add_run(header, test.case().inputs, test.expected())
            tests[name] = test
    for (name, test), run in zip(tests.items(), image.run(), strict=True):
        assert run.status == 0, name
        test.assert_matches(run.outputs)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_graph(seed):
    def fits(case):
        return sum(array.nbytes for array in [*case.inputs.values(), *reference(case).values()]) < 1 << 17

    if cases := list(filter(fits, random_graph(seed).cases())):
        check_on(CORES[os.environ.get("INGOT_CORE", "m4")], cases, tolerance=1e-4)
