"""A case is a small model that spends its time in one operator."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .operands import Array, Operand, constant, given

OPSET = 21  # ONNX Runtime lacks some operators in later ones
OTHER_DOMAINS = {"com.microsoft": 1, "ai.onnx.preview": 1}


@dataclass(frozen=True)
class Case:
    operator: str  # as `ingot inspect --operators` names it
    nodes: Sequence[onnx.NodeProto]
    operands: Mapping[str, Operand]
    outputs: Sequence[str]
    opset: int = OPSET
    ml_opset: int = 4  # the next drops the older operators on trees
    variant: str = ""
    is_comparable: bool = True  # random results are not
    covers: Sequence[str] = field(default=())  # further operators that it spends its time in

    @property
    def title(self) -> str:
        return f"{self.operator}, {self.variant}" if self.variant else self.operator

    def __matmul__(self, variant: str) -> "Case":
        return replace(self, variant=variant)

    def arrays(self) -> dict[str, Array]:
        generator = np.random.default_rng(0)
        return {name: np.asarray(operand.draw(generator)) for name, operand in self.operands.items()}

    def model(self, arrays: Mapping[str, Array], shapes: Mapping[str, Sequence[int | str]]) -> bytes:
        """`shapes` has those of the inputs."""
        inputs = [
            helper.make_value_info(name, type_of(arrays[name], shape)) for name, shape in shapes.items()
        ]
        constants = [numpy_helper.from_array(arrays[name], name) for name in arrays if name not in shapes]
        outputs = [helper.make_empty_tensor_value_info(name) for name in self.outputs]
        opsets = [
            helper.make_opsetid(*pair)
            for pair in ({"": self.opset, "ai.onnx.ml": self.ml_opset} | OTHER_DOMAINS).items()
        ]
        graph = helper.make_graph(self.nodes, "case", inputs, outputs, constants)
        return helper.make_model(graph, opset_imports=opsets, ir_version=11).SerializeToString()


def as_fed(array: Array) -> Any:
    """A map of floats is drawn as a scalar that holds its dict."""
    return array.item() if array.ndim == 0 and isinstance(array.item(), dict) else array


def type_of(array: Array, shape: Sequence[int | str]) -> onnx.TypeProto:
    if not isinstance(entries := as_fed(array), dict):
        return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(array.dtype), shape)
    keys = onnx.TensorProto.STRING if isinstance(next(iter(entries)), str) else onnx.TensorProto.INT64
    return helper.make_map_type_proto(keys, helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, []))


Family = Callable[[int], Iterator[Case]]  # from a factor on the size of each job


def as_operand(value: object) -> Operand:
    """A plain number, list or array is a constant."""
    return value if isinstance(value, Operand) else constant(given(value))


def op(operator: str, *operands: object, outputs: int = 1, opset: int = OPSET, **attributes: Any) -> Case:
    """One node. None leaves an input out."""
    domain, _, name = operator.rpartition(".")
    inputs = ["" if operand is None else f"x{i}" for i, operand in enumerate(operands)]
    results = [f"y{i}" for i in range(outputs)]
    node = helper.make_node(name, inputs, results, domain=domain, **attributes)
    named = {name: as_operand(operand) for name, operand in zip(inputs, operands, strict=True) if name}
    return Case(operator, [node], named, results, opset)


def ms(name: str, *operands: object, **options: Any) -> Case:
    return op(f"com.microsoft.{name}", *operands, **options)


def graph(operators: str, text: str, **operands: object) -> Case:
    """Nodes in ONNX's text syntax, whose result is `y`. The first of `operators` gives the title."""
    operator, *others = operators.split()
    nodes = onnx.parser.parse_graph(f"case () => () {{ {text} }}").node
    named = {name: as_operand(operand) for name, operand in operands.items()}
    return Case(operator, list(nodes), named, ["y"], OPSET, covers=others)
