"""skip-padding and --skip-padding: whatever the mask, the answers are those of the whole graph."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import (
    Pair,
    assert_close,
    constant,
    graph,
    ingot,
    ingot_json,
    normal,
    reference,
    refused,
    weights,
)

BATCH, LENGTH, HEADS, WIDTH = 5, 12, 2, 8
SIZE = HEADS * WIDTH
PADDED = np.float32(np.arange(LENGTH) < np.array([[12], [3], [7], [1], [5]]))

# From the scores `s` and the mask to the logits `z`.
ADDED = "z{n} = Add(s{n}, bias)"
FILLED = "z{n} = Where(is_padding, filler, s{n})"
WINDOWED = "w{n} = Add(s{n}, bias)  z{n} = Where(is_near, w{n}, filler)"

MEAN = """masked = Mul(h2, column)  total = ReduceSum(masked, one)  count = ReduceSum(column, one)
          mean = Div(total, count)"""
FIRST = "token = Gather <axis = 1> (h2, first)  label = MatMul(token, wo1)"
OTHER_POOLS = """
    row = Unsqueeze(mask, one)  summed = MatMul(row, h2)
    is_out = Equal(column, nothing)  low = Where(is_out, filler, h2)  largest = ReduceMax(low, one)
    place = ArgMin <axis = 1> (column)  picked = GatherND <batch_dims = 1> (h2, place)"""


def layer(n, logits):
    return f"""
    q{n} = MatMul(h{n}, wq{n})  k{n} = MatMul(h{n}, wk{n})  v{n} = MatMul(h{n}, wv{n})
    qh{n} = Reshape(q{n}, in_heads)  kh{n} = Reshape(k{n}, in_heads)  vh{n} = Reshape(v{n}, in_heads)
    qt{n} = Transpose <perm = [0, 2, 1, 3]> (qh{n})  kt{n} = Transpose <perm = [0, 2, 3, 1]> (kh{n})
    vt{n} = Transpose <perm = [0, 2, 1, 3]> (vh{n})
    s{n} = MatMul(qt{n}, kt{n})  {logits.format(n=n)}  p{n} = Softmax(z{n})  m{n} = MatMul(p{n}, vt{n})
    mt{n} = Transpose <perm = [0, 2, 1, 3]> (m{n})  c{n} = Reshape(mt{n}, merged)
    o{n} = MatMul(c{n}, wo{n})  r{n} = Add(o{n}, h{n})  h{n + 1} = LayerNormalization(r{n}, gain, offset)"""


def encoder(head, outputs, logits=ADDED, filler=-1e4):
    """Two layers. Nothing but the input's own size bounds the logits of the first."""
    near = abs(np.arange(LENGTH)[:, None] - np.arange(LENGTH)) <= 1
    return graph(
        f"""column = Unsqueeze(mask, two)  keys = Unsqueeze(mask, middle)  is_padding = Equal(keys, nothing)
        inverse = Sub(unit, keys)  bias = Mul(inverse, filler)
        {layer(0, logits)} {layer(1, logits)} {head}""",
        {"h0": normal(BATCH, LENGTH, SIZE), "mask": PADDED}
        | {f"w{part}{n}": weights(SIZE, SIZE) for part in "qkvo" for n in range(2)},
        outputs=outputs,
        gain=constant(1 + normal(SIZE) / 4),
        offset=weights(SIZE),
        is_near=constant(near),
        in_heads=[0, 0, HEADS, WIDTH],
        merged=[0, 0, SIZE],
        filler=filler,
        nothing=0.0,
        unit=1.0,
        first=0,
        one=[1],
        two=[2],
        middle=[1, 2],
    )


def odd_masks():
    left = PADDED[:, ::-1].copy()
    left[0] = 0
    left[2, 7:10] = 0
    strange = PADDED.copy()
    strange[0, :9:2] = 0
    strange[1, 1] = 2
    strange[2, 9] = 0.9999
    strange[3, 8] = -0.5
    return [PADDED, np.ones_like(PADDED), left, strange]


def explained(case, flags="", node="MatMul:o0"):
    """Compiles it, and gives what skip-padding says of the node."""
    onnx.save(case.model, "model.onnx")
    report = ingot_json(f"compile model.onnx -o model --dump-code graph --explain {node} {flags}")
    (event,) = (event for event in report["explanations"][0]["events"] if event["pass"] == "skip-padding")
    return event["kind"], event["text"]


def check_masks(case, masks):
    for mask in masks:
        fed = case.fed(mask=mask)
        assert_close(Pair("model").run(fed.inputs), reference(fed), 1e-4, f"under the mask\n{mask}")


def check_nothing_is_read_of_the_padding(case):
    """Only a token that is left out can hold a NaN and spoil nothing: 0 times NaN is NaN."""
    poisoned = np.where(PADDED[..., None] == 0, np.float32("nan"), case.inputs["h0"])
    assert_close(Pair("model").run(case.fed(h0=poisoned).inputs), reference(case), 1e-4)


def test_pooling_and_a_classifier_under_a_finite_mask():
    case = encoder(f"{MEAN} {FIRST}", ["mean", "label"])
    assert explained(case, "--checked")[0] == "padding-skipped"
    shapes = re.findall(r"float32\[(.*)\] = matmul", Path("model.graph").read_text())
    assert sum(shape.startswith("1, ") and "size." in shape for shape in shapes) == 4
    check_masks(case, odd_masks()[:3])

    # These padded keys outweigh their mask.
    loud = case.fed(h0=np.where(PADDED[..., None] == 0, 1e5, 1).astype(np.float32) * case.inputs["h0"])
    assert np.abs(reference(loud)["mean"] - reference(case)["mean"]).max() > 0.1
    check_masks(loud, [PADDED])


def test_free_sizes_and_other_ways_to_pool():
    case = encoder(OTHER_POOLS, ["summed", "largest", "picked"], FILLED, -1e9).freed([BATCH, LENGTH])
    assert explained(case)[0] == "padding-skipped"
    check_masks(case, odd_masks())
    check_masks(case.fed(h0=normal(1, 40, SIZE)), [np.float32([np.arange(40) % 30 < 4])])


def test_a_masked_query_that_sees_only_masked_keys_and_a_branch_after_it():
    branch = """total = ReduceSum <keepdims = 0> (label)  is_high = Greater(total, nothing)
    y = If(is_high) <then_branch = t () => (a) { a = Neg(label) },
                     else_branch = e () => (b) { b = Abs(label) }>"""
    case = encoder(f"{FIRST} {branch}", ["y"], WINDOWED, -1e30)
    assert explained(case)[0] == "padding-skipped"
    check_masks(case, odd_masks())


def test_a_weight_of_zero_meets_no_infinity_that_skipping_made():
    """A dead key's logit becomes -inf, and so a dead query that sees only a window of -inf gets NaN."""
    head = """g = MatMul(h2, wo0)  is_out = Equal(column, nothing)  logits = Where(is_out, filler, g)
        shares = Softmax <axis = 1> (logits)
        of_logits = Mul(shares, logits)  expected = ReduceSum(of_logits, one)
        of_heads = Mul(shares, c1)  pooled = ReduceSum(of_heads, one)
        of_pairs = Mul(p1, w1)  by_query = ReduceMean <keepdims = 0> (of_pairs, last)
        leading = Gather <axis = 2> (by_query, first)"""
    head = "last = Constant <value_ints = [3]> ()  " + head
    logits = "lost{n} = Log(nothing)  w{n} = Add(s{n}, bias)  z{n} = Where(is_near, w{n}, lost{n})"
    case = encoder(head, ["expected", "pooled", "leading"], logits, -1e9)
    assert explained(case, "--disabled-pass templates")[0] == "padding-skipped"
    check_masks(case, [PADDED])


def test_fused_attention_with_quantized_weights():
    case = graph(
        """x = LayerNormalization(h0, gain)  lengths = Cast <to = 6> (mask)
        a = com.microsoft.Attention <num_heads = 2> (x, w, b, lengths)
        dense = DequantizeLinear(codes, scale)  h2 = MatMul(a, dense)
        column = Unsqueeze(mask, two)"""
        + f" {MEAN}",
        h0=normal(BATCH, LENGTH, SIZE),
        mask=PADDED,
        gain=constant(np.ones(SIZE, np.float32)),
        w=weights(SIZE, 3 * SIZE),
        b=weights(3 * SIZE),
        codes=constant(np.int8(normal(SIZE, 32) * 20)),
        scale=0.02,
        one=[1],
        two=[2],
    )
    assert explained(case, node="MatMul:h2")[0] == "padding-skipped"
    check_masks(case, odd_masks())
    check_nothing_is_read_of_the_padding(case)


@pytest.mark.parametrize(
    ("head", "options", "reason"),
    [
        ("y = Neg(h2)", {}, 'the output "y" holds a result for every token'),
        ("y = ReduceMean(h2, one)", {}, '"ReduceMean:y" combines the tokens, and no mask'),
        (f"{MEAN} y = Neg(mean)", {"filler": -30.0}, 'before the node "Softmax:p0" lowers a logit by 30'),
        (f"{MEAN} y = Neg(mean)", {"logits": "z{n} = Neg(s{n})"}, '"Softmax:p0" combines the tokens'),
        ("y, a, b = DynamicQuantizeLinear(h2)", {}, "takes a range of values that includes the padded"),
    ],
    ids=["output", "unmasked-mean", "weak-mask", "unmasked-attention", "dynamic-range"],
)
def test_explain_says_what_is_in_the_way(head, options, reason):
    kind, text = explained(encoder(head, ["y"], **options), "-O2 --disabled-pass templates")
    assert kind == "padding-kept"
    assert reason in text
    assert "read_size" not in Path("model.graph").read_text()


def test_the_flag_gives_zeros_at_every_level():
    case = encoder(MEAN, ["h2", "mean"], filler=-1e30).freed([BATCH, LENGTH])
    Path("options.json").write_text('{"skip-padding": "mask"}')
    assert explained(case, "--config options.json")[0] == "padding-skipped"
    ingot("compile model.onnx -o plain -O0 --skip-padding mask")
    for mask in odd_masks():
        fed = case.fed(mask=mask)
        expected = reference(fed)
        expected["h2"][mask == 0] = 0
        for pair in (Pair("model"), Pair("plain")):
            outputs = pair.run(fed.inputs)
            assert_close(outputs, expected, 1e-4)
            assert not outputs["h2"][mask == 0].any()


def test_the_flag_is_refused_where_it_cannot_hold():
    onnx.save(encoder("y = ReduceMean(h2, one)", ["y"]).model, "model.onnx")
    command = "compile model.onnx -o model --skip-padding"
    refused(f"{command} musk", 'names "musk", but the model has no such input', 'it has "h0", "mask"')
    refused(f"{command} h0", r'\[batch, tokens\], but "h0" has the shape \[5, 12, 16\]')
    refused(f"{command} mask", '"ReduceMean:y" combines the tokens', "--disabled-pass skip-padding")

    onnx.save(graph("y = Neg(x)  z = ReduceSum(mask)", x=normal(3, 4), mask=PADDED).model, "model.onnx")
    refused(f"{command} mask", 'no output and no product with the tokens of "mask"')
