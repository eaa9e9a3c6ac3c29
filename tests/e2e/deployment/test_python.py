"""The Python package, on the build's libingot_runtime.so."""

import pickle
import shutil
import sys
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import MappingProxyType

import ml_dtypes
import numpy as np
import pytest

import ingot
from cuda_rig import Driver, in_child
from cuda_rig.cases import layers, lookup
from harness import (
    ROOT,
    assert_close,
    compile_case,
    execute,
    graph,
    integers,
    normal,
    op,
    reference,
    together,
)
from harness.decoders import CACHE_FLAG, VOCABULARY, caches, decoder, step_inputs, whole_answer
from harness.narrow import NARROW, every_value
from ingot._abi import CUDA, DLDevice, DLTensor
from ingot._tensors import _capsule_pointer


def start(case, flags=""):
    return ingot.Context(ingot.Model(compile_case(case, flags).prefix), threads=1)


def two_outputs():
    """The size of `y` follows from the input's, and that of `where` from its data."""
    return graph("y = Relu(x)  where = NonZero(y)", x=normal(3, 4), outputs=["y", "where"]).freed([3])


class OldTensor:
    """Of a library from before DLPack 1.0."""

    def __init__(self, array):
        self.array = array

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream):
        return self.array.__dlpack__(stream=stream)


class CudaTensor:
    def __init__(self, on_device):
        self.on_device, self.streams = on_device, []

    def __dlpack_device__(self):
        return CUDA, 0

    def __dlpack__(self, *, stream):
        self.streams.append(stream)
        capsule = np.empty(self.on_device.shape, self.on_device.dtype).__dlpack__()
        tensor = DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
        tensor.data, tensor.device = self.on_device.address, DLDevice(CUDA, 0)
        return capsule


def test_a_model_describes_itself():
    context = start(two_outputs())
    model = context.model
    assert model.device == "cpu"
    assert model.inputs == {
        "x": ingot.TensorInfo(name="x", dtype="float32", shape=("n3", 4), data_dependent=False, bound_to=None)
    }
    assert [port.data_dependent for port in model.outputs.values()] == [False, True]
    assert context.infer_shapes({"x": normal(5, 4)}) == {"y": (5, 4), "where": (2, -1)}


def test_outputs_outlive_later_runs_and_the_context():
    case = two_outputs()
    inputs = [normal(rows, 4) for rows in (3, 3, 0, 50, 3)]
    with start(case) as context:
        results = [context.run({"x": x}) for x in inputs]
    for x, result in zip(inputs, results, strict=True):
        assert_close(result, reference(case.fed(x=x)))
    with pytest.raises(ingot.InvalidArgumentError, match="closed"):
        context.run(case.inputs)


def test_an_output_has_the_rank_of_each_run():
    case = graph("y = Squeeze(x)", x=normal(3, 4)).freed([3])
    context = start(case)
    assert context.model.outputs["y"].rank_varies
    for x in (normal(3, 4), normal(1, 4), normal(2, 4)):
        np.testing.assert_array_equal(context.run({"x": x})["y"], x.squeeze(), strict=True)


def test_a_list_chooses_the_outputs_and_their_order():
    case = two_outputs()
    context, expected = start(case), reference(case)
    for names in (["where", "y"], ["y"], ("where",), []):
        results = context.run(case.inputs, names)
        assert list(results) == list(names)
        assert_close(results, {name: expected[name] for name in names})
    with pytest.raises(ingot.InvalidArgumentError, match='no output "z"'):
        context.run(case.inputs, outputs=["z"])
    with pytest.raises(TypeError, match="list of names"):
        context.run(case.inputs, "y")


def test_tensors_are_used_in_place_and_then_let_go():
    context = start(two_outputs())
    x, y = normal(3, 4), np.zeros((3, 4), np.float32)
    assert list(context.run({"x": OldTensor(x)}, out={"y": OldTensor(y)})) == ["where"]
    np.testing.assert_array_equal(y, np.maximum(x, 0))

    # Copies would not overlap.
    with pytest.raises(ingot.InvalidArgumentError, match="overlap"):
        context.run({"x": x}, out={"y": x})

    x.flags.writeable = False
    context.run({"x": x}, out={"y": y})
    references = weakref.ref(x), weakref.ref(y)
    del x, y
    assert [alive() for alive in references] == [None, None]


def test_arrays_and_mappings_of_other_makes():
    case = graph("y = Neg(x)", x=integers(2, 3, low=0, high=9))
    context, x = start(case), case.inputs["x"]
    for value in (pickle.loads(pickle.dumps(x)), x.astype(np.longlong), x.view(np.recarray)):
        np.testing.assert_array_equal(context.run(MappingProxyType({"x": value}))["y"], -x, strict=True)
    assert list(context.run({np.str_("x"): x}, (name for name in "yy"))) == ["y"]


def test_every_type_of_element():
    types = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", ml_dtypes.bfloat16]
    arrays = [integers(2, 3, low=0, high=9).astype(dtype) for dtype in types]
    case = together(*(op("Transpose", array) for array in arrays))
    for array, result in zip(arrays, start(case).run(case.inputs).values(), strict=True):
        np.testing.assert_array_equal(result, array.T, strict=True)


def test_narrow_types():
    arrays = [every_value(dtype).reshape(2, -1) for dtype in NARROW]
    case = together(*(op("Transpose", array, opset=28) for array in arrays))
    context = start(case)
    for array, result in zip(arrays, context.run(case.inputs).values(), strict=True):
        assert (result.dtype, result.tobytes()) == (array.dtype, array.T.tobytes())
    name = next(iter(case.inputs))
    with pytest.raises(ingot.InvalidArgumentError, match=r"float8_e4m3fn.*uint8"):
        context.run(case.inputs | {name: case.inputs[name].view(np.uint8)})


def test_a_narrow_output_needs_ml_dtypes_or_a_place_in_out(monkeypatch):
    x = normal(2, 3).astype(ml_dtypes.bfloat16)
    case = op("Transpose", x)
    compile_case(case)
    monkeypatch.setitem(sys.modules, "ml_dtypes", None)
    context, y = ingot.Context(ingot.Model("model")), np.empty((3, 2), x.dtype)
    with pytest.raises(ingot.InvalidArgumentError, match="install ml_dtypes"):
        context.run(case.inputs)
    context.run(case.inputs, out={"y0": y})
    np.testing.assert_array_equal(y, x.T)


def test_strings_and_scalars():
    case = graph("y = Identity(x)  z = Neg(n)", x=np.array(["a", "b"], object), n=np.float32(2)).freed()
    context = start(case)
    for words in (["naïve", "", "nul\0"], np.array(["ab", "c"]), []):
        y, z = context.run({"x": words, "n": np.float32(2)}).values()
        assert (y.tolist(), z.tolist()) == (list(words), -2)
    with pytest.raises(ingot.InvalidArgumentError, match='input "x": expected elements of type str'):
        context.run(case.inputs | {"x": [1]})
    with pytest.raises(ingot.InvalidArgumentError, match='output "y": strings cannot be written'):
        context.run(case.inputs, out={"y": np.array(["a", "b"])})


def test_wrong_tensors_are_refused_by_name():
    context, x = start(two_outputs()), normal(3, 4)
    refusals = [
        ({}, {}, 'input "x" is missing'),
        ({"x": x, "z": x}, {}, 'no input "z"; it has "x"'),
        ({"x": x}, {"z": x}, 'no output "z"'),
        ({"x": x.tolist()}, {}, 'input "x": expected a NumPy array or a DLPack tensor, given list'),
        ({"x": x.astype("f8")}, {}, 'input "x": expected type float32, given float64'),
        ({"x": x.astype(">f4")}, {}, 'input "x": .*byte order'),
        ({"x": normal(1, 3, 4)}, {}, 'input "x": expected shape'),
        (
            {"x": np.frombuffer(bytes(49), "f4", offset=1).reshape(3, 4)},
            {},
            'input "x": expected data aligned',
        ),
        ({"x": normal(4, 3)}, {}, 'input "x": expected shape'),
        ({"x": normal(4, 3).T}, {}, 'input "x": expected dense row-major strides'),
        ({"x": x}, {"y": normal(0, 4)}, 'output "y": expected shape'),
        ({"x": x}, {"y": np.frombuffer(bytes(48), "f4").reshape(3, 4)}, 'output "y": expected a writable'),
    ]
    for inputs, out, message in refusals:
        with pytest.raises(ingot.InvalidArgumentError, match=message):
            context.run(inputs, out=out)
    with pytest.raises(TypeError, match="mapping"):
        context.run(x)
    np.testing.assert_array_equal(context.run({"x": x})["y"], np.maximum(x, 0))


def test_each_failure_has_its_exception():
    case = lookup()
    context = start(case)
    failures = [
        (lambda: context.run({"i": np.full(4, 6)}), ingot.RunFailedError, "lookup"),
        (lambda: context.run(case.inputs, stream=1), ingot.InvalidArgumentError, "no stream"),
        (lambda: context.run(case.inputs, stream=-1), ingot.InvalidArgumentError, "out of range"),
        (lambda: ingot.Context(context.model, threads=2**32), ingot.InvalidArgumentError, "threads"),
        (lambda: ingot.Model(Path("missing.json")), ingot.InvalidArtifactError, "missing"),
        (lambda: ingot.Model("model\0other"), ingot.InvalidArgumentError, "null character"),
        (lambda: ingot.Model("model", device="tpu"), ingot.InvalidArgumentError, "tpu"),
        (lambda: ingot.Model("model", device="cuda:1"), ingot.UnsupportedMachineError, "cuda"),
    ]
    for action, exception, message in failures:
        with pytest.raises(exception, match=message):
            action()


def test_a_seed_repeats_the_random_numbers():
    case = op("RandomUniformLike", normal(8))
    context, draws = start(case), []
    for seed in (1, 2, 1):
        context.seed(seed)
        draws.append(context.run(case.inputs)["y0"].tolist())
    assert draws[0] == draws[2] != draws[1]


def test_a_profile_sums_the_runs_that_ask_for_it(small):
    context = start(small)
    for profile in (True, False, True):
        context.run(small.inputs, profile=profile)
    (call,) = (call for call in context.profile() if "product" in call.nodes)
    assert call.invocations == 2
    assert min(call.nanoseconds, call.flops, call.bytes) > 0
    context.reset_profile()
    assert {call.invocations for call in context.profile()} == {0}


def test_the_compilers_names_come_lazily_and_only_with_the_compiler():
    import ingot.compiler

    assert all(getattr(ingot, name) is getattr(ingot.compiler, name) for name in ingot.compiler.__all__)
    shutil.copytree(
        ROOT / "python" / "ingot", "ingot", ignore=shutil.ignore_patterns("compiler", "onnxruntime")
    )
    program = "import ingot; from ingot import *; ingot.load"
    assert "install ingot-compiler" in execute(sys.executable, "-c", program, status=1).stderr


def test_a_cache_is_kept_by_the_context_or_by_the_caller():
    context = start(decoder("standard"), f"{CACHE_FLAG} --dim batch=1")
    text = integers(1, 6, low=0, high=VOCABULARY)
    whole = whole_answer(text)
    for first, end in [(0, 4), (4, 5), (5, 6), (3, 6)]:
        if first < context.cache_length:
            context.truncate_cache(first)
        assert_close(context.run(step_inputs(text, first, end)), {"logits": whole["logits"][:, first:end]})
        assert context.cache_length == end

    present = {context.model.inputs[name].bound_to: array for name, array in caches(1, 6).items()}
    assert_close(context.run(step_inputs(text, 0, 6) | caches(1, 0), out=present) | present, whole)


@pytest.mark.parametrize("target", ["llvm", "opencl"])
@in_child
def test_a_failed_run_does_not_replace_the_cache(target, hurried_pocl):
    context = start(decoder("standard"), f"{CACHE_FLAG} --dim batch=1 --target {target}")
    text = integers(1, 6, low=0, high=VOCABULARY)
    context.run(step_inputs(text, 0, 4))
    with pytest.raises(ingot.RunFailedError):
        context.run(step_inputs(text + VOCABULARY, 2, 6) | caches(1, 2))
    assert context.cache_length == 4
    assert_close(context.run(step_inputs(text, 4, 6)), {"logits": whole_answer(text)["logits"][:, 4:]})


@pytest.mark.parametrize("shares_a_context", [False, True])
def test_threads_get_their_own_answers(shares_a_context):
    shared = start(two_outputs())

    def serve(x):
        context = shared if shares_a_context else ingot.Context(shared.model, threads=1)
        expected = np.array(np.nonzero(x > 0))
        return all(np.array_equal(context.run({"x": x})["where"], expected) for _ in range(100))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(serve, [normal(rows, 4) for rows in (1, 30, 900, 2000)]))


def test_a_run_releases_the_gil():
    case, stop, was_stopped = layers(), threading.Event(), []
    context = start(case)

    def run_until_stopped():
        for _ in range(200_000):
            context.run(case.inputs)
            if stop.is_set():
                was_stopped.append(True)
                return

    # No thread is made to give way now, so this one goes on only when the other lets it.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        thread = threading.Thread(target=run_until_stopped)
        thread.start()
        stop.set()
        thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert was_stopped


@in_child
def test_device_tensors_on_a_stream(gpu):
    case = lookup()
    pair, cuda, expected = gpu.compile(case), Driver(gpu).in_primary_context(), reference(case)
    context, stream = ingot.Context(ingot.Model(pair.prefix)), cuda.stream()
    assert context.model.device == "cuda:0"

    i, y = CudaTensor(cuda.upload(case.inputs["i"])), CudaTensor(cuda.empty(expected["y"]))
    assert context.run({"i": i}, out={"y": y}, stream=stream.value) == {}
    assert_close({"y": cuda.read(y.on_device, stream)}, expected)
    assert_close(context.run({"i": i}), expected)
    assert (i.streams, y.streams) == ([stream.value, 1], [stream.value])

    cuda.write(i.on_device, np.full(4, 6))
    context.run({"i": i}, out={"y": y}, stream=stream.value)
    with pytest.raises(ingot.RunFailedError, match="lookup"):
        context.wait()
