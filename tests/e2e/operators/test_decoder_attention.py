"""Shared buffers, beams and scores in ONNX Runtime's attention operators that take a mask."""

from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto

from cuda_rig.runtime import Model, Tensor
from harness import assert_close, check, compile_case, integers, normal, op, reference, refused, weights
from harness.checks import check_with_opencl
from harness.decoders import host_array
from harness.sweeps import side_by_side

pytestmark = pytest.mark.usefixtures("hurried_pocl")


def microsoft(name, *operands, **attributes):
    case = op(name, *operands, domain="com.microsoft", num_heads=2, **attributes)
    for qk in case.model.graph.output[3:]:  # ONNX Runtime does not infer its type
        qk.type.tensor_type.elem_type = TensorProto.FLOAT
    return case


def tokens(count):
    """Queries, keys and values for a batch of 6, in 2 heads of 8."""
    return [normal(6, count, 16) for _ in range(3)]


def buffers():
    return normal(6, 2, 11, 8), normal(6, 2, 11, 8)


def beams():
    """For 2 samples of 3 beams."""
    return integers(2, 3, 11, low=0, high=3, dtype=np.int32)


def mask(keys):
    ones = integers(6, keys, low=0, high=2, dtype=np.int32)
    ones[:, 0] = 1
    return ones


def multi_head(count, past, *, bias=None, mask=None, scores=None, indirection=None, outputs=3, **attributes):
    operands = *tokens(count), bias, mask, scores, *buffers(), np.int32([past]), indirection
    return microsoft("MultiHeadAttention", *operands, outputs=outputs, **attributes)


def decoder_masked(past, *, mask=None, scores=None, width=None, indirection=None, bias=None, **attributes):
    operands = *tokens(1), mask, scores, *buffers(), np.int32([past]), width, indirection, bias
    options = {"past_present_share_buffer": 1, "outputs": 3} | attributes
    return microsoft("DecoderMaskedMultiHeadAttention", *operands, **options)


def test_shared_buffers_and_beams():
    cases = [
        multi_head(5, 0, unidirectional=1, indirection=beams(), scores=normal(6, 2, 5, 5)),
        multi_head(5, 6, unidirectional=1, bias=weights(48), mask=mask(11)),
        multi_head(1, 4, indirection=beams(), scores=normal(6, 2, 1, 5), outputs=4),
        decoder_masked(4, scores=normal(6, 2, 1, 5), bias=weights(48), scale=0.3),
        decoder_masked(10, mask=mask(11), width=np.int32([3]), indirection=beams(), output_qk=1, outputs=4),
    ]
    check_with_opencl(side_by_side(cases), free=[5, 6, 11])


def test_scores_and_cross_attention():
    cross = normal(6, 1, 16), *buffers()
    cases = [
        microsoft("MultiHeadAttention", *tokens(5), None, mask(5), normal(1, 2, 5, 5), outputs=4),
        microsoft("MultiHeadAttention", *cross, *[None] * 5, np.int32([3]), beams()),
        microsoft("DecoderMaskedMultiHeadAttention", *cross, mask(11), *[None] * 6, weights(48)),
    ]
    check(side_by_side(cases), bind=True, free=[5, 11])


def test_keys_that_lie_ahead_score_the_lowest_float():
    case = microsoft("MultiHeadAttention", *tokens(5), unidirectional=1, outputs=4)
    actual, expected = compile_case(case).run(case.inputs)["y3"], reference(case)["y3"]
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=1e-5)


def test_a_length_that_is_data_leaves_attention_one_kernel():
    case = decoder_masked(4, mask=mask(5), scores=normal(1, 2, 1, 5), indirection=beams()).freed([5, 11])
    compile_case(case, "--target llvm")
    assert '"attention_' in Path("model.json").read_text()


def test_a_context_keeps_a_shared_buffer():
    case = decoder_masked(0, indirection=beams())
    pair = compile_case(case, "--target llvm --cache x5=y1 --cache x6=y2")
    with Model(pair) as model:
        for past in range(4):
            new = dict(zip(["x0", "x1", "x2"], tokens(1), strict=True))
            case = case.fed(**new, x7=np.int32([past]))
            expected = reference(case)
            given = [*new.values(), Tensor(), Tensor(), case.inputs["x7"], case.inputs["x9"]]
            y = model.run(given, [Tensor() for _ in range(3)])[0]
            assert_close({"y": host_array(y)}, {"y": expected["y0"]}, what=f"of token {past}")
            case = case.fed(x5=expected["y1"], x6=expected["y2"])


def projecting(*rest, **attributes):
    return microsoft("Attention", normal(1, 5, 8), weights(8, 24), weights(24), *rest, **attributes)


def test_sharing_options_that_have_no_buffer_to_share():
    past = normal(2, 1, 2, 7, 4)
    cases = [projecting(past_present_share_buffer=1), projecting(None, past, None, np.int32([3]), outputs=2)]
    check(side_by_side(cases))


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (projecting(np.ones((1, 1, 5, 5), np.int32)), "rank 4 is not supported, and ONNX Runtime does not"),
        (projecting(None, normal(2, 1, 2, 7, 4), past_present_share_buffer=1), "past_present_share_buffer"),
        (decoder_masked(4, past_present_share_buffer=0), "past_key needs past_present_share_buffer"),
        (microsoft("DecoderMaskedMultiHeadAttention", *tokens(1)), "without past_key, must have rank 4"),
        (microsoft("DecoderMaskedMultiHeadAttention", normal(6, 2, 16), *buffers()), "axis 1 of the query"),
        (multi_head(1, 4, indirection=beams()[:1]), "1 samples of 3 beams, but the batch is 6"),
    ],
)
def test_options_that_do_not_fit_are_refused(case, message):
    case.save()
    refused("compile model.onnx -o model", message)


def test_lengths_and_beams_out_of_range_are_reported():
    case = decoder_masked(4, width=np.int32([3]), indirection=beams())
    compile_case(case)
    for feed, message in [
        ({"x7": np.int32([11])}, "11 past and 1 new tokens do not fit"),
        ({"x7": np.int32([-1])}, "-1"),
        ({"x8": np.int32([2])}, "beam_width is 2"),
        ({"x9": beams() + 3}, "a beam that does not exist"),
    ]:
        case.fed(**feed).save()
        refused("run model.json -i inputs.npz", message)
