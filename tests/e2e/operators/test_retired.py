"""The operators that were experimental in ONNX's first opsets."""

import numpy as np
import onnx
import pytest

from harness import check, check_against, normal, op, refused
from harness.sweeps import combinations, side_by_side

IMAGE = normal(2, 3, 7, 9)


def retired(name, *operands, **attributes):
    return op(name, *operands, opset=8, **attributes)


def test_those_that_onnx_runtime_runs():
    cases = [
        retired("Affine", IMAGE),
        retired("Affine", IMAGE, alpha=0.5, beta=2.0),
        retired("Crop", IMAGE, border=[1, 2, 3, 0]),
        retired("Crop", IMAGE, border=[1, 2, 0, 0], scale=[3, 5]),
        retired("DynamicSlice", IMAGE, np.int64([1, -5]), np.int64([99, -1]), [1, 3]),
        retired("ImageScaler", IMAGE, scale=0.5, bias=[1.0, 2.0, 3.0]),
        retired("ParametricSoftplus", IMAGE, alpha=2.0, beta=-50.0),
        retired("Scale", IMAGE, scale=3.0),
        retired("ScaledTanh", IMAGE, alpha=2.0, beta=0.5),
        retired("ThresholdedRelu", IMAGE, alpha=0.5),
        *(
            retired("MeanVarianceNormalization", IMAGE, **options)
            for options in combinations(across_channels=[0, 1], normalize_variance=[0, 1])
        ),
    ]
    check(side_by_side(cases), free=[7])


def test_fills():
    pairs = [
        (retired("ConstantFill", shape=[2, 3], value=1.5), np.full((2, 3), 1.5, np.float32)),
        (retired("ConstantFill", normal(7), extra_shape=[2], value=3.0, dtype=7), np.full((7, 2), 3)),
        (retired("ConstantFill", np.int64([1, 4]), input_as_shape=1), np.zeros((1, 4), np.float32)),
        (retired("GivenTensorFill", shape=[2, 1], values=[1.0, 2.0]), np.float32([[1], [2]])),
    ]
    check_against(pairs, free=[7])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (retired("Crop", IMAGE, border=[5, 0, 5, 0]), "axis 3 has size 9, which is too small"),
        (retired("Crop", IMAGE, border=[0, 1, 0, 0], scale=[7, 1]), "axis 2 has size 7, which is too small"),
        (retired("ImageScaler", IMAGE, bias=[1.0, 2.0]), "must have size 3, not 2"),
        (retired("GivenTensorFill", shape=[3], values=[1.0]), "element counts"),
    ],
)
def test_bad_nodes_are_named(case, message):
    onnx.save(case.model, "model.onnx")
    refused("compile model.onnx -o model", case.model.graph.node[0].name, message)
