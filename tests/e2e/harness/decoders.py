"""One small language model, with its attention and its cache spelled in each way that exporters use."""

from ctypes import POINTER, c_float, cast

import numpy as np
import onnx

from .arrays import constant
from .cases import Case, graph
from .checks import reference

HEADS, SHARED_HEADS, WIDTH, VOCABULARY = 4, 2, 16, 50
LONGEST = 300
CACHE_FLAG = "--cache past.*=present.*"

HEADS_FIRST = """
    q4 = Reshape(q, in_heads)  qh = Transpose <perm = [0, 2, 1, 3]> (q4)
    k4 = Reshape(k, in_heads)  kh = Transpose <perm = [0, 2, 1, 3]> (k4)
    v4 = Reshape(v, in_heads)  vh = Transpose <perm = [0, 2, 1, 3]> (v4)"""
MERGED = "yt = Transpose <perm = [0, 2, 1, 3]> (yh)  y = Reshape(yt, merged)"
STANDARD_ROTARY = """
    qr = RotaryEmbedding(qh, cosines, sines, position_ids)
    kr = RotaryEmbedding(kh, cosines, sines, position_ids)"""


def exported_rotary(x):
    return f"""
    {x}0, {x}1 = Split <axis = 3, num_outputs = 2> ({x}h)  {x}n = Neg({x}1)
    {x}t = Concat <axis = 3> ({x}n, {x}0)
    {x}c = Mul({x}h, cos)  {x}s = Mul({x}t, sin)  {x}r = Add({x}c, {x}s)"""


def exported_cache(part, entries):
    return f"""
    "present.{part}" = Concat <axis = 2> ("past.{part}", {entries})
    {part}5 = Unsqueeze("present.{part}", two)  {part}e = Expand({part}5, repeats)
    {part}s = Reshape({part}e, repeated)"""


SPELLINGS = {
    "exported": f"""{HEADS_FIRST}
    places = Unsqueeze(position_ids, one)
    c = Gather(cosines, places)  cos = Concat <axis = 3> (c, c)
    s = Gather(sines, places)  sin = Concat <axis = 3> (s, s)
    {exported_rotary("q")} {exported_rotary("k")}
    {exported_cache("key", "kr")} {exported_cache("value", "vh")}
    counts = CumSum(attention_mask, last)  seen = Unsqueeze(counts, middle)
    own = Unsqueeze(places, three)  next = Add(own, one)  is_visible = LessOrEqual(seen, next)
    bias = Where(is_visible, nothing, hidden)
    turned = Transpose <perm = [0, 1, 3, 2]> (keys)  raw = MatMul(qr, turned)  scaled = Mul(raw, scale)
    scores = Add(scaled, bias)  shares = Softmax(scores)  yh = MatMul(shares, values) {MERGED}""",
    "standard": f"""{HEADS_FIRST} {STANDARD_ROTARY}
    yh, "present.key", "present.value" = Attention <is_causal = 1>
        (qr, kr, vh, "", "past.key", "past.value")
    {MERGED}""",
    "scattered": f"""{HEADS_FIRST} {STANDARD_ROTARY}
    starts = ReduceMin <keepdims = 0> (position_ids, one)
    lengths = ReduceSum <keepdims = 0> (attention_mask, one)
    "present.key" = TensorScatter("past.key", kr, starts)
    "present.value" = TensorScatter("past.value", vh, starts)
    yh = Attention <is_causal = 1> (qr, "present.key", "present.value", "", "", "", lengths) {MERGED}""",
    "contrib": f"""
    lengths = ReduceSum <keepdims = 0> (attention_mask, one)  ends = Sub(lengths, one)
    ends32 = Cast <to = 6> (ends)
    size = Shape <start = 1> (attention_mask)  total = Cast <to = 6> (size)
    y, "present.key", "present.value" = com.microsoft.GroupQueryAttention
        <num_heads = {HEADS}, kv_num_heads = {SHARED_HEADS}, do_rotary = 1>
        (q, k, v, "past.key", "past.value", ends32, total, cosines, sines)""",
}


def host_array(tensor):
    """A copy of a float32 tensor that may have strides."""
    shape = tensor.shape[: tensor.ndim]
    elements = cast(tensor.data, POINTER(c_float))
    if not tensor.strides:
        return np.ctypeslib.as_array(elements, shape).copy()
    first = np.ctypeslib.as_array(elements, (1,))
    strides = tensor.strides[: tensor.ndim]
    return np.lib.stride_tricks.as_strided(first, shape, [4 * stride for stride in strides]).copy()


def step_inputs(text, start, end):
    """What takes the tokens from `start` to `end` of each row of `text`, but for the caches."""
    return {
        "input_ids": np.ascontiguousarray(text[:, start:end]),
        "position_ids": np.tile(np.arange(start, end), (len(text), 1)),
        "attention_mask": np.ones((len(text), end), np.int64),
    }


def caches(batch, length):
    return {
        f"past.{part}": np.zeros((batch, SHARED_HEADS, length, WIDTH), np.float32)
        for part in ("key", "value")
    }


def decoder(spelling, has_fixed_cache=False):
    random = np.random.default_rng(0)
    size = HEADS * WIDTH
    shapes = {"wq": (size, size), "wk": (size, size // 2), "wv": (size, size // 2), "wo": (size, VOCABULARY)}
    angles = np.arange(LONGEST)[:, None] * 0.5 ** np.arange(WIDTH // 2)
    floats = {name: random.normal(0, 0.15, shape) for name, shape in shapes.items()} | {
        "table": random.normal(size=(VOCABULARY, size)),
        "cosines": np.cos(angles),
        "sines": np.sin(angles),
        "scale": WIDTH**-0.5,
        "nothing": 0,
        "hidden": -np.inf,
    }
    case = graph(
        f"""x = Gather(table, input_ids)  q = MatMul(x, wq)  k = MatMul(x, wk)  v = MatMul(x, wv)
        {SPELLINGS[spelling]}
        logits = MatMul(y, wo)""",
        step_inputs(np.zeros((1, 1), np.int64), 0, 1)
        | caches(1, LONGEST)
        | {name: constant(np.float32(value)) for name, value in floats.items()},
        outputs=["logits", "present.key", "present.value"],
        opset=24 if spelling == "scattered" else 23,
        in_heads=[0, 0, -1, WIDTH],
        merged=[0, 0, size],
        repeats=[1, 1, HEADS // SHARED_HEADS, 1, 1],
        repeated=[0, HEADS, -1, WIDTH],
        one=[1],
        two=[2],
        three=[3],
        middle=[1, 2],
        last=1,
    )
    names = {"input_ids": "sequence", "position_ids": "sequence", "attention_mask": "total"}
    for port in case.model.graph.input:
        dims = port.type.tensor_type.shape.dim
        dims[0].dim_param = "batch"
        if port.name in names:
            dims[1].dim_param = names[port.name]
        elif not has_fixed_cache:
            dims[2].dim_param = "past"
    for port in case.model.graph.output:
        port.type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, None))
    return case


def whole_answer(text):
    """ONNX Runtime's logits and caches for all of `text` at once."""
    return reference(
        Case(decoder("exported").model, step_inputs(text, 0, text.shape[1]) | caches(len(text), 0))
    )
