"""Reads a node test, and compares outputs as ONNX's own runner does."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from harness import Case

FOLDER = Path(onnx.__file__).parent / "backend" / "test" / "data" / "node"
NAMES = sorted(folder.name.removeprefix("test_") for folder in FOLDER.iterdir())


@dataclass(frozen=True)
class NodeTest:
    path: Path
    model: onnx.ModelProto

    @classmethod
    def named(cls, name):
        path = FOLDER / f"test_{name}" / "model.onnx"
        return cls(path, onnx.load(path))

    @property
    def has_plain_types(self):
        """Whether it takes and gives only tensors of NumPy's numbers and booleans."""
        types = {
            value.type.tensor_type.elem_type for value in [*self.model.graph.input, *self.model.graph.output]
        }
        return all(0 < code <= onnx.TensorProto.UINT64 and code != onnx.TensorProto.STRING for code in types)

    def case(self):
        return Case(self.model, self._arrays("input", self.model.graph.input))

    def expected(self):
        return self._arrays("output", self.model.graph.output)

    def _arrays(self, role, values):
        return {
            value.name: read_array(self.path.parent / "test_data_set_0" / f"{role}_{position}.pb")
            for position, value in enumerate(values)
        }


def read_array(path):
    """In a type that .npz files hold: bfloat16 becomes float32, as it does in Ingot's outputs."""
    tensor = onnx.load_tensor(path)
    array = numpy_helper.to_array(tensor)
    if tensor.data_type == onnx.TensorProto.STRING:
        return array.astype(str)
    return array.astype(np.float32) if tensor.data_type == onnx.TensorProto.BFLOAT16 else array


def assert_matches(actual, expected):
    assert actual.keys() == expected.keys()
    for name, wanted in expected.items():
        if wanted.dtype.kind == "f":
            np.testing.assert_allclose(actual[name], wanted, rtol=1e-3, atol=1e-7, err_msg=name, strict=True)
        elif wanted.dtype.kind in "OU":
            assert actual[name].tolist() == wanted.tolist(), name
        else:
            np.testing.assert_array_equal(actual[name], wanted, err_msg=name, strict=True)
