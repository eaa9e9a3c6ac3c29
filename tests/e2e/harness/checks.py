"""Holds Ingot's answers against ONNX Runtime's, and against its own at -O0."""

import numpy as np
import onnxruntime

from .arrays import save_npz, spelled
from .cases import together
from .tool import compile_case

# Room for float32 sums of some hundred terms to be added in another order.
TOLERANCE = 1e-5


def reference(case):
    """ONNX Runtime's outputs by name, with its optimisations off."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(case.model.SerializeToString(), options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, case.inputs), strict=True))


def assert_close(actual, expected, tolerance=TOLERANCE, what=""):
    """Names, types, shapes, integers, NaNs and infinities must be equal.

    Any other float may be off by `tolerance` times its own size plus its tensor's root mean square, since
    a sum that cancels keeps the rounding error of its terms.
    """
    actual, expected = spelled(actual), spelled(expected)
    assert actual.keys() == expected.keys(), what
    for name, wanted in expected.items():
        label = f"output {name!r} {what}"
        if wanted.dtype.kind == "f":
            finite = wanted[np.isfinite(wanted)].astype(np.float64)
            slack = tolerance * np.sqrt(np.mean(finite**2)) if finite.size and tolerance else 0
            np.testing.assert_allclose(actual[name], wanted, tolerance, slack, err_msg=label, strict=True)
        elif wanted.dtype.kind in "OU":
            np.testing.assert_equal(actual[name].tolist(), wanted.tolist(), err_msg=label)
        else:
            np.testing.assert_array_equal(actual[name], wanted, err_msg=label, strict=True)


def check(case, *, tolerance=TOLERANCE, bind=False, free=None, flags="", expected=None):
    """-O0 and -O3 must match ONNX Runtime and each other. Returns the -O3 pair.

    bind      also compile with every input bound as a constant, which sends the model through folding
    free      also compile with dimensions of these sizes left free (see `Case.freed`)
    flags     more for every `ingot compile`
    expected  outputs by name, where ONNX Runtime cannot be the judge
    """
    expected = reference(case) if expected is None else expected

    def answer(variant, more_flags, prefix, inputs):
        pair = compile_case(variant, f"{flags} {more_flags}", prefix)
        outputs = pair.run(inputs)
        assert_close(outputs, expected, tolerance, f"of the {prefix} build")
        return pair, outputs

    _, plain = answer(case, "-O0", "plain", case.inputs)
    pair, optimised = answer(case, "-O3", "optimised", case.inputs)
    assert_close(optimised, plain, tolerance, "at -O3 against -O0")
    if bind:
        save_npz("bound.npz", case.inputs)
        answer(case, "--bind bound.npz", "bound", {})
    if free:
        answer(case.freed(free), "", "free", case.inputs)
    return pair


def check_with_opencl(case, **options):
    """`check`, and one build for OpenCL, which is too slow for all of those."""
    check(case, **options)
    pair = compile_case(case, "--target opencl", "opencl")
    assert_close(pair.run(case.inputs), reference(case), what="of the OpenCL build")


def check_against(pairs, **options):
    """`check` for pairs of a case with one output and its answer, all in one model."""
    whole = together(*(case for case, _ in pairs))
    names = (output.name for output in whole.model.graph.output)
    check(whole, expected={name: np.asarray(y) for name, (_, y) in zip(names, pairs, strict=True)}, **options)


def check_each(case, *feeds, **options):
    """`check`, and then the same pair with each of these replacements for inputs."""
    pair = check(case, **options)
    for feed in feeds:
        other = case.fed(**feed)
        assert_close(pair.run(other.inputs), reference(other))
