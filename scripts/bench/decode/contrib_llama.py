"""A Llama-style model in the com.microsoft operators that ONNX Runtime has its fastest kernels for."""

from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import ArrayLike
from onnx import TensorProto, helper, numpy_helper

from .models import PAST, PRESENT

CONTRIB = "com.microsoft"


class Writer:
    def __init__(self, epsilon: float) -> None:
        self.epsilon = epsilon
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, value: ArrayLike) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.constants)}"))
        return str(self.constants[-1].name)

    def node(self, op: str, *inputs: str, output: str = "", more: tuple[str, ...] = (), **fields: Any) -> str:
        """Returns the first output."""
        name = f"{op}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [output or name, *more], name, **fields))
        return output or name

    def linear(self, x: str, *layers: Any, output: str = "") -> str:
        weights = torch.cat([layer.weight for layer in layers]).T
        return self.node("MatMul", x, self.constant(weights.numpy()), output=output)

    def add_and_norm(self, x: str, skip: str, norm: Any) -> tuple[str, str]:
        """Returns the normalized sum, and the sum."""
        total, gain = f"sum_{len(self.nodes)}", self.constant(norm.weight.numpy())
        op = "SkipSimplifiedLayerNormalization"
        return self.node(op, x, skip, gain, more=("", "", total), domain=CONTRIB, epsilon=self.epsilon), total

    def lengths(self) -> tuple[str, str]:
        """Each sample's last position, and the length of the longest, as GroupQueryAttention takes them."""
        one = self.constant(np.int64(1))
        counts = self.node("ReduceSum", "attention_mask", self.constant(np.array([1])), keepdims=0)
        last = self.node("Cast", self.node("Sub", counts, one), to=TensorProto.INT32)
        total = self.node("Gather", self.node("Shape", "attention_mask"), one)
        return last, self.node("Cast", total, to=TensorProto.INT32)


def contrib_llama(llama: Any) -> onnx.ModelProto:
    """The output is the logits, or the hidden states of a model that has no head."""
    config, body = llama.config, llama.base_model
    w = Writer(config.rms_norm_eps)
    angles = torch.outer(torch.arange(config.max_position_embeddings), body.rotary_emb.inv_freq)
    tables = w.constant(angles.cos().numpy()), w.constant(angles.sin().numpy())
    lengths = w.lengths()

    norms = [layer.input_layernorm for layer in body.layers] + [body.norm]
    total = w.node("Gather", w.constant(body.embed_tokens.weight.numpy()), "input_ids")
    x = w.node("SimplifiedLayerNormalization", total, w.constant(norms[0].weight.numpy()), epsilon=w.epsilon)
    caches = [(f"{number}.key", f"{number}.value") for number in range(len(body.layers))]
    for layer, parts, next_norm in zip(body.layers, caches, norms[1:], strict=True):
        attention, mlp = layer.self_attn, layer.mlp
        heads = w.linear(x, attention.q_proj, attention.k_proj, attention.v_proj)
        x = w.node(
            "GroupQueryAttention",
            *(heads, "", "", *(PAST + part for part in parts), *lengths, *tables),
            more=tuple(PRESENT + part for part in parts),
            domain=CONTRIB,
            num_heads=config.num_attention_heads,
            kv_num_heads=config.num_key_value_heads,
            do_rotary=1,
        )
        x, total = w.add_and_norm(w.linear(x, attention.o_proj), total, layer.post_attention_layernorm)
        gate = w.linear(x, mlp.gate_proj)
        x = w.node("Mul", w.node("Mul", gate, w.node("Sigmoid", gate)), w.linear(x, mlp.up_proj))
        x, total = w.add_and_norm(w.linear(x, mlp.down_proj), total, next_norm)
    if llama is body:
        output, width = w.node("Identity", x, output="hidden_states"), config.hidden_size
    else:
        output, width = w.linear(x, llama.lm_head, output="logits"), config.vocab_size

    port = helper.make_tensor_value_info

    def cache_ports(prefix: str, length: str) -> list[onnx.ValueInfoProto]:
        shape = ["batch", config.num_key_value_heads, length, config.head_dim]
        return [port(prefix + part, TensorProto.FLOAT, shape) for parts in caches for part in parts]

    inputs = [
        port("input_ids", TensorProto.INT64, ["batch", "sequence"]),
        port("attention_mask", TensorProto.INT64, ["batch", "total"]),
        *cache_ports(PAST, "past"),
    ]
    outputs = [port(output, TensorProto.FLOAT, ["batch", "sequence", width]), *cache_ports(PRESENT, "kept")]
    graph = helper.make_graph(w.nodes, "llama", inputs, outputs, w.constants)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(CONTRIB, 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)
