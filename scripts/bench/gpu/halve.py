"""`python -m bench.gpu.halve FROM.onnx TO.onnx` does to a model's file what `half()` does to its module.

Exporting a float16 module would run it, which takes minutes on many CPUs.
"""

import sys

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper


def halve(graph: onnx.GraphProto) -> None:
    attributes = [attribute for node in graph.node for attribute in node.attribute]
    for tensor in [*graph.initializer, *(attribute.t for attribute in attributes if attribute.HasField("t"))]:
        if tensor.data_type == TensorProto.FLOAT:
            halves = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(halves, tensor.name))
    for attribute in attributes:
        if attribute.name == "to" and attribute.i == TensorProto.FLOAT:  # of a Cast
            attribute.i = TensorProto.FLOAT16
    for value in [*graph.input, *graph.output, *graph.value_info]:
        if value.type.tensor_type.elem_type == TensorProto.FLOAT:
            value.type.tensor_type.elem_type = TensorProto.FLOAT16


if __name__ == "__main__":
    model = onnx.load(sys.argv[1])
    halve(model.graph)
    onnx.save(model, sys.argv[2])
