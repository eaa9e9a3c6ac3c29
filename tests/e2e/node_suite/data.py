"""Has ONNX generate its node tests, and compares outputs as ONNX's own runner does."""

import copy
import warnings
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.loader import load_node_model_tests

from harness import Case
from harness.arrays import spelled
from harness.narrow import as_written

with warnings.catch_warnings(action="ignore"):  # some overflow or divide by zero on purpose
    GENERATED = {test.name.removeprefix("test_"): test for test in load_node_model_tests()}
NAMES = sorted(GENERATED)


@dataclass(frozen=True)
class NodeTest:
    model: onnx.ModelProto
    inputs: list
    outputs: list
    rtol: float
    atol: float

    @classmethod
    def named(cls, name):
        test = GENERATED[name]
        ((inputs, outputs),) = test.data_sets
        return cls(copy.deepcopy(test.model), inputs, outputs, test.rtol, test.atol)

    @property
    def has_plain_types(self):
        """Whether it takes and gives only tensors of NumPy's numbers and booleans."""
        types = {
            value.type.tensor_type.elem_type for value in [*self.model.graph.input, *self.model.graph.output]
        }
        return all(0 < code <= onnx.TensorProto.UINT64 and code != onnx.TensorProto.STRING for code in types)

    def case(self):
        return Case(self.model, arrays_of(self.model.graph.input, self.inputs))

    def expected(self):
        return arrays_of(self.model.graph.output, self.outputs)

    def assert_matches(self, actual, expected=None):
        """To the test's own tolerances, which ONNX widens to two last places for bfloat16."""
        expected = self.expected() if expected is None else expected
        assert actual.keys() == expected.keys()
        types = {output.name: output.type.tensor_type.elem_type for output in self.model.graph.output}
        for name, wanted in expected.items():
            if wanted.dtype.kind == "f":
                is_coarse = types.get(name) == onnx.TensorProto.BFLOAT16
                rtol = max(self.rtol, 2**-6) if is_coarse else self.rtol
                np.testing.assert_allclose(actual[name], wanted, rtol, self.atol, err_msg=name, strict=True)
            elif wanted.dtype.kind in "OU":
                assert actual[name].tolist() == wanted.tolist(), name
            else:
                np.testing.assert_array_equal(actual[name], wanted, err_msg=name, strict=True)


def suits_standalone(name):
    """Whether it has only tensors, and needs no text library."""
    graph = GENERATED[name].model.graph
    has_only_tensors = all(value.type.HasField("tensor_type") for value in [*graph.input, *graph.output])
    return has_only_tensors and not name.startswith(("string_", "strnorm", "regex_"))


def types_of(arrays):
    return {name: (array.dtype, array.shape) for name, array in arrays.items()}


def arrays_of(values, data):
    named = {value.name: datum for value, datum in zip(values, data, strict=True)}
    return {name: plain_array(datum) for name, datum in spelled(named).items()}


def plain_array(datum):
    """In a type that .npz files hold: those of ml_dtypes are widened, as they are in Ingot's outputs."""
    tensor = datum if isinstance(datum, onnx.TensorProto) else numpy_helper.from_array(np.asarray(datum))
    array = numpy_helper.to_array(tensor)
    if tensor.data_type == onnx.TensorProto.STRING:
        return array.astype(str)
    return as_written(array)
