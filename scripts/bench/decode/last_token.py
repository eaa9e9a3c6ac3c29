"""Generating text needs the logits of a prompt's last token only, and llama.cpp computes no others."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def keep_last_logits(model: onnx.ModelProto) -> None:
    """Slices the hidden states before the head, as `logits_to_keep=1` does in `transformers`."""
    graph = model.graph
    position, head = next((i, node) for i, node in enumerate(graph.node) if "logits" in node.output)
    bounds = {"last/start": -1, "last/end": np.iinfo(np.int64).max, "last/axis": 1}
    graph.initializer.extend(numpy_helper.from_array(np.array([x]), name) for name, x in bounds.items())
    graph.node.insert(position, helper.make_node("Slice", [head.input[0], *bounds], ["last"]))
    head.input[0] = "last"
    graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1
