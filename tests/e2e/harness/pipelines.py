"""A tiny Whisper, with the files and the ports that Optimum exports."""

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from .cases import parsed

WIDTH, HEADS, VOCABULARY = 96, 2, 80
ENCODER, FIRST_STEP, LATER_STEP = ENTRIES = "encoder_model", "decoder_model", "decoder_with_past_model"
MERGED = "decoder_model_merged"
FLAGS = "--cache 'past_key_values.*=present.*' --state encoder_hidden_states=last_hidden_state"
KINDS = ["decoder.key", "decoder.value", "encoder.key", "encoder.value"]

_rng = np.random.default_rng(7)
_table = _rng.normal(size=(VOCABULARY, WIDTH))
_reals = {name: _rng.normal(size=(WIDTH, WIDTH)) / 8 for name in ("wq", "wk", "wv", "xq", "xk", "xv", "wo")}
_reals |= {"table": _table, "head": _table.T, "wm": _rng.normal(size=(80, WIDTH)), "scale": 0.15}
_reals["nothing"] = np.zeros((0, HEADS, 1, WIDTH // HEADS))
CONSTANTS = {name: np.float32(array) for name, array in _reals.items()} | {
    "in_heads": np.int64([0, 0, HEADS, WIDTH // HEADS]),
    "whole": np.int64([0, 0, WIDTH]),
    "in_spans": np.int64([0, 80, -1, 300]),
    "last": np.int64([3]),
}


def _heads(name, x, weights):
    return f"""{name}_rows = MatMul({x}, {weights})  {name}_cut = Reshape({name}_rows, in_heads)
        {name} = Transpose<perm = [0, 2, 1, 3]>({name}_cut)"""


def _attention(name, x, weights, keys, values):
    return f"""{_heads(f"{name}_q", x, weights)}  {name}_t = Transpose<perm = [0, 1, 3, 2]>({keys})
        {name}_s = MatMul({name}_q, {name}_t)  {name}_l = Mul({name}_s, scale)  {name}_p = Softmax({name}_l)
        {name}_h = MatMul({name}_p, {values})  {name}_b = Transpose<perm = [0, 2, 1, 3]>({name}_h)
        {name}_w = Reshape({name}_b, whole)  {name} = Add({x}, {name}_w)"""


def _step(n, has_past):
    """From input_ids to the logits and the four presents, whose names start with `n`."""
    past = [f'"past_key_values.0.{kind}"' for kind in KINDS]
    if has_past:
        keys = f"""{_heads(f"{n}nk", f"{n}x", "wk")}  {n}k = Concat<axis = 2>({past[0]}, {n}nk)
            {_heads(f"{n}nv", f"{n}x", "wv")}  {n}v = Concat<axis = 2>({past[1]}, {n}nv)
            {n}ek = Identity(nothing)  {n}ev = Identity(nothing)"""
    else:
        keys = " ".join([_heads(f"{n}k", f"{n}x", "wk"), _heads(f"{n}v", f"{n}x", "wv")])
        keys += " " + " ".join(_heads(f"{n}e{c}", "encoder_hidden_states", f"x{c}") for c in "kv")
    return f"""{n}x = Gather(table, input_ids)  {keys}  {_attention(f"{n}a", f"{n}x", "wq", f"{n}k", f"{n}v")}
        {_attention(f"{n}c", f"{n}a", "xq", *(past[2:] if has_past else (f"{n}ek", f"{n}ev")))}
        {n}o = MatMul({n}c, wo)  {n}y = Sin({n}o)  {n}logits = MatMul({n}y, head)"""


def _model(inputs, outputs, nodes):
    model = parsed(f"g ({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {nodes} }}").model
    words = set(nodes.replace(",", " ").replace("(", " ").replace(")", " ").split())
    model.graph.initializer.extend(numpy_helper.from_array(CONSTANTS[n], n) for n in CONSTANTS if n in words)
    return model


def models():
    def ports(prefix, length):
        sizes = [length, length, "frames", "frames"]
        return [
            f'float[batch, {HEADS}, {n}, 48] "{prefix}.0.{kind}"'
            for n, kind in zip(sizes, KINDS, strict=True)
        ]

    def renamed(count):
        names = zip(KINDS[:count], ["k", "v", "ek", "ev"], strict=False)
        return " ".join(f'"present.0.{kind}" = Identity({name})' for kind, name in names)

    def arm(n, has_past):
        return f"{n} () => ({n}logits, {n}k, {n}v, {n}ek, {n}ev) {{ {_step(n, has_past)} }}"

    ids, hidden = "int64[batch, tokens] input_ids", f"float[batch, frames, {WIDTH}] encoder_hidden_states"
    pasts = ports("past_key_values", "past")
    outputs = [f"float[batch, tokens, {VOCABULARY}] logits", *ports("present", "total")]
    encoder = """spans = Reshape(input_features, in_spans)  means = ReduceMean<keepdims = 0>(spans, last)
        rows = Transpose<perm = [0, 2, 1]>(means)  mixed = MatMul(rows, wm)  last_hidden_state = Sin(mixed)"""
    presents = ", ".join(f'"present.0.{kind}"' for kind in KINDS)
    branch = f"""logits, {presents} = If(use_cache_branch)
        <then_branch = {arm("t", True)}, else_branch = {arm("e", False)}>"""
    return {
        ENCODER: _model(
            ["float[batch, 80, time] input_features"],
            [f"float[batch, frames, {WIDTH}] last_hidden_state"],
            encoder,
        ),
        FIRST_STEP: _model([ids, hidden], outputs, f"{_step('', False)} {renamed(4)}"),
        LATER_STEP: _model([ids, *pasts], outputs[:3], f"{_step('', True)} {renamed(2)}"),
        MERGED: _model([ids, hidden, *pasts, "bool[1] use_cache_branch"], outputs, branch),
    }


def save_models(folder):
    for name, model in models().items():
        onnx.save(model, folder / f"{name}.onnx")


def files(folder, names):
    return " ".join(str(folder / f"{name}.onnx") for name in names)


class ByHand:
    """ONNX Runtime, with every tensor carried from run to run."""

    def __init__(self, folder):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.sessions = {
            name: onnxruntime.InferenceSession(folder / f"{name}.onnx", options) for name in ENTRIES
        }
        self.values = {}

    def run(self, entry, **inputs):
        """Gives the first output."""
        session = self.sessions[entry]
        results = session.run(
            None, {port.name: (self.values | inputs)[port.name] for port in session.get_inputs()}
        )
        for port, result in zip(session.get_outputs(), results, strict=True):
            name = port.name.replace("present", "past_key_values")
            self.values[name.replace("last_hidden_state", "encoder_hidden_states")] = result
        return results[0]

    def reorder(self, rows):
        self.values = {name: array[rows] for name, array in self.values.items()}
