"""Code compiled for CUDA gives ONNX Runtime's answers, and assembles."""

import copy
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from cuda_rig import Hardware
from gpu.test_few_rows import attentions_of_few_queries, products_of_few_rows
from harness import (
    Case,
    assert_close,
    execute,
    graph,
    integers,
    normal,
    op,
    reference,
    together,
    uniform,
    weights,
)
from harness.forests import mixed_forest
from harness.sweeps import side_by_side
from operators.test_control_flow import YES, branches
from operators.test_recurrent import layer
from optimizer.test_blocks import Network, bert, tokens


def cnn():
    net = Network(image=normal(2, 3, 21, 19))
    x = net.node("Relu", net.conv_norm("image", 3, 16, size=5, stride=2))
    x = net.node("MaxPool <kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1]>", x)
    y = net.node("Clip", net.conv_norm(x, 16, 16, size=3, group=16), 0.0, 6.0)
    x = net.node("Add", x, net.conv_norm(y, 16, 16, size=1))
    x = net.node("Relu", net.conv_norm(x, 16, 40, size=3))
    return net.case(net.classifier(x, 40), x)


def products(dtype):
    """Sizes that fill no tile, with weights and without."""

    def x(*shape):
        return normal(*shape, dtype=dtype)

    def w(*shape):
        return weights(*shape, dtype=dtype)

    return together(
        graph("p = Gemm<transB = 1>(x, w, b)  y = Relu(p)", x=x(70, 72), w=w(88, 72), b=w(88)),
        op("MatMul", x(2, 37, 45), x(2, 45, 51)),
    )


def convolution(dtype):
    operands = normal(2, 16, 11, 9, dtype=dtype), weights(40, 16, 3, 3, dtype=dtype), weights(40, dtype=dtype)
    return op("Conv", *operands, pads=[1, 1, 1, 1])


def attention(dtype):
    q, k, v = (normal(1, 2, 70, 32, dtype=dtype) for _ in range(3))
    return op("Attention", q, k, v, is_causal=1, opset=23)


def reductions():
    return together(
        op("ReduceSum", uniform(20000)),
        op("ReduceMean", normal(300, 37), [0]),
        op("ReduceSum", integers(5, 700, high=10**12), [1]),
        op("ArgMax", normal(3, 1000), axis=1),
        op("Softmax", normal(5, 1001)),
        op("LayerNormalization", normal(9, 384), weights(384), weights(384)),
        op("MatMul", normal(1, 2048), normal(2048, 10)),
    )


def functions():
    anywhere = [
        "Exp",
        "Erf",
        "Tanh",
        "Sin",
        "Cos",
        "Tan",
        "Atan",
        "Sinh",
        "Cosh",
        "Asinh",
        "Softplus",
        "Round",
    ]
    return together(
        *(op(name, normal(67)) for name in anywhere),
        *(op(name, uniform(67, low=0.01, high=0.99)) for name in ["Log", "Sqrt", "Asin", "Acos", "Atanh"]),
        *(op(name, normal(67, dtype=np.float64)) for name in ["Exp", "Sin"]),
        op("Pow", uniform(67), normal(67)),
        op("Div", integers(67), integers(67, low=1)),
        op("Cast", normal(67), to=10),
    )


def control_flow():
    text = f"""{branches("c", "Neg(x)", "Relu(x)", "start")}
        y, history = Loop(count, , start) <body = b (int64 i, bool go, a) => (bool more, next, seen) {{
            more = Identity(go)  p = MatMul(a, w)  next = Tanh(p)  seen = ReduceMax(next) }}>"""
    return graph(text, c=YES, count=np.int64(3), x=normal(3, 8), w=weights(8, 8))


def calls_on_the_cpu():
    text = "r = Exp(x)  top, where = TopK(r, k)  y = Neg(top)  u = Unique(i)  z = Abs(u)"
    return graph(text, x=normal(4, 50), k=[3], i=integers(30))


def reference_in_float32(case):
    """ONNX Runtime rounds to float16 between its steps, which would take up most of the tolerance."""
    model, half, single = copy.deepcopy(case.model), onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    if all(value.type.tensor_type.elem_type != half for value in model.graph.input):
        return reference(case)
    for value in [*model.graph.input, *model.graph.output]:
        value.type.tensor_type.elem_type = single
    for tensor in model.graph.initializer:
        tensor.CopyFrom(numpy_helper.from_array(np.float32(numpy_helper.to_array(tensor)), tensor.name))
    outputs = reference(Case(model, {name: np.float32(x) for name, x in case.inputs.items()}))
    return {name: np.float16(y) for name, y in outputs.items()}


@dataclass(frozen=True)
class Trial:
    build: Callable[[], Case]
    tensor_cores: str | None = None
    tolerance: float = 2e-5  # rounding errors add up over a dozen layers
    is_heavy: bool = True

    def compile(self, machine, architecture="sm_90"):
        case = self.build()
        return case, machine.compile(
            case, f"cuda -arch={architecture} -tensor-cores={self.tensor_cores or 'none'}"
        )


# Both types round each operand to 11 bits.
HALF_TOLERANCE = 4e-3

TRIALS = {
    "cnn": Trial(cnn),
    "transformer": Trial(bert),
    "reductions": Trial(reductions),
    "lstm": Trial(lambda: layer("LSTM", direction="bidirectional")),
    "few-rows": Trial(lambda: side_by_side(products_of_few_rows())),
    "few-queries": Trial(lambda: side_by_side(attentions_of_few_queries())),
    "forest": Trial(lambda: side_by_side([mixed_forest(3), mixed_forest(4300)])),
    "functions": Trial(functions, is_heavy=False),
    "control-flow": Trial(control_flow, is_heavy=False),
    "halves-without-tensor-cores": Trial(lambda: products(np.float16), tolerance=HALF_TOLERANCE),
    **{
        f"{build.__name__}-{cores}": Trial(functools.partial(build, dtype), cores, HALF_TOLERANCE)
        for build in [products, convolution, attention]
        for cores, dtype in [("f16", np.float16), ("tf32", np.float32)]
    },
}
each_trial = pytest.mark.parametrize("trial", TRIALS.values(), ids=TRIALS)


@each_trial
def test_answers(gpu, trial):
    case, pair = trial.compile(gpu)
    assert_close(pair.run(case.inputs), reference_in_float32(case), trial.tolerance)
    assert pair.inspect()["cpu_calls"] == 0
    assert ("mma.sync" in Path("model.ptx").read_text()) == (trial.tensor_cores is not None)


@each_trial
def test_ptxas_assembles_without_spills(ptxas, trial):
    strict = ["--warn-on-spills", "--warn-on-local-memory-usage"] if trial.is_heavy else []
    for architecture in ["sm_80", "sm_90"]:
        trial.compile(Hardware(), architecture)
        execute(
            ptxas, f"-arch={architecture}", "--warning-as-error", *strict, "model.ptx", "-o", "model.cubin"
        )


def test_float32_stays_off_the_tensor_cores_unless_tf32_is_allowed():
    Trial(lambda: products(np.float32), "f16").compile(Hardware())
    assert "mma" not in Path("model.ptx").read_text()


def test_one_pair_takes_any_image(gpu):
    case = cnn().freed([2, 21, 19])
    pair = gpu.compile(case)
    for shape in [(1, 3, 5, 1), (3, 3, 16, 27)]:
        resized = case.fed(image=normal(*shape))
        assert_close(pair.run(resized.inputs), reference(resized), Trial.tolerance, f"for {shape}")


@pytest.mark.parametrize(("cores", "tolerance"), [(None, Trial.tolerance), ("tf32", HALF_TOLERANCE)])
def test_one_pair_takes_any_text(gpu, cores, tolerance):
    case, pair = Trial(lambda: bert(heads=2, head_width=16).freed(), cores).compile(gpu)
    for shape in [(1, 1), (2, 35)]:
        resized = case.fed(**tokens(*shape))
        assert_close(pair.run(resized.inputs), reference(resized), tolerance, f"for {shape}")


def test_calls_on_the_cpu_take_turns_with_the_gpu(gpu):
    case = calls_on_the_cpu()
    pair = gpu.compile(case)
    assert pair.inspect()["cpu_calls"] > 0
    assert_close(pair.run(case.inputs), reference(case))
