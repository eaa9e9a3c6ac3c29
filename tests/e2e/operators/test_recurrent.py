"""RNN, GRU and LSTM."""

import numpy as np
import pytest

from harness import (
    assert_close,
    check,
    compile_case,
    constant,
    normal,
    op,
    reference,
    refused,
    save_npz,
    together,
    weights,
)

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(
    kind, *, steps=5, batch=3, hidden=6, bias=True, lengths=None, states=True, peepholes=False, **attributes
):
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    width = GATES[kind] * hidden
    state_count = 2 if kind == "LSTM" else 1
    operands = [
        normal(steps, batch, 7),
        constant(normal(directions, width, 7) / 3),
        constant(normal(directions, width, hidden) / 3),
        weights(directions, 2 * width) if bias else None,
        None if lengths is None else np.int32(lengths),
        *(normal(directions, batch, hidden) if states else None for _ in range(state_count)),
        *([weights(directions, 3 * hidden)] if peepholes else []),
    ]
    return op(kind, *operands, outputs=1 + state_count, hidden_size=hidden, **attributes)


@pytest.mark.parametrize("kind", GATES)
def test_directions_and_lengths(kind):
    cases = [
        layer(kind, bias=False, states=False),
        layer(kind, direction="reverse", steps=1),
        layer(
            kind, direction="bidirectional", lengths=[2, 5, int(kind == "RNN")]
        ),  # 0 crashes the oracle's RNN
    ]
    check(together(*cases), bind=True, free=[5, 3])


def test_variants_of_the_cells():
    check(
        together(
            layer("LSTM", peepholes=True, direction="bidirectional"),
            layer("LSTM", input_forget=1, clip=0.4),
            layer("GRU", linear_before_reset=1, direction="bidirectional"),
            layer("GRU", linear_before_reset=1, bias=False, clip=0.5),
            layer("RNN", clip=0.5),
        )
    )


def test_activations_take_their_parameters_in_order():
    first = ["HardSigmoid", "Softsign", "LeakyRelu", "Sigmoid", "ScaledTanh", "Affine"]
    second = ["Sigmoid", "Elu", "Sigmoid", "ThresholdedRelu"]
    both = {"direction": "bidirectional"}
    check(
        together(
            layer(
                "LSTM",
                activations=first,
                activation_alpha=[0.3, 0.1, 0.9, 0.5],
                activation_beta=[0.4, 0.7, 0.1],
                **both,
            ),
            layer("GRU", activations=second, activation_alpha=[0.8, 0.2], **both),
            layer("RNN", activations=["Relu", "Softplus"], **both),
        )
    )


@pytest.mark.parametrize("kind", GATES)
def test_batch_major_layout(kind):
    """ONNX Runtime lacks it, so the oracle is its answer for the transposed tensors."""
    case = layer(kind, direction="bidirectional", lengths=[4, 5, 1])
    expected = {
        name: y.transpose(2, 0, 1, 3) if y.ndim == 4 else y.swapaxes(0, 1)
        for name, y in reference(case).items()
    }
    values = case.inputs | {name: x.swapaxes(0, 1).copy() for name, x in case.inputs.items() if x.ndim == 3}
    values |= {
        w.name: constant(np.frombuffer(w.raw_data, np.float32).reshape(w.dims))
        for w in case.model.graph.initializer
    }
    operands = [values[name] for name in case.model.graph.node[0].input]
    check(
        op(kind, *operands, outputs=len(expected), hidden_size=6, direction="bidirectional", layout=1),
        expected=expected,
    )


def test_sizes_that_reach_the_tuned_templates():
    check(
        together(layer("LSTM", hidden=64, batch=1), layer("GRU", hidden=40, batch=9, linear_before_reset=1)),
        free=[5],
    )


def test_no_steps_leave_the_states_as_they_were():
    case = layer("LSTM").freed([5])
    inputs = case.inputs | {"x0": normal(0, 3, 7)}
    expected = {"y0": normal(0, 1, 3, 6), "y1": inputs["x5"], "y2": inputs["x6"]}
    assert_close(compile_case(case).run(inputs), expected)


def test_a_length_out_of_range_stops_the_run():
    case = layer("GRU", lengths=[1, 6, 2])
    compile_case(case)
    save_npz("inputs.npz", case.inputs)
    refused("run model -i inputs.npz", '"gru"', "sequence length is out of range")


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (layer("RNN", direction="sideways"), 'direction is "sideways"'),
        (layer("GRU", activations=["Sigmoid", "Swish"]), "no activation"),
        (layer("LSTM", activations=["Sigmoid"]), "1 activation where 3"),
        (op("GRU", normal(2, 3, 4), weights(1, 6, 4), weights(1, 6, 3), hidden_size=2), "input 2 has size 3"),
    ],
)
def test_malformed(case, message):
    case.save()
    refused("compile model.onnx -o model", message)
