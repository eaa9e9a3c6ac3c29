"""The names of ingot.onnxruntime, against ONNX Runtime's."""

import enum
import importlib
import inspect
import types

import onnxruntime
import pytest

import ingot.onnxruntime as ours
from harness.stand_in import errors_of, same_error, same_result
from ingot.onnxruntime.transformers.io_binding_helper import TypeHelper


def public(holder):
    return {name for name in dir(holder) if not name.startswith("_")}


def test_it_has_every_public_name():
    theirs = {
        name for name in public(onnxruntime) if not isinstance(getattr(onnxruntime, name), types.ModuleType)
    }
    assert theirs - public(ours) == {"import_capi_exception"}
    assert ours.__version__ == onnxruntime.__version__


@pytest.mark.parametrize(
    "name", ["InferenceSession", "IOBinding", "OrtValue", "OrtDevice", "SessionOptions", "RunOptions"]
)
def test_a_class_has_every_member_with_the_same_parameters(name):
    our_class, their_class = getattr(ours, name), getattr(onnxruntime, name)
    assert public(their_class) <= public(our_class)

    def parameters(function):
        return [
            (each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()
        ]

    for member in public(their_class) - {"run_with_ortvaluevector"}:
        if inspect.isfunction(theirs := getattr(their_class, member)) or inspect.ismethod(theirs):
            assert parameters(getattr(our_class, member)) == parameters(theirs), member


def test_enums_have_the_same_members():
    names = [name for name in ours.__all__ if isinstance(getattr(ours, name), enum.EnumType)]
    assert len(names) > 10
    for name in names:
        same_result(
            lambda ort, name=name: {
                key: (int(member), str(member), repr(member))
                for key, member in getattr(ort, name).__members__.items()
            }
        )


@pytest.mark.parametrize("path", ["onnxruntime_pybind11_state", "_pybind_state"])
def test_exceptions_are_where_programs_import_them_from(path):
    def exceptions(ort):
        members = vars(importlib.import_module(f"{ort.__name__}.capi.{path}")).items()
        return {
            name: kind.__bases__
            for name, kind in members
            if isinstance(kind, type) and issubclass(kind, Exception)
        }

    assert "InvalidArgument" in same_result(exceptions)


def test_functions_answer_as_a_build_for_the_cpu_does():
    same_result(lambda ort: [ort.get_device(), ort.get_all_providers(), ort.has_collective_ops()])
    same_result(lambda ort: [(each.ep_name, int(each.device.type)) for each in ort.get_ep_devices()])
    same_error(lambda ort: ort.set_default_logger_severity(5), "RuntimeError")
    assert ours.get_available_providers() == ["CPUExecutionProvider"]


@pytest.mark.parametrize("name", ["cpu", "cuda", "dml", "cann", "gpu", "npu"])
def test_a_device_can_be_described(name):
    def describe(ort):
        device = ort.OrtDevice.make(name, 1)
        return device.device_id(), device.device_type(), device.device_vendor_id(), device.device_mem_type()

    same_result(describe)


@pytest.mark.parametrize(
    "use",
    [
        lambda: ours.LoraAdapter(),
        lambda: ours.AdapterFormat.read_adapter("a"),
        lambda: ours.ModelCompiler(None, "a"),
        lambda: ours.SparseTensor.sparse_coo_from_numpy(),
        lambda: ours.register_execution_provider_library("a", "b"),
        lambda: ours.SessionOptions().register_custom_ops_library("a.so"),
        lambda: ours.RunOptions().add_active_adapter(None),
    ],
)
def test_what_is_missing_says_so(use):
    with pytest.raises(errors_of(ours).Fail, match="is not supported by Ingot"):
        use()


def test_the_type_helper_translates_types():
    assert TypeHelper.ort_type_to_numpy_type("tensor(double)").__name__ == "float64"
    assert TypeHelper.ort_type_to_onnx_type("tensor(bfloat16)") == 16
    with pytest.raises(ValueError, match="NumPy has no type"):
        TypeHelper.ort_type_to_numpy_type("tensor(bfloat16)")
