"""The manual's tutorials and examples work, and print what it says."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from harness import BUILD, INGOT, ROOT, check, execute, graph, normal


@pytest.mark.parametrize(
    "path",
    [
        "getting-started.md",
        "custom-operators.md",
        "classical.md",
        "standalone.md",
        "microcontrollers.md",
        "web.md",
    ],
)
def test_a_tutorial(path, monkeypatch):
    """A `sh` block must succeed. In a `console` block, "..." in the output stands for any text.

    A `bash` block is not run: it builds Ingot, or needs a model of the reader's own.
    """
    monkeypatch.setenv("PATH", f"{BUILD}:{Path(sys.executable).parent}", prepend=os.pathsep)
    monkeypatch.setenv("INGOT_SOURCE", str(ROOT))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "python"), prepend=os.pathsep)
    monkeypatch.setenv("INGOT_COMPILER", str(INGOT))
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("cache").resolve()))
    page = (ROOT / "docs/guide" / path).read_text()
    steps = re.findall(r"^```(sh|console)\n(.*?)^```$", page, re.M | re.S)
    assert len(steps) > 5
    for language, text in steps:
        if language == "sh":
            execute("bash", "-e", "-c", text)
            continue
        for step in re.split(r"^\$ ", text, flags=re.M)[1:]:
            command, _, shown = step.partition("\n")
            process = subprocess.run(["bash", "-c", command], capture_output=True, text=True, check=False)
            printed = process.stdout + process.stderr
            assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed, re.S), printed
            assert process.returncode == shown.startswith("error")


def test_the_examples_of_the_reference():
    page = (ROOT / "docs/reference/kernel-files.md").read_text()
    Path("examples.ingot").write_text("".join(re.findall(r"^operator .*?^}\n", page, re.M | re.S)))
    x, taps = normal(2, 32, 32), normal(3)
    case = graph("f = com.acme.Filter<stride = 2>(x, taps)  t = com.acme.Transpose(x)", x=x, taps=taps)
    filtered = np.lib.stride_tricks.sliding_window_view(x, 3, 2)[:, :, ::2] @ taps
    check(case, flags="--kernels examples.ingot", expected={"f": filtered, "t": x.swapaxes(1, 2)})
