"""What lies between and after convolutions keeps the order of axes that is cheap for it."""

import re
from pathlib import Path

import pytest

from harness import assert_close, compile_case, graph, normal, reference, together, weights


def normed(norm, image, **constants):
    """A norm of 12 channels, between two convolutions."""
    ones = [1] * (len(image) - 2)
    return graph(
        f"c = Conv(x, u)  {norm}  y = Conv(n, v)",
        x=normal(*image),
        u=weights(12, image[1], *ones),
        v=weights(5, 12, *ones),
        **constants,
    )


@pytest.mark.parametrize("free", [[], [2, 7, 19]])
def test_a_group_norm_leaves_the_channels_last(free):
    as_torch_spells_it = """g = Reshape(c, groups)  i = InstanceNormalization(g, scale, bias)
                            size = Shape(c)  n = Reshape(i, size)"""
    case = together(
        normed(as_torch_spells_it, [2, 3, 7, 19], groups=[0, 3, -1], scale=weights(3), bias=weights(3)),
        normed(as_torch_spells_it, [1, 3, 19], groups=[0, 1, -1], scale=weights(1), bias=weights(1)),
        normed(
            "n = GroupNormalization <num_groups = 4> (c, s, b)", [2, 3, 7, 5], s=weights(12), b=weights(12)
        ),
    )
    pair = compile_case(case.freed(free), "--dump-code graph")
    text = Path("model.graph").read_text()
    for operand in re.findall(r"= conv\((%\d+)", text)[1::2]:
        assert re.search(rf"^{operand}: .* laid out \[0, 2, (3, )?1\] = map", text, re.MULTILINE)
    assert_close(pair.run(case.inputs), reference(case))


def test_an_enlarged_output_is_written_in_its_own_order():
    case = graph(
        'c = Conv(x, w)  y = Resize <mode = "linear"> (c, , scales)',
        x=normal(1, 5, 17, 19),
        w=weights(5, 5, 2, 2),
        scales=[1.0, 1.0, 4.0, 4.0],
    )
    pair = compile_case(case, "--dump-code graph")
    assert Path("model.graph").read_text().count("laid out") == 1
    assert_close(pair.run(case.inputs), reference(case))


def test_a_large_result_is_put_in_rows_by_a_kernel_of_its_own():
    case = graph("c = Conv(x, w)  y = Relu(c)", x=normal(1, 9, 35, 35), w=weights(17, 9, 2, 2))
    pair = compile_case(case, "--dump-code loop")
    assert re.findall(r"^kernel ([a-z]+)", Path("model.loop").read_text(), re.MULTILINE)[1:] == ["map"]
    assert_close(pair.run(case.inputs), reference(case))
