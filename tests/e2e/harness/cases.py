"""A model with inputs for it, and short ways to write one.

In `op` and `graph`, a NumPy array is an input of the model. A number, a list, `constant(...)` and
`weights(...)` are initializers.
"""

import copy
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .arrays import Constant, constant, save_npz

OPSET = 21


@dataclass(frozen=True)
class Case:
    model: onnx.ModelProto
    inputs: dict[str, np.ndarray]

    @property
    def title(self):
        """Such as Conv-1x3x9x11, for the names of tests."""
        operators = "+".join(node.op_type for node in self.model.graph.node[:4])
        shapes = ("x".join(map(str, array.shape)) or "scalar" for array in self.inputs.values())
        return "-".join([operators, *shapes])

    def save(self, model="model.onnx", inputs="inputs.npz"):
        onnx.save(self.model, model)
        save_npz(inputs, self.inputs)

    def fed(self, **inputs):
        """The same model with other inputs."""
        return replace(self, inputs=self.inputs | {name: np.asarray(array) for name, array in inputs.items()})

    def freed(self, sizes=True):
        """Renames each input dimension of one of these sizes, 7 to the free "n7". True means all but 1."""
        model = copy.deepcopy(self.model)
        for value in model.graph.input:
            for dim in value.type.tensor_type.shape.dim:
                if dim.dim_value > 1 if sizes is True else dim.dim_value in sizes:
                    dim.dim_param = f"n{dim.dim_value}"
        for value in model.graph.output:
            value.ClearField("type")
        return replace(self, model=with_output_types(model))


def op(op_type, *operands, outputs=1, opset=OPSET, domain=None, **attributes):
    """One node, from x0, x1, ... to y0, y1, ... None leaves an optional operand out."""
    names = ["" if operand is None else f"x{index}" for index, operand in enumerate(operands)]
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(op_type, names, results, name=op_type.lower(), domain=domain, **attributes)
    values = {name: operand for name, operand in zip(names, operands, strict=True) if name}
    return graph([node], values, opset=opset)


def graph(nodes, values=None, /, *, outputs=None, opset=OPSET, **named_values):
    """Nodes in ONNX's text syntax, or a list of them. Unless named, the outputs are what no node reads."""
    if isinstance(nodes, str):
        nodes = onnx.parser.parse_graph(f"g () => () {{ {nodes} }}").node
    if outputs is None:
        read = set(names_read(nodes))
        outputs = [name for node in nodes for name in node.output if name and name not in read]

    inputs, initializers = {}, []
    for name, value in {**(values or {}), **named_values}.items():
        if isinstance(value, np.ndarray | np.generic):
            inputs[name] = np.asarray(value)
        else:
            array = (value if isinstance(value, Constant) else constant(value)).array
            initializers.append(numpy_helper.from_array(array, name))

    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
        for name, array in inputs.items()
    ]
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    opsets = [helper.make_opsetid("", opset)]
    opsets += [helper.make_opsetid(domain, 1) for domain in sorted({node.domain for node in nodes} - {""})]
    model = helper.make_model(
        helper.make_graph(nodes, "test", declared, results, initializers),
        opset_imports=opsets,
        ir_version=max(helper.find_min_ir_version_for(opsets[:1], ignore_unknown=True), 8),
    )
    return Case(with_output_types(model), inputs)


def parsed(text, /, **inputs):
    """A whole graph in ONNX's text syntax, for when its declarations matter."""
    return Case(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : {OPSET}]> {text}'), inputs)


def together(*cases):
    """Cases of one opset side by side, to compile them at once. Names start with their position."""
    whole = copy.deepcopy(cases[0].model)
    whole.graph.CopyFrom(onnx.GraphProto(name="test"))
    inputs = {}
    for position, case in enumerate(cases):
        assert case.model.opset_import == whole.opset_import
        prefix = f"{position}.{case.model.graph.node[0].op_type}."
        whole.graph.MergeFrom(onnx.compose.add_prefix_graph(case.model.graph, prefix))
        inputs |= {prefix + name: array for name, array in case.inputs.items()}
    return Case(whole, inputs)


def names_read(nodes):
    for node in nodes:
        yield from node.input
        for attribute in node.attribute:
            yield from names_read(attribute.g.node)


def with_output_types(model):
    """Declares the outputs as far as ONNX can infer them, and leaves the rest of the graph to Ingot."""
    inferred = onnx.shape_inference.infer_shapes(model).graph
    types = {value.name: value.type for value in [*inferred.output, *inferred.input]}
    for tensor in inferred.initializer:
        types[tensor.name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
    for value in model.graph.output:
        if types[value.name].WhichOneof("value"):
            value.type.CopyFrom(types[value.name])
    return model
