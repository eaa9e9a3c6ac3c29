"""Window arithmetic in pooling and convolutions, and the operators that undo or bend a window."""

import numpy as np
import pytest

from harness import check, compile_case, graph, integers, normal, op, reference, refused, uniform, weights
from harness.checks import assert_close
from harness.sweeps import at_opset, combinations, evaluated, side_by_side

LINES = combinations(
    kernel_shape=[[3], [4]], strides=[[1], [3]], dilations=[[1], [2]], pads=[[0, 0], [2, 1]], ceil_mode=[0, 1]
)
AUTOMATIC = combinations(
    kernel_shape=[[3, 4]], strides=[[1, 1], [2, 3]], auto_pad=["VALID", "SAME_UPPER", "SAME_LOWER"]
)


@pytest.mark.parametrize(
    ("name", "options"),
    [("MaxPool", {}), ("AveragePool", {}), ("AveragePool", {"count_include_pad": 1}), ("LpPool", {"p": 3})],
)
def test_pooling_windows(name, options):
    lines = [op(name, normal(1, 2, 11), **window, **options) for window in LINES]
    images = [op(name, normal(1, 2, 11, 13), **window, **options) for window in AUTOMATIC]
    check(side_by_side(lines + images), bind=True, free=[11, 13])


@pytest.mark.parametrize("name", ["MaxPool", "AveragePool"])
def test_the_last_window_must_start_before_the_padding(name):
    options = {"count_include_pad": 1} if name == "AveragePool" else {}
    case = op(name, normal(1, 1, 9), kernel_shape=[7], strides=[3], pads=[3, 3], ceil_mode=1, **options)
    pair = compile_case(case.freed())
    for size in range(1, 12):
        fed = case.freed().fed(x0=normal(1, 1, size))
        assert_close(pair.run(fed.inputs), reference(fed))


def test_convolution_windows():
    cases = [op("Conv", normal(1, 2, 11, 13), weights(3, 2, 3, 4), **window) for window in AUTOMATIC]
    check(side_by_side(cases), bind=True, free=[11, 13])


def test_same_padding_covers_the_dilation():
    x, w = normal(1, 2, 9), weights(3, 2, 4)
    explicit = op("Conv", x, w, dilations=[3], pads=[5, 4])
    check(op("Conv", x, w, dilations=[3], auto_pad="SAME_LOWER"), expected=reference(explicit))


def test_max_pool_indices_are_of_the_first_maximum():
    def pool(*image, **options):
        x = integers(2, 3, *image, low=0, high=3).astype(np.float32)
        rank = len(image)
        return op(
            "MaxPool",
            x,
            outputs=2,
            kernel_shape=[3] * rank,
            pads=[1, 2] * rank,
            strides=[2] * rank,
            **options,
        )

    cases = [pool(*image, storage_order=order) for image in [(7,), (7, 5), (4, 7, 5)] for order in [0, 1]]
    check(side_by_side(cases), bind=True, free=[7, 5])


def test_other_element_types():
    window = {"kernel_shape": [2, 3], "pads": [1, 1, 0, 1]}
    bytes_ = [
        op("MaxPool", integers(1, 2, 5, 7, low=0, dtype=dtype), **window) for dtype in [np.int8, np.uint8]
    ]
    halves = [op(name, normal(1, 2, 5, 7, dtype=np.float16), **window) for name in ["MaxPool", "AveragePool"]]
    convolutions = [
        op(name, normal(1, 2, 5, 7, dtype=np.float16), weights(2, 2, 2, 3, dtype=np.float16), **window)
        for name in ["Conv", "ConvTranspose"]
    ]
    check(side_by_side(bytes_ + halves + convolutions), tolerance=1e-3)


def test_global_lp_pool():
    check(side_by_side(op("GlobalLpPool", normal(2, 3, 5, 7), p=p) for p in [1, 2, 3]), free=[5])


def test_max_unpool_undoes_max_pool():
    window = "<kernel_shape = [2, 2], strides = [2, 2]>"
    case = graph(
        f"p, i = MaxPool {window} (x)  s = Shape(x)  y = MaxUnpool {window} (p, i, s)", x=normal(2, 3, 5, 7)
    )
    check(case, bind=True, free=[5, 7])


def test_max_unpool_reports_an_index_out_of_range():
    case = op("MaxUnpool", normal(1, 1, 2), np.array([[[0, 4]]]), kernel_shape=[2], strides=[2])
    case.save()
    compile_case(case)
    refused("run model.json -i inputs.npz", "maxunpool", "out of range")


def transposed(image, kernel, group=1, **attributes):
    x, w = normal(2, 4, *image), weights(4, 3, *kernel)
    return op("ConvTranspose", x, w, weights(3 * group), group=group, **attributes)


def test_transposed_lines():
    windows = combinations(strides=[[1], [2], [3]], dilations=[[1], [2]], pads=[[0, 0], [4, 1]])
    check(side_by_side(transposed([7], [size], **window) for window in windows for size in [1, 4]), free=[7])


def test_transposed_images():
    cases = [
        transposed([7, 5], [3, 3], strides=[2, 2], pads=[1, 1, 1, 1], output_padding=[1, 1]),
        transposed([7, 5], [4, 2], group=2, strides=[2, 3], pads=[1, 0, 2, 1]),
        transposed([7, 5], [2, 2], group=4, strides=[2, 2]),
        transposed([7, 5], [3, 4], strides=[2, 3], auto_pad="SAME_UPPER"),
        transposed([7, 5], [3, 4], strides=[2, 3], auto_pad="SAME_LOWER"),
        transposed([7, 5], [3, 3], strides=[2, 2], output_shape=[12, 10]),
        transposed([3, 7, 5], [2, 3, 2], strides=[2, 1, 2]),
        op("ConvTranspose", normal(1, 4, 7, 5), normal(4, 3, 3, 3), strides=[2, 2]),
    ]
    check(side_by_side(cases), bind=True, free=[7, 5])


def test_deformable_convolution():
    x, offsets, mask = normal(2, 4, 7, 6), 2 * normal(2, 24, 7, 3), uniform(2, 12, 7, 3)
    options = {"group": 2, "offset_group": 2, "pads": [1, 1, 1, 0], "strides": [1, 2]}
    case = op("DeformConv", x, weights(6, 2, 3, 2), offsets, weights(6), mask, **options)
    check(case, expected=evaluated(case), bind=True, free=[7])


def test_columns_to_image():
    window = {"pads": [1, 0, 2, 1], "strides": [2, 3], "dilations": [2, 1]}
    check(op("Col2Im", normal(2, 12, 9), np.array([7, 8]), np.array([3, 2]), **window), bind=True, free=[9])


def test_columns_to_image_by_phases():
    cases = [
        op("Col2Im", normal(2, 32, 15), [12, 20], [4, 4], strides=[4, 4]),
        op("Col2Im", normal(1, 10, 12), [7, 9], [5, 2], strides=[2, 3], pads=[3, 1, 1, 0]),
        op("Col2Im", normal(1, 3, 1), [4], [3], strides=[1000]),
    ]
    check(side_by_side(cases))


@pytest.mark.parametrize("length", [0, 2, 19])
def test_causal_convolution_carries_its_state(length):
    x, w, bias, past = normal(2, 5, length), normal(5, 1, 3), normal(5), normal(2, 5, 4)
    history = np.concatenate([past, x], 2)
    z = sum(w[:, :, tap] * history[:, :, 2 * tap : 2 * tap + length] for tap in range(3)) + bias[:, None]
    case = op("CausalConvWithState", x, w, bias, past, outputs=2, dilation=2, activation="silu")
    check(at_opset(29, case), expected={"y0": z / (1 + np.exp(-z)), "y1": history[:, :, length:]}, free=[19])


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("MaxPool", normal(1, 1, 5), kernel_shape=[2], strides=[-1]), "strides"),
        (op("MaxPool", normal(1, 1, 5), kernel_shape=[2, 2]), "2-D"),
        (op("MaxPool", normal(1, 1, 5), kernel_shape=[9]), "does not fit"),
        (op("AveragePool", normal(1, 1, 5), kernel_shape=[2], auto_pad="SAME"), "SAME_UPPER"),
        (op("Conv", normal(1, 2, 5), weights(3, 2, 2), pads=[1]), "pads"),
        (op("Conv", normal(1, 2, 5), weights(3, 2, 2), weights(4)), "must have size 3"),
        (op("ConvTranspose", normal(1, 2, 5), weights(3, 2, 2)), "channels"),
    ],
)
def test_malformed_nodes(case, message):
    case.save()
    refused("compile model.onnx -o model", message)
