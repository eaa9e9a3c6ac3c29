"""OrtValue and IOBinding."""

import ml_dtypes
import numpy as np
import pytest

import ingot.onnxruntime as ours
from harness.stand_in import X, assert_same, identity, model, same_error, same_result, session


def value(ort, array):
    return ort.OrtValue.ortvalue_from_numpy(array)


def facts(held):
    names = (
        "shape data_type element_type device_name tensor_size_in_bytes has_value is_tensor is_tensor_sequence"
    )
    return [getattr(held, name)() for name in names.split()]


def pointer(array):
    return "cpu", 0, array.dtype.type, array.shape, array.ctypes.data


@pytest.mark.parametrize("array", [X, X.T, X > 1, X.astype(np.float16), np.array(1), X[:0]], ids=range(6))
def test_a_value_describes_its_array(array):
    same_result(lambda ort: (facts(value(ort, array)), value(ort, array).numpy()))


@pytest.mark.parametrize("element_type", [np.float32, np.dtype(bool), 7, 16, 17])
def test_a_value_is_made_from_a_shape(element_type):
    same_result(lambda ort: facts(ort.OrtValue.ortvalue_from_shape_and_type([2, 3], element_type)))


def test_a_value_shares_memory_with_numpy_and_dlpack():
    def share(ort):
        array = X.copy()
        makers = [value(ort, array), *map(ort.OrtValue.from_dlpack, [array, array.__dlpack__()])]
        for step, held in enumerate(makers):
            held.update_inplace(X.T + step)
            assert held.data_ptr() == array.ctypes.data == np.from_dlpack(held).ctypes.data
            assert np.shares_memory(np.asarray(held), array)
        return array

    array = same_result(share)
    ours.copy_tensors([value(ours, X)], [value(ours, array)])
    assert_same(array, X)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda ort: value(ort, [1.0]),
        lambda ort: value(ort, np.array(["a"])),
        lambda ort: ort.OrtValue.ortvalue_from_numpy(X, "cuda", 0),
        lambda ort: ort.OrtValue.ortvalue_from_shape_and_type([-1], np.float32),
        lambda ort: ort.OrtValue.ortvalue_from_numpy_with_onnx_type(X, 16),
        lambda ort: ort.OrtValue.from_dlpack(X.copy().T),
        lambda ort: value(ort, X.copy()).update_inplace(X[0]),
    ],
)
def test_a_bad_value_is_refused_alike(misuse):
    same_error(misuse, "RuntimeError")


def test_values_go_into_and_come_out_of_runs():
    def run(ort):
        opened = session(ort=ort)
        z, y = opened.run_with_ort_values(["z", "y"], {"x": value(ort, X)})
        return facts(z), z.numpy(), opened.run(None, {"x": y})

    same_result(run)


def test_an_output_need_not_declare_its_type():
    proto = model("(float[a, b] x) => (float[a, b] y) { i = Cast<to=6>(x)  y = Cast<to=1>(i) }")
    proto.graph.output.add(name="i")

    def run(ort):
        opened = session(proto, ort=ort)
        [held] = opened.run_with_ort_values(["i"], {"x": value(ort, X)})
        return str(opened.get_outputs()[1]), facts(held), held.numpy()

    same_result(run)


def test_a_value_holds_bfloat16_or_a_sequence_or_nothing():
    def run(ort):
        bits = ort.OrtValue.ortvalue_from_numpy_with_onnx_type(X.astype(ml_dtypes.bfloat16).view("u2"), 16)
        text = "(bfloat16[a, b] x) => (seq(float[]) y) { f = Cast<to=1>(x)  y = SequenceConstruct(f, f) }"
        [sequence] = session(text, ort=ort).run_with_ort_values(None, {"x": bits})
        [nothing] = session(identity("optional(float[2])"), ort=ort).run_with_ort_values(None, {})
        arrays = session(identity("seq(float[])"), ort=ort).run(None, {"x": sequence})
        return sequence.data_type(), sequence.is_tensor_sequence(), nothing.has_value(), arrays

    same_result(run)


def test_a_binding_reads_and_writes_the_programs_memory():
    def run(ort):
        opened = session(ort=ort)
        x, y = X.copy(), np.zeros_like(X)
        binding = ort.IOBinding(opened)
        binding.bind_input("x", *pointer(x))
        binding.bind_output("z")
        binding.bind_output("y", *pointer(y))
        opened.run_with_iobinding(binding)
        first, (z, _) = binding.copy_outputs_to_cpu(), binding.get_outputs()
        x += 1
        opened.run_with_iobinding(binding)
        assert binding.get_outputs()[1].data_ptr() == y.ctypes.data
        return first, y, z.numpy().copy()

    same_result(run)


def test_an_output_may_be_bound_to_an_inputs_memory():
    def run(ort):
        opened, state = session("(float[a, b] x) => (float[a, b] y) { y = Add(x, x) }", ort=ort), X.copy()
        binding = opened.io_binding()
        binding.bind_cpu_input("x", state)
        binding.bind_ortvalue_output("y", value(ort, state))
        for _ in range(2):
            opened.run_with_iobinding(binding)
        return state

    assert_same(same_result(run), 4 * X)


def test_an_output_whose_size_depends_on_the_data_can_be_bound():
    def run(ort):
        opened = session("(float[a, b] x) => (int64[2, n] y) { y = NonZero(x) }", ort=ort)
        binding, y = opened.io_binding(), np.zeros((2, 5), np.int64)
        binding.bind_ortvalue_input("x", value(ort, X))
        binding.bind_output("y", *pointer(y))
        opened.run_with_iobinding(binding)
        return y

    same_result(run)


def test_an_output_without_a_buffer_follows_its_input():
    opened = session()
    binding = opened.io_binding()
    binding.bind_output("z")
    for x in (X, X[:1], X[:0]):
        binding.bind_cpu_input("x", x)
        opened.run_with_iobinding(binding, ours.RunOptions())
        assert_same(binding.copy_outputs_to_cpu(), [-x])


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda binding, spare: binding.bind_cpu_input("v", X), 'no input "v"'),
        (lambda binding, spare: binding.bind_output("v", *pointer(spare)), 'no output "v"'),
        (lambda binding, spare: binding.bind_output("y", *pointer(spare[:2])), r"bound to float32 \[2, 2\]"),
        (lambda binding, spare: binding.bind_output("y", *pointer(spare.view("i4"))), "bound to int32"),
        (lambda binding, spare: binding.bind_output("y", *pointer(spare)[:-1], 0), "given 0"),
        (lambda binding, spare: binding.bind_input("x", "cuda", *pointer(spare)[1:]), "cuda"),
        (lambda binding, spare: binding.bind_cpu_input("x", spare.view("i4")), "given int32"),
        (lambda binding, spare: binding.clear_binding_inputs(), "missing"),
        (lambda binding, spare: binding.clear_binding_outputs(), "no output is bound"),
    ],
)
def test_a_bad_binding_is_refused_alike(misuse, message):
    def run(ort):
        opened, spare = session(ort=ort), X.copy()
        binding = opened.io_binding()
        binding.bind_cpu_input("x", X)
        binding.bind_output("y")
        misuse(binding, spare)
        opened.run_with_iobinding(binding)

    same_error(run, "RuntimeError", message)


def test_a_binding_serves_only_its_session():
    same_error(lambda ort: session(ort=ort).run_with_iobinding(session(ort=ort).io_binding()), "ValueError")
