"""Cases for the operators of ai.onnx.ml."""

from .cases import op, together
from .checks import assert_close, reference
from .tool import compile_case

ROWS = 7


def ml(name, *operands, **attributes):
    return op(name, *operands, domain="ai.onnx.ml", **attributes)


def check_any_batch(*cases):
    """At -O0, and with a free batch, which then also has one row and none. A batch has ROWS rows."""
    case = together(*cases).freed([ROWS])
    assert_close(compile_case(case, "-O0").run(case.inputs), reference(case), what="at -O0")
    pair = compile_case(case)
    batches = {name: array for name, array in case.inputs.items() if array.shape[:1] == (ROWS,)}
    whole = reference(case)
    assert_close(pair.run(case.inputs), whole)
    for rows in (1, 0):
        outputs = pair.run(case.inputs | {name: array[:rows] for name, array in batches.items()})
        expected = {name: y[:rows] if y.shape[:1] == (ROWS,) else y for name, y in whole.items()}
        assert_close(outputs, expected, what=f"for {rows} rows")
