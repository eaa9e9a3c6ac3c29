"""Attention skips the keys that a mask hides, however the mask is spelled, and gives the same answers."""

import json
from pathlib import Path

import numpy as np
import pytest

from harness import assert_close, compile_case, constant, graph, ingot_json, normal, reference

LOWEST = np.finfo(np.float32).min
HEADS, KEY_HEADS, DEPTH, WIDTH = 4, 2, 12, 10

# The queries are the last of the positions. Two heads share each key and value.
SCORES = """
    n = Shape<start = 2, end = 3>(k)  m = Shape<start = 2, end = 3>(q)  keys = Squeeze(n)
    queries = Squeeze(m)  past = Sub(keys, queries)  column = Range(izero, keys, ione)
    own = Range(past, keys, ione)  row = Unsqueeze(own, last)  ahead = Sub(column, row)
    ku = Unsqueeze(k, third)  ke = Expand(ku, twice)  kr = Reshape(ke, key_shape)
    vu = Unsqueeze(v, third)  ve = Expand(vu, twice)  vr = Reshape(ve, value_shape)
    kt = Transpose<perm = [0, 1, 3, 2]>(kr)
"""
CONSTANTS = {
    "izero": 0, "ione": 1, "reach": 20, "block": 32, "last": [-1], "third": [2], "twice": [1, 1, 2, 1, 1],
    "key_shape": [2, HEADS, -1, DEPTH], "value_shape": [2, HEADS, -1, WIDTH], "zero": 0.0, "one": 1.0,
    "scale": 0.25, "minus_inf": -np.inf, "lowest": float(LOWEST), "low": -1e4, "two": 2,
}  # fmt: skip

# From a layer's scores $s to its logits $z, and the same in NumPy. `ahead` is the key minus the query.
SPELLINGS = {
    "causal": (
        "$seen = LessOrEqual(ahead, izero)  $z = Where($seen, $s, minus_inf)",
        lambda s, ahead, x: np.where(ahead <= 0, s, -np.inf),
    ),
    "window": (
        """$far = Abs(ahead)  $out = Greater($far, reach)  $not = Sub(one, kept)  $pad = Mul($not, lowest)
           $bias = Where($out, lowest, $pad)  $z = Add($s, $bias)""",
        lambda s, ahead, x: s + np.where(abs(ahead) > 20, LOWEST, (1 - x["kept"]) * LOWEST),
    ),
    "finite": (
        """$future = Greater(ahead, izero)  $causal = Where($future, low, zero)  $not = Sub(one, kept)
           $pad = Mul($not, low)  $sum = Add($s, $causal)  $z = Add($sum, $pad)""",
        lambda s, ahead, x: s + (ahead > 0) * -1e4 + (1 - x["kept"]) * -1e4,
    ),
    "blocks": (
        """$rows = Div(row, block)  $columns = Div(column, block)  $both = Add($rows, $columns)
           $odd = Mod($both, two)  $seen = Equal($odd, izero)  $z = Where($seen, $s, minus_inf)""",
        lambda s, ahead, x: np.where(checkered(ahead), s, -np.inf),
    ),
    "data": ("$z = Add($s, bias)", lambda s, ahead, x: s + x["bias"]),
}
ZEROES_NAN = {"data"}


def checkered(ahead):
    queries, keys = ahead.shape
    return (np.arange(keys - queries, keys)[:, None] // 32 + np.arange(keys) // 32) % 2 == 0


def inputs(queries, keys):
    """The second sample is padded at both ends, and the data mask has holes and an empty row."""
    kept = np.ones((2, 1, 1, keys), np.float32)
    kept[1, ..., : keys // 5] = kept[1, ..., keys - keys // 3 :] = 0
    bias = np.zeros((1, HEADS, queries, keys), np.float32)
    bias[0, 0, :, keys // 4 : keys // 2] = bias[0, 1, :, 17:] = bias[0, 2, -1] = -np.inf
    bias[0, 3] = normal(queries, keys)
    q, k = normal(2, HEADS, queries, DEPTH), normal(2, KEY_HEADS, keys, DEPTH)
    return {"q": q, "k": k, "v": normal(2, KEY_HEADS, keys, WIDTH), "kept": kept, "bias": bias}


def model(names):
    text = SCORES
    for name in names:
        weights = "Where($bad, zero, $p)" if name in ZEROES_NAN else "Identity($p)"
        layer = f"""$q = Mul(q, by_{name})  $raw = MatMul($q, kt)  $s = Mul($raw, scale)  {SPELLINGS[name][0]}
            $p = Softmax($z)  $bad = IsNaN($p)  $w = {weights}  [{name}] {name} = MatMul($w, vr)  """
        text += layer.replace("$", f"{name}_")
    # Factors of 1 that arrive as data keep the layers' products apart.
    factors = {f"by_{name}": np.float32(1) for name in names}
    return graph(text, inputs(7, 9) | factors | CONSTANTS, outputs=names).freed([7, 9])


def expected(name, x):
    k, v = (np.repeat(x[part], HEADS // KEY_HEADS, 1).astype(np.float64) for part in "kv")
    queries, keys = x["q"].shape[2], k.shape[2]
    ahead = np.arange(keys) - np.arange(keys - queries, keys)[:, None]
    with np.errstate(invalid="ignore"):
        logits = SPELLINGS[name][1](x["q"] @ k.swapaxes(2, 3) / 4, ahead, x)
        powers = np.exp(logits - logits.max(3, keepdims=True))
        weights = powers / powers.sum(3, keepdims=True)
    return ((np.nan_to_num(weights) if name in ZEROES_NAN else weights) @ v).astype(np.float32)


def kernels_named(template):
    return sum(name.startswith(template) for name in json.loads(Path("model.json").read_text())["kernels"])


def check_feed(case, pair, x, flags=""):
    outputs = pair.run(case.inputs | x, flags)
    for name, y in outputs.items():
        # A row that is all padding has its scores rounded by the addition of 10000.
        assert_close({name: y}, {name: expected(name, x)}, 2e-3 if name == "finite" else 1e-5)
    return outputs


def check_outlier_and_nan(case, pair, queries, keys):
    x = inputs(queries, keys)
    x["q"][0, 0, 0, 0], x["k"][0, 0, -1, 0], x["kept"][0, ..., -20:] = 400, 400, 0  # outweighs -10000
    check_feed(case, pair, x)

    x = inputs(queries, keys)
    clean = pair.run(case.inputs | x)
    x["k"][1, :, -keys // 3 + 1 :], x["k"][1, :, 0] = np.nan, np.inf
    x["v"][1, :, -keys // 3 + 1 :], x["v"][1, :, 0] = np.inf, np.nan
    spoiled = pair.run(case.inputs | x)
    own = np.arange(keys - queries, keys)
    sees_a_key = (own >= keys // 5) & (own < keys - keys // 3 + 20)
    for name in {"window", "finite"} & set(clean):
        assert_close({name: spoiled[name][1, :, sees_a_key]}, {name: clean[name][1, :, sees_a_key]})


def test_each_spelling_at_any_size():
    case = model(list(SPELLINGS))
    pair = compile_case(case, "--target llvm")
    for queries, keys in [(1, 1), (10, 10), (1, 100), (129, 129), (3, 1100), (600, 600), (40, 2500)]:
        check_feed(case, pair, inputs(queries, keys))
    for queries, keys in [(150, 150), (6, 30)]:
        check_outlier_and_nan(case, pair, queries, keys)
    for queries in [2, 70]:
        x = case.inputs | inputs(queries, 1300)
        assert_close(pair.run(x, "--threads 1"), pair.run(x, "--threads 3"), 0)


@pytest.mark.parametrize(
    ("flags", "name"), [("--target opencl", "finite"), ("--target llvm --checked", "window")]
)
def test_other_builds_skip_too(flags, name):
    case = model([name])
    pair = compile_case(case, flags)
    assert kernels_named("visibility") == 1
    for queries, keys in [(2, 300), (70, 2200)]:
        check_feed(case, pair, inputs(queries, keys))
    check_outlier_and_nan(case, pair, 150, 150)


def test_a_long_text_stores_no_mask_and_no_rows_of_scores():
    case = model(["window"])
    case.save()
    report = ingot_json(
        "compile model.onnx -o model --target llvm --dim n7=32000 --dim n9=32000 --explain window"
    )
    told = {event["kind"]: event["text"] for event in report["explanations"][0]["events"]}
    assert "skips the tiles" in told["hidden-keys"]
    assert ingot_json("inspect model")["arena_bytes"] < 32000 * 1000
    assert max(step["scratch_bytes"] for step in json.loads(Path("model.json").read_text())["steps"]) < 1e6


def test_weights_may_be_normalised_after_the_product():
    text = "s = MatMul(q, k)  m = ReduceMax(s, last)  d = Sub(s, m)  e = Exp(d)  t = ReduceSum(e, last)"
    text += "  a = MatMul(e, v)  y = Div(a, t)"
    case = graph(text, q=normal(2, 23, 9), k=normal(2, 9, 37), v=normal(2, 37, 11), last=[-1])
    assert_close(compile_case(case, "--target llvm").run(case.inputs), reference(case))
    assert kernels_named("attention") == 1


def test_quantized_attention_is_one_kernel_with_the_same_bits():
    def coded(name, scale, zero):
        values[f"{name}_scale"], values[f"{name}_zero"] = scale, constant(zero, np.uint8)
        text = "$8 = QuantizeLinear($, $_scale, $_zero)  $r = DequantizeLinear($8, $_scale, $_zero)"
        return text.replace("$", name)

    values = {"q": normal(2, 23, 9), "k": normal(2, 9, 37), "v": normal(2, 37, 11), "mask": normal(37)}
    text = f"""{coded("q", 0.03, 120)} {coded("k", 0.03, 131)} {coded("v", 0.03, 125)}
        s = MatMul(qr, kr) {coded("s", 0.1, 128)} z = Add(sr, mask) {coded("z", 0.1, 140)}
        p = Softmax(zr) {coded("p", 1 / 255, 0)} y = MatMul(pr, vr)"""
    case = graph(text, values)
    apart = compile_case(case, "--target llvm --disabled-pass chain-stages", "apart")
    assert_close(compile_case(case, "--target llvm").run(case.inputs), apart.run(case.inputs), 0)
    assert kernels_named("attention") == 1
