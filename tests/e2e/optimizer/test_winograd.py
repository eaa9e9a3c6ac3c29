"""Each form of Winograd's method, whether or not the cost model would take it for so small a layer."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import (
    assert_close,
    compile_case,
    constant,
    graph,
    integers,
    normal,
    op,
    reference,
    together,
    weights,
)
from harness.exact import Exact
from harness.tool import Pair, ingot_json
from harness.tuning import best, settings_of, write_records

AVX2 = "--target 'llvm -mcpu=x86-64-v3'"
FOUR_LANES = "--target 'llvm -mcpu=x86-64-v2'"


def conv(image, filters, taps, **attributes):
    return op("Conv", normal(*image), weights(filters, image[1], *taps), **attributes)


def tiles(*sides, packs=0, **knobs):
    by_axis = {f"side_{axis}": side for axis, side in enumerate(sides)}
    return {"winograd_side": max(sides), "packs_filters": packs} | by_axis | knobs


def tunables(case, flags):
    onnx.save(case.model, "model.onnx")
    report = ingot_json(f"compile model.onnx -o model {flags}")
    return report["target_keys"][0], [one for one in report["tunables"] if one["key"].startswith("conv")]


def compile_forms(case, settings, flags):
    """Each convolution takes its settings."""
    target, direct = tunables(case, f"{flags} --disabled-pass winograd")
    write_records([best(target, one["key"], knobs) for one, knobs in zip(direct, settings, strict=True)])
    _, taken = tunables(case, f"{flags} --tuning-records records.jsonl")
    for one, knobs in zip(taken, settings, strict=True):
        assert (knobs | settings_of(one)).items() >= knobs.items()
        assert "winograd_side" in settings_of(one)
    return Pair("model")


def spoiled(x):
    """With a step in size that the guard may let through, a hole, and a few extreme pixels."""
    half = x.shape[2] // 2
    step, hole = x.copy(), x * np.float32(1e3)
    step[:, :, half:] *= 9
    hole[:, :, 1:half] = 0
    extreme = [x.copy() for _ in range(2)]
    for image, values in zip(extreme, [[1e9, -3e3, 1e6], [np.nan, np.inf, 3e38]], strict=True):
        image.flat[integers(3, low=0, high=x.size)] = values
    return [x, step, hole, *extreme]


def upsampled(image, filters):
    *planes, height, width = image
    return graph(
        """a = Unsqueeze(x, axes)  b = Expand(a, pairs)  u = Reshape(b, doubled)
           y = Conv <pads = [1, 1, 1, 1]> (u, w)""",
        x=normal(*image),
        axes=[3, 5],
        pairs=[2, 1, 2],
        doubled=[*planes, 2 * height, 2 * width],
        w=weights(filters, image[1], 3, 3),
    )


FORMS = [
    (conv([2, 19, 131], 17, [11], dilations=[3], pads=[15, 14]), tiles(6, taps_0=6, packs=1)),
    (conv([1, 9, 131], 8, [10], strides=[3]), tiles(5, taps_0=4)),
    (conv([1, 35, 23, 29], 19, [3, 3], dilations=[2, 4], pads=[2, 4, 2, 4]), tiles(6, 6, chunk=16)),
    (conv([1, 9, 23, 29], 8, [3, 3], strides=[2, 2], pads=[1, 1, 0, 1]), tiles(2, 7)),
    (conv([1, 3, 23, 29], 9, [7, 7], strides=[2, 2], pads=[3] * 4), tiles(4, 5, taps_0=4, taps_1=4, packs=1)),
    (conv([1, 8, 23, 7], 8, [5, 5], pads=[2] * 4), tiles(3, 1, taps_0=5)),
    (conv([1, 9, 7, 5, 6], 8, [3, 3, 3], pads=[1] * 6), tiles(2, 3, 4)),
    (conv([1, 8, 7, 3, 2], 8, [3, 1, 1], pads=[1, 0, 0] * 2), tiles(8, 1, 1, packs=1)),
    (upsampled([1, 8, 9, 5], 8), tiles(4, 6, packs=1)),
]


@pytest.mark.parametrize(("free", "flags"), [([], f"{AVX2} --checked"), ([2, 7, 23, 29, 131], FOUR_LANES)])
def test_each_form_keeps_extreme_pixels_to_their_windows(free, flags):
    case = together(*(case for case, _ in FORMS))
    pair = compile_forms(case.freed(free), [knobs for _, knobs in FORMS], flags)
    assert "F(4,3) at 5 points in 1 parts by 1 x F(6,3) at 7 points" in Path("model.json").read_text()
    for images in zip(*map(spoiled, case.inputs.values()), strict=True):
        fed = case.fed(**dict(zip(case.inputs, images, strict=True)))
        Exact(fed).judge(pair.run(fed.inputs, "--threads 2"))


def test_a_filter_with_a_peak_is_accurate_where_that_lies_in_the_padding():
    envelope = np.full((3, 3), 0.02, np.float32)
    envelope[2, 2] = 1
    case = op("Conv", normal(1, 32, 18, 18), constant(normal(32, 32, 3, 3) * envelope), pads=[1] * 4)
    Exact(case).judge(compile_case(case.freed([18]), AVX2).run(case.inputs))


def test_a_large_filter_with_a_peak_is_accurate_beside_bright_rows():
    envelope = np.full((7, 7), 0.02, np.float32)
    envelope[3, 3] = 1
    x = normal(1, 16, 26, 26)
    x[:, :, ::13] *= 25
    case = op("Conv", x, constant(normal(32, 16, 7, 7) * envelope), pads=[3] * 4)
    Exact(case).judge(compile_case(case.freed([26]), AVX2).run(case.inputs))
    assert "winograd" in Path("model.json").read_text()


def test_the_largest_tiles_allow_the_least_contrast():
    case = conv([1, 8, 8, 8], 8, [3, 3])
    pair = compile_forms(case, [tiles(6, 6)], AVX2)

    def untouched_outputs(contrast):
        x = np.sign(case.inputs["x0"])
        x[..., 0, 0] *= contrast
        return pair.run({"x0": x})["y0"][..., 1:, 1:]

    # Only the plain sum gives them the same bits, whatever the corner holds.
    assert np.array_equal(untouched_outputs(10), untouched_outputs(1e6))
    assert not np.array_equal(untouched_outputs(4), untouched_outputs(1e6))


def test_each_form_is_exact_for_bytes():
    def integer_conv(image, taps, **attributes):
        x = integers(*image, low=0, high=1).astype(np.uint8) * np.uint8(255)
        w = np.where(normal(9, image[1], *taps) > 0, 127, -128).astype(np.int8)
        return op("ConvInteger", x, constant(w), constant(77, np.uint8), **attributes)

    case = together(
        integer_conv([1, 35, 9, 14], [3, 3], dilations=[1, 2], pads=[1, 2, 1, 2]),
        integer_conv([2, 17, 29], [5], pads=[2, 2]),
        integer_conv([1, 5, 5, 4, 7], [3, 3, 3], pads=[1] * 6),
    )
    pair = compile_forms(case, [tiles(4, 4), tiles(4, packs=1), tiles(2, 2, 4)], AVX2)
    assert_close(pair.run(case.inputs), reference(case), 0)


def test_the_run_takes_the_direct_method_where_most_taps_lie_in_the_padding():
    case = conv([1, 64, 37, 38], 64, [3, 3], dilations=[12, 12], pads=[12] * 4)
    case = case.freed([37, 38])
    pair = compile_case(case, f"{AVX2} --dump-code loop")
    loops = Path("model.loop").read_text()
    assert [name for name in ["scratch magnitudes", "scratch sources"] if name not in loops] == []
    for size in [(1, 1), (13, 9), (36, 72)]:
        fed = case.fed(x0=normal(1, 64, *size))
        assert_close(pair.run(fed.inputs, "--threads 2"), reference(fed), 2e-5)


def test_the_run_takes_the_direct_method_for_a_few_frames():
    case = conv([1, 64, 200], 128, [3], pads=[1, 1]).freed([200])
    pair = compile_case(case, AVX2)
    direct = compile_case(case, f"{AVX2} --disabled-pass winograd", "direct")
    for frames, is_direct in [(1, True), (4, True), (200, False)]:
        fed = case.fed(x0=normal(1, 64, frames))
        outputs = pair.run(fed.inputs)
        assert_close(outputs, reference(fed))
        assert np.array_equal(outputs["y0"], direct.run(fed.inputs)["y0"]) == is_direct


def test_a_nearest_upsampling_of_a_free_size_saves_a_product():
    case = graph(
        """u = Resize <coordinate_transformation_mode = "asymmetric", nearest_mode = "floor"> (x, , scales)
           y = Conv <pads = [1, 1, 1, 1]> (u, w)""",
        x=normal(1, 16, 7, 5),
        scales=[1.0, 1.0, 2.0, 2.0],
        w=weights(16, 16, 3, 3),
    )
    pair = compile_forms(case.freed([7, 5]), [tiles(2, 4, packs=1)], AVX2)
    assert "F(2,3) at 3 points in 1 parts by 1 x F(4,3) at 5 points" in Path("model.json").read_text()
    assert_close(pair.run(case.inputs), reference(case))


def test_a_late_layer_stores_only_its_plain_filters():
    codes = integers(256, 256, 3, 3, low=-9, high=9).astype(np.int8)
    case = together(
        conv([1, 256, 14, 14], 256, [3, 3], pads=[1] * 4),
        op("ConvInteger", np.ones((1, 256, 14, 14), np.uint8), constant(codes), pads=[1] * 4),
    )
    compile_case(case, AVX2)
    plan = json.loads(Path("model.json").read_text())
    assert [name.split("_")[0] for name in plan["kernels"]] == ["winograd", "winograd"]
    assert plan["weight_bytes"] < 1.01 * 5 * codes.size
