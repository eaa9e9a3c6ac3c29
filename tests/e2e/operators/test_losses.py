"""The loss operators."""

import numpy as np
import pytest

from harness import check, compile_case, integers, normal, op, refused, uniform
from harness.sweeps import combinations, side_by_side


@pytest.mark.parametrize(
    ("name", "outputs"), [("NegativeLogLikelihoodLoss", 1), ("SoftmaxCrossEntropyLoss", 2)]
)
def test_weights_and_ignored_labels(name, outputs):
    cases = [
        op(
            name,
            normal(3, 5, 7),
            integers(3, 7, low=-1, high=5),
            *by_class,
            outputs=outputs,
            ignore_index=-1,
            **options,
        )
        for options in combinations(reduction=["none", "sum", "mean"])
        for by_class in [[], [uniform(5)]]
    ]
    check(side_by_side(cases), bind=True, free=[3, 5, 7])


def test_a_label_out_of_range_is_reported():
    case = op("NegativeLogLikelihoodLoss", normal(2, 5), np.array([0, 5]))
    case.save()
    compile_case(case)
    refused("run model.json -i inputs.npz", "label is out of range")
