"""Writes the archive for the format of build/ingot, unless there is one."""

import contextlib
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import onnx

from harness import (
    ROOT,
    compile_case,
    constant,
    execute,
    graph,
    ingot_json,
    normal,
    parsed,
    reference,
    save_npz,
    weights,
)
from harness.arrays import spelled
from harness.custom import SAMPLES

EVERY_STEP = """
    id = ai.onnx.ml.CategoryMapper<cats_strings = ["ios", "web", "日本"], cats_int64s = [1, 2, 3],
                                   default_int64 = 0>(words)
    spelt = ai.onnx.ml.CategoryMapper<cats_strings = ["one", "drei"], cats_int64s = [1, 3],
                                      default_string = "?">(id)
    embedded = Gather(table, id)
    product = MatMul(embedded, w)
    shares = Softmax(product)
    present = Concat<axis = 0>(past, shares)
    chosen = If(flag) <then_branch = t () => (a) { a = Concat<axis = 0>(product, shares) },
                       else_branch = e () => (b) { b = Neg(product) }>
    last, history = Loop(rounds, yes, shares) <
        body = g (int64 i, bool go, float[?, 9] v) => (more, next, seen) {
        more = Identity(go)  mixed = MatMul(v, square)  next = Tanh(mixed)  seen = ReduceMax(next) }>
    positive = Relu(product)
    places = NonZero(positive)
    largest, ranks = TopK(shares, k)
    drawn = RandomUniform<shape = [3]>()
    in_range = Less(drawn, one)"""


EVERY_PORT = """g (seq(float[n]) s, optional(float[2]) o, float[k] w)
    => (seq(float[]) t, optional(float[2]) p, float[] q) <float[3] w = {1, 2, 3}>
    { minus = Neg(w)  t = SequenceInsert(s, minus)  p = Identity(o)  q = Squeeze(w) }"""


def keep(name, case, flags, runs):
    Path(name).mkdir()
    compile_case(case, f"--target 'llvm -mcpu=x86-64' {flags}", f"{name}/model")
    for number, (inputs, outputs) in enumerate(runs):
        for kind, arrays in {"inputs": inputs, "expected": outputs}.items():
            unpickled = {
                key: value.astype(str) if value.dtype == object else value
                for key, value in spelled(arrays).items()
            }
            save_npz(f"{name}/{number}.{kind}.npz", unpickled)


def keep_every_step():
    inputs = {
        "words": np.array(["web", "", "日本", "ios", "iOS"]),
        "past": normal(2, 9),
        "k": np.int64([4]),
        "flag": np.bool_(True),
        "rounds": np.int64(3),
    }
    constants = {"table": weights(4, 7), "w": weights(7, 9), "square": weights(9, 9), "yes": True, "one": 1.0}
    first = graph(EVERY_STEP, inputs | constants).freed([2, 5])
    second = first.fed(words=["ios"], past=normal(11, 9), flag=False, rounds=1)
    keep("steps", first, "--cache past=present", [(case.inputs, reference(case)) for case in (first, second)])


def keep_external_functions():
    execute("cc", "-O2", "-fPIC", "-I", ROOT / "runtime/include", "-c", SAMPLES / "hash_table.c")
    case = graph(
        "t = com.acme.Table(keys, values)  y = com.acme.Lookup<missing = -1.0>(t, queries)",
        keys=constant([7, -3]),
        values=constant([0.5, 2.0]),
        queries=np.int64([-3, 4, 7]),
    )
    flags = f"--kernels {SAMPLES / 'external.ingot'} --link hash_table.o"
    keep("externals", case, flags, [(case.inputs, {"y": np.float32([2, -1, 0.5])})])


def keep_every_port():
    s, o, w = [normal(2), normal(5)], normal(2), normal(4)
    runs = [
        ({"s": s, "o": o, "w": w}, {"t": [*s, -w], "p": o, "q": w}),
        ({"s": []}, {"t": [np.float32([-1, -2, -3])], "p": None, "q": np.float32([1, 2, 3])}),
        ({"s": [], "w": w[:1]}, {"t": [-w[:1]], "p": None, "q": np.asarray(w[0])}),
    ]
    keep("ports", parsed(EVERY_PORT), "", runs)


def keep_every_state():
    """The kept runs are of the first entry."""
    other = graph("memory = Neg(x)  start = Abs(x)", x=normal(2, 3))
    nodes = """present = If(flag) <then_branch = t () => (a) { a = Concat<axis = 0>(past, x) },
                                   else_branch = e () => (b) { b = Identity(x) }>
        next = Add(state, x)  y = Mul(encoded, x)"""
    inputs = {"past": normal(5, 3), "state": normal(2, 3), "encoded": normal(2, 3), "flag": np.bool_(True)}
    case = graph(nodes, inputs, x=normal(2, 3)).freed([5])
    onnx.save(other.model, "other.onnx")
    zeros = case.fed(state=np.zeros((2, 3), np.float32), flag=False)
    left_out = {name: array for name, array in zeros.inputs.items() if name != "state"}
    flags = "other.onnx --cache past=present --cache past=start --state state=next --state encoded=memory"
    keep("states", case, flags, [(case.inputs, reference(case)), (left_out, reference(zeros))])


if __name__ == "__main__":
    version = ingot_json("--version")["formats"]["graph"]
    path = Path(__file__).resolve().with_name(f"format-{version}.zip")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        keep_every_step()
        keep_external_functions()
        keep_every_port()
        keep_every_state()
        with zipfile.ZipFile(path, "x", zipfile.ZIP_DEFLATED) as archive:
            for file in sorted(Path().glob("*/*")):
                archive.write(file)
