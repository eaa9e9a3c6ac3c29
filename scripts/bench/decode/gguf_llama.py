"""A Llama-style model as llama.cpp takes it: in GGUF, quantized by llama.cpp itself."""

from pathlib import Path
from typing import Any

import gguf

from .engines import import_llama_cpp


def paired(projection: Any, heads: int) -> Any:
    """`transformers` rotates the two halves of a head against each other, and llama.cpp its neighbours."""
    return projection.weight.unflatten(0, (heads, 2, -1)).transpose(1, 2).flatten(0, 2)


def write_gguf(llama: Any, path: Path) -> None:
    """In float32, and without a tokenizer."""
    config = llama.config
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_theta)

    # The head is written even if it is the table of embeddings, so that llama.cpp may repack it.
    weights = llama.state_dict()
    for number, layer in enumerate(llama.model.layers):
        attention, name = layer.self_attn, f"model.layers.{number}.self_attn"
        weights[f"{name}.q_proj.weight"] = paired(attention.q_proj, config.num_attention_heads)
        weights[f"{name}.k_proj.weight"] = paired(attention.k_proj, config.num_key_value_heads)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in weights.items():
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.numpy())

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize_gguf(source: Path, destination: Path) -> None:
    """To Q4_0 throughout, like the ONNX files. By default the head would get 8 bits, and be slower."""
    api = import_llama_cpp()
    options = api.llama_model_quantize_default_params()
    options.ftype, options.pure = api.LLAMA_FTYPE_MOSTLY_Q4_0, True
    if api.llama_model_quantize(bytes(source), bytes(destination), options) != 0:
        raise RuntimeError(f"llama.cpp cannot quantize {source}")
