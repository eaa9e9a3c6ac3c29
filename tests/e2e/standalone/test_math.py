"""The functions of floats, which code above -O0 computes with no C library."""

import math
from pathlib import Path

import numpy as np
import pytest

from harness import compile_case, execute, graph
from harness.emulated import needs_emulator, run_emulated

EXACT = {"sqrt": np.sqrt, "floor": np.floor, "ceil": np.ceil, "round": np.rint, "mod": np.fmod}
INVERTIBLE = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
CLOSE = {
    **{name: getattr(np, name) for name in ["exp", "expm1", "log", "log1p", *INVERTIBLE]},
    **{f"a{name}": getattr(np, f"arc{name}") for name in INVERTIBLE},
    "erf": lambda x: np.vectorize(math.erf)(np.float64(x)),
    "pow": np.power,
}
FUNCTIONS = EXACT | CLOSE
TYPES = ["float32", "float64"]
LAST_PLACES = 5  # expansions.hpp promises about 4, or a relative 5e-7


def operands(dtype):
    """All pairs of the special values, and then numbers of every size, small ones, and halves."""
    limits, random = np.finfo(dtype), np.random.default_rng(0)
    whole = 1 / limits.eps
    ends = [limits.smallest_subnormal, limits.tiny / 3, limits.tiny, limits.max, np.inf, np.nan]
    special = np.array([0, 0.5 - limits.epsneg / 2, 0.5, 1, 2.5, 3, whole - 0.5, whole + 1, *ends], dtype)
    columns = []
    for grid in np.meshgrid(*[np.concatenate([special, -special])] * 2):
        anything = np.frombuffer(random.bytes(2000 * special.itemsize), dtype)
        anything = anything[np.isfinite(anything)][:1901]
        parts = [grid.ravel(), anything, random.uniform(-9, 9, 500), random.integers(-99, 99, 200) / 2]
        columns.append(np.concatenate(parts, dtype=dtype))
    return columns


def every_function(is_scalar):
    """One node for each type, with an output for each function. Returns the case and its flag."""
    calls = {
        name: {"mod": "x[i] % y[i]", "pow": "pow(x[i], y[i])"}.get(name, f"{name}(x[i])")
        for name in FUNCTIONS
    }
    body = "\n".join(f"z_{name}[i] = {call}" for name, call in calls.items())
    lines = ["type T: float32 | float64", "input x: T[n]", "input y: T[n]"]
    lines += [f"output z_{name}: T[n]" for name in FUNCTIONS]
    lines.append(f"parallel i in n {{\n{body}\n}}" if is_scalar else body)
    Path("ops.ingot").write_text("operator com.acme.All {\n" + "\n".join(lines) + "\n}\n")
    nodes, inputs = "", {}
    for dtype in TYPES:
        nodes += (
            ", ".join(f"{name}_{dtype}" for name in FUNCTIONS) + f" = com.acme.All(x_{dtype}, y_{dtype})\n"
        )
        inputs[f"x_{dtype}"], inputs[f"y_{dtype}"] = operands(dtype)
    return graph(nodes, inputs), "--kernels ops.ingot"


def undefined_symbols(pair):
    return set(execute("nm", "--dynamic", "--undefined-only", "-j", f"{pair.prefix}.so").stdout.split())


@needs_emulator
@pytest.mark.parametrize("is_scalar", [True, False], ids=["scalar", "vector"])
@pytest.mark.parametrize(
    ("target", "emulated_cpu"),
    [("-mcpu=x86-64", None), ("-mcpu=x86-64-v3", None), ("-mtriple=aarch64-linux-gnu", "cortex-a53")],
)
def test_every_function_is_right_and_calls_no_library(target, emulated_cpu, is_scalar):
    case, flag = every_function(is_scalar)
    pair = compile_case(case, f"{flag} --target 'llvm {target}'")
    assert undefined_symbols(pair) == set()
    outputs = run_emulated(pair, case.inputs, emulated_cpu) if emulated_cpu else pair.run(case.inputs)
    for dtype in TYPES:
        x, y = case.inputs[f"x_{dtype}"], case.inputs[f"y_{dtype}"]
        limits = np.finfo(dtype)
        for name, function in FUNCTIONS.items():
            arguments = [x, y] if name in ("mod", "pow") else [x]
            with np.errstate(all="ignore"):
                wide = arguments if name in EXACT else map(np.longdouble, arguments)
                expected = function(*wide).astype(dtype)
            actual, slack = outputs[f"{name}_{dtype}"], 0 if name in EXACT else LAST_PLACES
            label = f"{name} in {dtype}"
            np.testing.assert_allclose(
                actual, expected, slack * limits.eps, slack * limits.smallest_subnormal, err_msg=label
            )
            is_zero = expected == 0
            np.testing.assert_array_equal(np.signbit(actual[is_zero]), np.signbit(expected[is_zero]), label)


def test_the_reference_calls_the_c_library():
    case, flag = every_function(is_scalar=False)
    assert {"sinf", "pow", "fmodf"} <= undefined_symbols(compile_case(case, f"{flag} -O0"))
