"""Custom operators that are C functions. tests/runtime/exec/external_test.cpp has their hooks' rules."""

from pathlib import Path

import numpy as np
import pytest

from cuda_rig import Driver, Model, in_child
from harness import (
    BUILD,
    ROOT,
    assert_close,
    check,
    compile_case,
    constant,
    execute,
    graph,
    ingot,
    ingot_json,
    normal,
    refused,
)
from harness.custom import SAMPLES, refuse_custom

PROBES = Path(__file__).parent / "probes"
KERNELS = f"--kernels {SAMPLES / 'external.ingot'} --kernels {PROBES / 'probes.ingot'}"
KEYS, VALUES = np.int64([7, -3, 1 << 40, 0, 12]), np.float32([0.5, 2, -4, 8, 16])
TABLE = "[table] t = com.acme.Table(keys, values)"


def compile_c(source, *flags):
    execute("cc", "-fPIC", "-I", ROOT, "-I", ROOT / "runtime" / "include", source, *flags)


@pytest.fixture(scope="module")
def probes(tmp_path_factory):
    """The flags that define all operators and link their functions in."""
    path = tmp_path_factory.mktemp("probes") / "probes.o"
    compile_c(PROBES / "probes.c", "-c", "-o", path)
    return f"{KERNELS} --link {path}"


def with_table(text, **more):
    return graph(f"{TABLE} {text}", keys=constant(KEYS), values=constant(VALUES), **more)


def lookup(shape=(3, 4)):
    queries = np.resize(np.int64([*KEYS, 5, -7]), shape)
    return with_table("[lookup] v = com.acme.Lookup<missing = -1.0>(t, q)  y = Mul(v, v)", q=queries)


def looked_up(queries, missing=-1):
    matches = queries[..., None] == KEYS
    return np.where(matches.any(-1), VALUES[matches.argmax(-1)], np.float32(missing))


def events():
    return Path("events").read_text().splitlines()


def test_the_sample_linked_in():
    case = lookup()
    flags = f"{KERNELS} --link {BUILD / 'libhash_table.a'}"
    pair = check(case, flags=flags, expected={"y": looked_up(case.inputs["q"]) ** 2}, free=[3])
    assert execute("nm", "-D", "--defined-only", "-j", "optimised.so").stdout.split() == ["ingot_library"]
    profile = ingot_json("run optimised -i optimised.in.npz --profile")["profile"]
    assert [entry["nodes"] for entry in profile if entry["kernel"] == "acme_table_lookup"] == [["lookup"]]
    assert [(call["function"], call["runs"]) for call in pair.inspect()["external_calls"]] == [
        ("acme_table_build", "once per model"),
        ("acme_table_lookup", "in each run"),
    ]


def test_the_sample_registered():
    pair = compile_case(lookup().freed(), KERNELS)
    for shape in [(50, 9), (0, 4)]:
        inputs = lookup(shape).inputs
        outputs = pair.run(inputs, f"--library {BUILD / 'libhash_table.so'}")
        assert_close(outputs, {"y": looked_up(inputs["q"]) ** 2})
    refused("run model", r'missing: acme_table_build \(node "table"\), acme_table_free', "acme_table_lookup")
    refused("run model --library absent.so", "absent.so")


def test_the_table_is_built_once_for_all_runs_and_contexts(probes):
    case = lookup()
    pair = compile_case(case, probes)
    assert not Path("events").exists()
    with Model(pair, contexts=3) as model:
        for context in 3 * model.contexts:
            model.context = context
            model.run([case.inputs["q"]], [y := np.zeros((3, 4), np.float32)])
            assert_close({"y": y}, {"y": looked_up(case.inputs["q"]) ** 2})
        assert events() == ["0 build table"]
    assert events() == ["0 build table", "1 free table"]


def test_a_failing_hook_fails_the_load_and_undoes_the_others(probes):
    text = """[second] u = com.acme.Table(keys, values)  [third] w = com.acme.Table(same, values)
              y = com.acme.Lookup(t, q)"""
    case = with_table(text, same=[1, 2, 3, 2, 5], q=KEYS, outputs=["y"])
    compile_case(case, probes)
    refused("run model", 'node "third": acme_table_build failed with status 2: the key 2 comes twice')
    assert events() == ["0 build table", "1 build second", "2 build third", "3 free second", "4 free table"]


def everything():
    """Set-up in a chain from computed constants, state, control flow, layouts and attributes."""
    text = """
        wide = Expand(one, many)  total = ReduceSum(wide)  start = Mul(base, total)
        a = com.acme.TwiceOnce(start)  kept = com.acme.TwiceForEach(a)
        s = Add(x, kept)  turned = Transpose(s)  twice = com.acme.Twice(turned)  host = com.acme.Twice(a)
        first = com.acme.Count(x)  second = com.acme.Count(x)
        last, found = Loop(rounds, yes, x) <body = b (int64 i, bool c, float[?, ?] z) => (d, next, entry) {
            d = Identity(c)  next = com.acme.Count(z)  entry = com.acme.Lookup(t, i) }>
        at = NonZero(x)  places = com.acme.Lookup(t, at)
        described = com.acme.Describe<i = -5, s = "é", is = [1, 2, 3], fs = [1.0]>()"""
    x, base = normal(3, 4), normal(4)
    case = with_table(text, x=x, base=constant(base), one=[1.0], many=[1 << 17], rounds=np.int64(4), yes=True)
    (floats,) = (entry for entry in case.model.graph.node[-1].attribute if entry.name == "fs")
    floats.floats[:] = [np.nan, -np.inf, 1e-40, 3]
    a = base * (1 << 18)
    return case, {
        "twice": 2 * (x + 2 * a).T,
        "host": 2 * a,
        "first": x,
        "second": x,
        "last": x + 6,
        "found": looked_up(np.arange(4), 0),
        "places": looked_up(np.array(x.nonzero()), 0),
        "described": np.array([0, -5, 1, np.float32(0.1), 2, *"é".encode(), 3, 1, 2, 3, 4, *floats.floats]),
    }


def test_everything_on_the_cpu(probes):
    case, expected = everything()
    check(case, flags=probes, expected=expected, free=[3])
    assert_close(compile_case(case, f"{probes} --checked").run(case.inputs), expected)


def test_everything_takes_host_tensors_on_a_gpu(probes, gpu):
    case, expected = everything()
    assert_close(gpu.compile(case.freed([3]), flags=probes).run(case.inputs), expected)


def swapping():
    text = """a = Neg(x)  b = Softmax<axis = 0>(a)  s = com.acme.Swap(t, b)
              c = Softmax<axis = 1>(s)  y = Softmax<axis = 0>(c)"""
    return with_table(text, x=normal(4, 6))


def swapped(x):
    def softmax(z, axis):
        return np.exp(z) / np.exp(z).sum(axis, keepdims=True)

    return {"y": softmax(softmax(np.roll(softmax(-x, 0), 2, 0), 1), 0)}


@pytest.mark.usefixtures("hurried_pocl")
def test_device_tensors_on_opencl(probes):
    case = swapping()
    pair = compile_case(case, f"{probes} --target opencl")
    assert_close(pair.run(case.inputs, "--profile"), swapped(case.inputs["x"]))
    assert pair.inspect()["copies"] == []


@in_child
def test_device_tensors_keep_their_place_among_cuda_graphs(probes, emulated):
    pair = emulated.compile(swapping(), flags=f"{probes} -O0")
    assert not pair.inspect()["cuda_graph"]
    cuda = Driver(emulated).in_primary_context()
    stream, x, y = cuda.stream(), cuda.empty(normal(4, 6)), cuda.empty(normal(4, 6))

    def check_run(start):
        cuda.write(x, given := normal(4, 6), stream)
        with cuda.counting("cuGraphLaunch", "cuLaunchKernel", "waits") as counts:
            start()
        assert_close({"y": cuda.read(y, stream)}, swapped(given))
        return counts

    with Model(pair) as model:
        for _ in range(4):
            counts = check_run(lambda: model.run([x], [y], stream))
        assert counts == {"cuGraphLaunch": 2, "cuLaunchKernel": 0, "waits": 0}
        with cuda.captured(stream) as callers_graph:
            model.run([x], [y], stream)
        check_run(lambda: cuda.call("cuGraphLaunch", callers_graph, stream))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = com.acme.Lookup(t, q)  [forge] z = com.acme.Lookup(n, q)", '"forge": input 0 must be a handle'),
        ("[add] y = Add(t, n)", '"add" uses the handle from node "table" as a tensor'),
        ("[key] y = com.acme.Lookup(t, t)", '"key" uses the handle'),
        ("y = Identity(t)", 'output "y" is the handle from node "table"'),
        (
            "y = com.acme.Lookup(t, q)  [late] z = com.acme.TwiceOnce(y)",
            '"late" runs once, but its input 0 is neither a constant',
        ),
        (
            "y = com.acme.Lookup(t, q)  e = com.acme.TwiceForEach(values)  [all] z = com.acme.TwiceOnce(e)",
            '"all" runs once per model, but its input 0 comes from .* once per context',
        ),
        (
            """c = Cast<to = 9>(n)  y = If(c) <then_branch = t () => (a) { a = Identity(t) },
                                               else_branch = e () => (b) { b = Identity(n) }>""",
            'uses the handle from node "table"',
        ),
        (
            """c = Cast<to = 9>(n)  f = If(c) <then_branch = t () => (a) { a = Flatten(values) },
                                               else_branch = e () => (b) { b = Neg(values) }>
               [count] g = com.acme.Count(f)  y = Size(g)""",
            '"count": it has state, but follows branches of different ranks',
        ),
        ("y = com.acme.Swap(t, values)", "takes tensors on cuda or opencl, but the target's are on cpu"),
    ],
)
def test_wrong_uses_are_refused(text, message):
    with_table(text, q=KEYS, n=np.int64(4096)).save()
    refused(f"compile model.onnx -o model --target llvm {KERNELS}", message)


@pytest.mark.parametrize(
    ("lines", "message", "place"),
    [
        ("extern a.b", "name of a C function", "a.b"),
        ("extern f\n once per run", "model or context", "run"),
        ("extern f\n destroy g", "nothing to destroy", "destroy g"),
        ("extern f\n once per model\n create g per model", "own create hook", "create g per model"),
        ("extern f\n device cuda\n once per model", "on the CPU", "device cuda"),
        ("extern f\n extern g", "already given", "extern g"),
    ],
)
def test_mistakes_in_the_kernel_file(lines, message, place):
    body = f"input x: float32[n]\n output y: float32[n]\n {lines}"
    assert refuse_custom(body, [normal(3)], message) == place


def test_linked_functions_beside_the_text_library():
    case = with_table(
        "q = Cast<to = 7>(digits)  y = com.acme.Lookup<missing = -1.0>(t, q)", digits=KEYS.astype(str)
    )
    check(case, flags=f"{KERNELS} --link {BUILD / 'libhash_table.a'}", expected={"y": VALUES})


def test_files_that_cannot_be_linked():
    lookup().save()
    command = f"compile model.onnx -o model {KERNELS} --link"
    Path("needy.c").write_text("int helper(void); int acme_table_lookup(void* call) { return helper(); }")
    compile_c("needy.c", "-c")
    refused(f"{command} needy.o", "symbols that libc and libm lack: helper")
    refused(f"{command} needy.c", "neither an object file nor an archive")
    refused(f"{command} {BUILD / 'libhash_table.so'}", "--library")
    refused(f"{command} absent.o", "absent.o")


def test_a_model_verifies_against_its_plain_build(probes):
    lookup().save()
    ingot(f"verify model.onnx -i inputs.npz {probes}")
    assert [line.split()[1] for line in events()] == ["build", "build", "free", "free"]
