"""Models whose operators come from kernel files."""

from pathlib import Path

import numpy as np

from .cases import op
from .checks import check
from .tool import ROOT, refused

SAMPLES = ROOT / "samples" / "custom"


def kernel_file(body, name="Op"):
    """Writes ops.ingot, with one operator whose body starts on line 2. Returns the flag that reads it."""
    Path("ops.ingot").write_text(f"operator com.acme.{name} {{\n{body.strip()}\n}}\n")
    return "--kernels ops.ingot"


def custom(*operands, name="Op", **options):
    return op(name, *operands, domain="com.acme", **options)


def check_custom(body, operands, *answers, attributes=None, flags="", **options):
    """`check` for one node of the operator with this body."""
    case = custom(*operands, outputs=len(answers), **attributes or {})
    expected = {f"y{index}": np.asarray(y) for index, y in enumerate(answers)}
    return check(case, flags=f"{kernel_file(body)} {flags}", expected=expected, **options)


def refuse_custom(body, operands, *patterns, flags="", **attributes):
    """The compile must fail. Returns the text that the message's caret points at."""
    custom(*operands, **attributes).save()
    lines = refused(f"compile model.onnx -o model {kernel_file(body)} {flags}", *patterns).splitlines()
    caret = next(number for number, line in enumerate(lines) if line.strip() == "^")
    return lines[caret - 1][lines[caret].index("^") :]
