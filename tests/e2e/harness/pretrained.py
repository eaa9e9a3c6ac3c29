"""MobileNetV2 and MiniLM with their published weights, which the first run downloads."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
import numpy as np
import onnx
import onnxruntime
import pytest
import tokenizers
from onnx import helper

from .arrays import constant
from .cases import graph

# As the run began: a test may move XDG_CACHE_HOME.
HUB_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ingot" / "hub"
MINILM = ("Xenova/all-MiniLM-L6-v2", "751bff37182d3f1213fa05d7196b954e230abad9")
MOBILENETV2 = ("timm/mobilenetv2_100.ra_in1k", "5afa12513b048c79b9147a5d210e9bdc50035481")


@dataclass(frozen=True)
class Pretrained:
    onnx: Path
    inputs: dict[str, np.ndarray]
    expected: dict[str, np.ndarray]  # by ONNX Runtime

    @classmethod
    def of(cls, path, inputs):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(path, options)
        names = [output.name for output in session.get_outputs()]
        return cls(path, inputs, dict(zip(names, session.run(names, inputs), strict=True)))


def download(model, name):
    """With a commit for its revision, the client asks the hub for nothing that it has."""
    repository, commit = model
    return Path(huggingface_hub.hf_hub_download(repository, name, revision=commit, cache_dir=HUB_CACHE))


def float_tensors(safetensors):
    data = safetensors.read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    body = np.frombuffer(data, np.uint8, offset=start)
    return {
        name: body[slice(*entry["data_offsets"])].view(np.float32).reshape(entry["shape"])
        for name, entry in json.loads(data[8:start]).items()
        if entry.get("dtype") == "F32"
    }


def mobilenetv2_nodes(tensors):
    """The network as timm names its layers."""
    nodes = []

    def add(op_type, *inputs, **attributes):
        nodes.append(helper.make_node(op_type, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def layer(x, conv, norm, stride=1, clips=True):
        filters, channels, size, _ = tensors[f"{conv}.weight"].shape
        groups = filters if channels == 1 else 1
        x = add("Conv", x, f"{conv}.weight", strides=[stride] * 2, pads=[size // 2] * 4, group=groups)
        statistics = (f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var"))
        x = add("BatchNormalization", x, *statistics)
        return add("Clip", x, "zero", "six") if clips else x

    x = layer("image", "conv_stem", "bn1", stride=2)
    x = layer(x, "blocks.0.0.conv_dw", "blocks.0.0.bn1")
    x = layer(x, "blocks.0.0.conv_pw", "blocks.0.0.bn2", clips=False)
    for stage, (blocks, stride) in enumerate([(2, 2), (3, 2), (4, 2), (3, 1), (3, 2), (1, 1)], start=1):
        for index in range(blocks):
            block = f"blocks.{stage}.{index}"
            y = layer(x, f"{block}.conv_pw", f"{block}.bn1")
            y = layer(y, f"{block}.conv_dw", f"{block}.bn2", stride=1 if index else stride)
            y = layer(y, f"{block}.conv_pwl", f"{block}.bn3", clips=False)
            x = add("Add", x, y) if index else y
    x = add("Flatten", add("GlobalAveragePool", layer(x, "conv_head", "bn2")))
    return [
        *nodes,
        helper.make_node("Gemm", [x, "classifier.weight", "classifier.bias"], ["logits"], transB=1),
    ]


@pytest.fixture(scope="session")
def mobilenetv2(tmp_path_factory):
    """From image[1, 3, 224, 224] to logits[1, 1000]."""
    tensors = float_tensors(download(MOBILENETV2, "model.safetensors"))
    values = tensors | {"zero": np.float32(0), "six": np.float32(6)}
    channel, row, column = np.mgrid[:3, :224, :224]
    rings = np.sin(np.hypot(row - 90, column - 130) / (5 + channel))[None].astype(np.float32)
    case = graph(mobilenetv2_nodes(tensors), {name: constant(v) for name, v in values.items()}, image=rings)
    path = tmp_path_factory.mktemp("pretrained") / "mobilenetv2.onnx"
    onnx.save(case.model, path)
    model = Pretrained.of(path, case.inputs)
    assert model.expected["logits"].argmax() == 506  # ImageNet's "coil, spiral"
    return model


@pytest.fixture(scope="session")
def minilm():
    """Its batch_size and sequence_length are free. The inputs are two sentences, and one is padded."""
    tokenizer = tokenizers.Tokenizer.from_file(str(download(MINILM, "tokenizer.json")))
    tokenizer.enable_padding()
    texts = tokenizer.encode_batch(
        ["A compiled model is an ordinary function, with nothing beside it.", "Hello!"]
    )
    inputs = {
        "input_ids": np.int64([text.ids for text in texts]),
        "attention_mask": np.int64([text.attention_mask for text in texts]),
        "token_type_ids": np.int64([text.type_ids for text in texts]),
    }
    return Pretrained.of(download(MINILM, "onnx/model.onnx"), inputs)
