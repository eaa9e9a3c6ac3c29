"""Resizing and sampling images."""

import numpy as np
import pytest

from harness import check, compile_case, constant, graph, integers, normal, op, refused, uniform
from harness.sweeps import combinations, evaluated, side_by_side

RULES = ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
ROUNDINGS = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]


def resizes(**attributes):
    """Up and down, by scales and by sizes. Most positions fall on or halfway between two pixels."""
    x = normal(1, 2, 3, 10)
    operands = [
        (x, None, [1.0, 1.0, 1.5, 2.0]),
        (x, None, [1.0, 1.0, 0.5, 0.83]),
        (x, None, None, [1, 2, 9, 5]),
        (normal(1, 2, 4, 10), None, None, [1, 2, 1, 20]),
    ]
    return [op("Resize", *given, **attributes) for given in operands]


@pytest.mark.parametrize("rule", RULES)
def test_nearest(rule):
    cases = [
        case for mode in ROUNDINGS for case in resizes(coordinate_transformation_mode=rule, nearest_mode=mode)
    ]
    check(side_by_side(cases), tolerance=0, bind=True, free=[3, 10])


@pytest.mark.parametrize("rule", RULES)
def test_interpolated(rule):
    filters = [
        {"mode": "linear"},
        {"mode": "cubic"},
        {"mode": "cubic", "cubic_coeff_a": -0.5, "exclude_outside": 1},
    ]
    cases = [case for options in filters for case in resizes(coordinate_transformation_mode=rule, **options)]
    check(side_by_side(cases), bind=True, free=[3, 10])


def test_antialiased():
    cases = [
        op("Resize", normal(1, 2, 9, 23), None, None, [1, 2, 13, 5], antialias=1, **options)
        for options in combinations(mode=["linear", "cubic"], exclude_outside=[0, 1])
    ]
    check(side_by_side(cases), bind=True, free=[9, 23])


def test_scales_and_sizes_given_at_run_time():
    targets = [(np.float32([1, 1, 0.7, 2.3]),), (None, np.array([1, 2, 13, 4]))]
    cases = [
        op("Resize", normal(1, 2, 10, 7), None, *target, mode=mode)
        for target in targets
        for mode in ["nearest", "linear", "cubic"]
    ]
    check(side_by_side(cases), bind=True, free=[10])


def test_axes_and_aspect_ratios():
    cases = [
        op(
            "Resize",
            normal(1, 2, 6, 9),
            None,
            None,
            [7, 11],
            axes=[3, 2],
            mode="linear",
            keep_aspect_ratio_policy=policy,
        )
        for policy in ["stretch", "not_larger", "not_smaller"]
    ]
    check(side_by_side(cases), free=[6, 9])


def test_cropping_beyond_the_image():
    region = np.float32([0, 0, -0.25, 0.25, 1, 1, 0.75, 1.5])
    options = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}
    cases = [
        op("Resize", normal(1, 2, 5, 9), region, None, [1, 2, 6, 4], mode=mode, **options)
        for mode in ["nearest", "linear"]
    ]
    check(side_by_side(cases), bind=True, free=[5])


def test_older_opsets():
    x, up, down = normal(1, 2, 5, 7), [1.0, 1.0, 2.0, 2.5], [1.0, 1.0, 0.6, 0.75]
    modes = ["nearest", "linear"]
    check(side_by_side(op("Upsample", x, scales=up, mode=mode, opset=7) for mode in modes))
    check(side_by_side(op("Upsample", x, up, mode=mode, opset=9) for mode in modes))
    check(side_by_side(op("Resize", x, to, mode=mode, opset=10) for mode in modes for to in [up, down]))
    nothing = constant([], np.float32)
    rule = {"coordinate_transformation_mode": "tf_half_pixel_for_nn", "nearest_mode": "floor"}
    check(op("Resize", x, nothing, nothing, [1, 2, 8, 3], opset=11, **rule))


def test_other_element_types():
    scales = [1.0, 1.0, 2.0, 1.5]
    cases = [
        op("Resize", integers(1, 2, 3, 4, low=0, high=256, dtype=np.uint8), None, scales),
        op("Resize", normal(1, 2, 3, 4, dtype=np.float16), None, scales, mode="linear"),
    ]
    check(side_by_side(cases), tolerance=1e-3)


def test_interpolated_integers_round_and_saturate():
    case = op("Resize", np.uint8([[0, 0, 255, 255, 0, 9]]), None, [1.0, 3.0], mode="cubic")
    check(case, expected=evaluated(case), bind=True)


def test_a_whole_scale_keeps_free_sizes_related():
    case = graph(
        "up = Resize(x, , scales)  y = Add(up, skip)",
        x=normal(1, 2, 3, 5),
        scales=[1.0, 1.0, 2.0, 2.0],
        skip=normal(1, 2, 6, 10),
    )
    check(case, free=[3, 5, 6, 10])


def test_grid_sample():
    choices = combinations(
        mode=["linear", "nearest"], padding_mode=["zeros", "border", "reflection"], align_corners=[0, 1]
    )
    # Eighths put many points halfway between two pixels.
    grid = (integers(2, 5, 7, 2, low=-30, high=31) / 8).astype(np.float32)
    cases = [op("GridSample", normal(2, 3, 4, 9), grid, **options) for options in choices]
    check(side_by_side(cases), bind=True, free=[4, 5, 9])


def test_cubic_and_volumetric_grid_sample():
    cases = [
        op(
            "GridSample",
            normal(2, 3, 4, 9),
            uniform(2, 5, 7, 2, low=-0.99, high=0.99),
            mode="cubic",
            **options,
        )
        for options in combinations(padding_mode=["zeros", "border", "reflection"], align_corners=[0, 1])
    ]
    check(side_by_side([*cases, op("GridSample", normal(1, 2, 3, 4, 5), normal(1, 2, 3, 4, 3))]))


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_cubic_grid_sample_beyond_the_edges(padding):
    case = op("GridSample", normal(1, 1, 4, 5), 2 * normal(1, 3, 7, 2), mode="cubic", padding_mode=padding)
    check(case, expected=evaluated(case))


def test_grid_points_far_outside():
    grid = np.float32([[[[1e30, 0], [0, -1e30], [3e9, 3e9]]]])
    check(op("GridSample", normal(1, 1, 3, 3), grid), expected={"y0": np.zeros((1, 1, 1, 3), np.float32)})


def test_affine_grid():
    cases = [
        op("AffineGrid", normal(2, len(size) - 2, len(size) - 1), np.array(size), align_corners=align)
        for size in [[2, 1, 5, 7], [2, 1, 3, 4, 5]]
        for align in [0, 1]
    ]
    check(side_by_side(cases), bind=True)


# Inside, over an edge, wholly outside, far larger than the image, and a point.
REGIONS = np.float32([[2, 1, 15, 12], [-7, 9, 9, 30], [40, 40, 50, 50], [-91, -83, 150, 170], [4, 4, 4, 4]])


def test_roi_align():
    choices = combinations(
        mode=["avg", "max"],
        sampling_ratio=[0, 2],
        coordinate_transformation_mode=["half_pixel", "output_half_pixel"],
    )
    operands = normal(2, 3, 9, 11), REGIONS, np.array([0, 1, 1, 0, 1])
    cases = [
        op("RoiAlign", *operands, output_height=2, output_width=3, spatial_scale=0.5, **options)
        for options in choices
    ]
    check(side_by_side(cases), tolerance=1e-4, bind=True, free=[5, 9])


def test_max_roi_pool():
    regions = np.hstack([np.float32([[0], [1], [1], [0], [1]]), REGIONS])
    check(
        op("MaxRoiPool", normal(2, 3, 9, 11), regions, pooled_shape=[2, 3], spatial_scale=0.5),
        bind=True,
        free=[9],
    )


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("RoiAlign", normal(2, 3, 9, 11), REGIONS[:1], np.array([2])), "batch index"),
        (op("Resize", normal(3, 4), None, np.float32([1, -2])), "not positive"),
    ],
)
def test_bad_data_is_reported(case, message):
    case.save()
    compile_case(case)
    refused("run model.json -i inputs.npz", message)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (op("Resize", normal(3, 4), None, [2.0]), "scales"),
        (op("Resize", normal(3, 4), None, [2.0, 2.0], [6, 8]), "both"),
        (op("Resize", normal(3, 4), None, [2.0, 2.0], mode="area"), "cubic"),
        (op("Resize", normal(0, 4), None, None, [2, 2]), "empty"),
    ],
)
def test_malformed_nodes(case, message):
    case.save()
    refused("compile model.onnx -o model", message)
