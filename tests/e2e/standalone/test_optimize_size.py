"""--optimize size, and the footprint of a library for this machine."""

from pathlib import Path

import numpy as np
import pytest

from harness import (
    ROOT,
    assert_close,
    compile_case,
    constant,
    execute,
    graph,
    ingot,
    ingot_json,
    integers,
    normal,
    op,
    reference,
    together,
    weights,
)
from harness.forests import Nursery, regressor
from harness.tuning import best, read_records, write_records

AVX2 = "--target 'llvm -mtriple=x86_64-linux-gnu -mcpu=x86-64-v3'"
DIGITS = ROOT / "samples" / "digits" / "model.onnx"


def layers():
    """Each has 13 rows or pixels, which no tile divides."""
    codes = integers(13, 40, low=0, high=256, dtype=np.uint8)
    filters = constant(integers(9, 4, 3, 3, low=-128, high=128, dtype=np.int8))
    return together(
        op("MatMul", normal(13, 1100), weights(1100, 21)),
        op("MatMul", normal(2, 13, 9), normal(2, 9, 17)),
        op("MatMulInteger", codes, constant(integers(40, 19, low=-128, high=128, dtype=np.int8))),
        op("ConvInteger", codes.reshape(1, 4, 13, 10), filters, pads=[1] * 4),
        op("Conv", normal(1, 5, 13, 6), weights(7, 5, 3, 3), pads=[2] * 4, dilations=[2, 2]),
        graph(
            "e = Conv(x, w)  r = Relu(e)  y = Conv<group=24, pads=[1, 1, 1, 1]>(r, d)",
            x=normal(1, 6, 13, 5),
            w=weights(24, 6, 1, 1),
            d=weights(24, 1, 3, 3),
        ),
        graph(
            "t = Transpose<perm=[0,2,1]>(q)  s = MatMul(q, t)  p = Softmax(s)  m = MatMul(p, q)  y = Erf(m)",
            q=normal(2, 13, 8),
        ),
    )


@pytest.mark.parametrize("is_free", [False, True])
def test_the_answers_are_as_precise(is_free):
    case = layers().freed([13] if is_free else [])
    pair = compile_case(case, "--optimize size" + " --checked" * is_free)
    for rows in [13, 1, 3, 30] if is_free else [13]:
        shapes = {name: [rows if size == 13 else size for size in x.shape] for name, x in case.inputs.items()}
        fed = case.fed(**{name: np.resize(x, shapes[name]) for name, x in case.inputs.items()})
        assert_close(pair.run(fed.inputs), reference(fed))


def sizes_of(model, flags):
    report = ingot_json(f"compile {model} -o net --emit static {AVX2} {flags}")
    return report["footprint"]["code_bytes"], report["weight_bytes"]


def test_weights_are_neither_expanded_nor_widened_nor_stored_twice():
    bytes_ = constant(integers(64, 64, low=-128, high=128, dtype=np.int8))
    nursery = Nursery()
    forest = regressor([nursery.tree(16) for _ in range(64)], nursery.rows(200))
    for case, least in [
        (op("Conv", normal(1, 32, 24, 24), weights(32, 32, 3, 3), pads=[1] * 4), 32 * 32 * 9 * 4),
        (op("MatMulInteger", integers(200, 64, low=0, dtype=np.uint8), bytes_), 64 * 64),
        (forest.freed([200]), 64 * 31 * 8),
    ]:
        case.save()
        fast, small = (sizes_of("model.onnx", f"--optimize {goal}") for goal in ["speed", "size"])
        assert small[0] < fast[0]
        assert small[1] <= 1.05 * least < fast[1]


def test_a_config_file_and_verify_take_it():
    Path("config.json").write_text('{"optimize": "size"}')
    assert (
        sizes_of(DIGITS, "--config config.json")
        == sizes_of(DIGITS, "--optimize size")
        != sizes_of(DIGITS, "")
    )
    ingot(f"verify {DIGITS} --optimize size")


def test_it_has_tuning_records_of_its_own():
    op("MatMul", normal(24, 32), weights(32, 32)).save()
    fast = ingot_json("compile model.onnx -o fast")
    write_records([best(fast["target_keys"][0], fast["tunables"][-1]["key"], {"finishes_in_registers": 1})])
    small = "compile model.onnx -o small --optimize size --tuning-records records.jsonl"
    assert ingot_json(small)["tuning_records"] == 0

    ingot("tune model.onnx -o tuned.jsonl --optimize size --budget 0.5")
    assert {record["target"] for record in read_records("tuned.jsonl")} == set(
        ingot_json(small)["target_keys"]
    )


STACK_PAINTER = """
#include <stdio.h>
#include <ucontext.h>
#include "net.h"
static _Alignas(64) char arena[NET_ARENA_BYTES], stack[1 << 16];
static float image[64], scores[10];
static int status = -1;
static void run(void) { status = net_run(arena, image, scores); }
int main(void) {
  ucontext_t outer, inner;
  for (size_t i = 0; i < sizeof stack; ++i) stack[i] = 0x5a;
  getcontext(&inner);
  inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  inner.uc_link = &outer;
  makecontext(&inner, run, 0);
  swapcontext(&outer, &inner);
  size_t unused = 0;
  while (stack[unused] == 0x5a) ++unused;
  printf("%zu", sizeof stack - unused);
  return status;
}
"""


def test_the_stack_of_a_library_for_this_machine_is_bounded():
    bound = ingot_json(f"compile {DIGITS} -o net --emit static")["footprint"]["stack_bytes"]
    Path("main.c").write_text(STACK_PAINTER)
    execute("cc", "main.c", "net.a", "-Wl,-z,now", "-o", "main")  # lazy binding has a deep stack of its own
    assert bound - 1536 < int(execute("./main").stdout) <= bound
