"""For tests of ingot.compiler: a compiler that can be watched, and models whose answer tells them apart."""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnx

import ingot

from .arrays import constant
from .cases import graph
from .tool import HANG_SECONDS, INGOT, ROOT

LARGE = 100_000  # floats, in a file that is large enough for its digest to be remembered


class Compiler:
    """The program behind a script, which notes each call."""

    def __init__(self, folder):
        self.path, self._calls, self._hook = folder / "compiler", folder / "calls", folder / "hook"
        self._calls.touch()
        self._hook.touch()
        calls, hook, program = (shlex.quote(str(path)) for path in (self._calls, self._hook, INGOT))
        self.path.write_text(
            f'#!/bin/sh\necho "$1" >>{calls}\n[ "$1" = compile ] && . {hook}\nexec {program} "$@"\n'
        )
        self.path.chmod(0o755)

    def calls(self):
        """The subcommands since the last time that this was asked."""
        calls = self._calls.read_text().split()
        self._calls.write_text("")
        return calls

    def compiles(self):
        return self.calls().count("compile")

    def before_compiling(self, script):
        self._hook.write_text(script)

    def hang(self):
        """Has each compile wait for ever. Gives a function that waits for one, and gives its process id."""
        mark = self.path.with_name("hanging")
        self.before_compiling(f"echo $$ >'{mark}'; exec sleep {HANG_SECONDS}")

        def hanging():
            wait_until(lambda: mark.exists() and mark.read_text().endswith("\n"))
            self.before_compiling("")
            return int(mark.read_text())

        return hanging


def wait_until(condition):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def adder(amount, size=4):
    """y = x + amount. Those of one `size` have files of one size."""
    return graph(
        "y = Add(x, b)", x=np.zeros(1, np.float32), b=constant(np.full(size, amount, np.float32))
    ).model


def save_adder(amount, path="model.onnx", size=4, data=None):
    """`data` is the location of a file for the weights."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if data is not None:
        (path.parent / data).parent.mkdir(exist_ok=True)
        (path.parent / data).write_bytes(np.full(size, amount, np.float32).tobytes())
    path.write_bytes((adder(amount, size) if data is None else hollow_adder(data, size)).SerializeToString())
    return path


def hollow_adder(location, size=4):
    model = adder(0, size)
    onnx.external_data_helper.set_external_data(model.graph.initializer[0], location)
    model.graph.initializer[0].ClearField("raw_data")
    return model


def unranked(nodes="y = Relu(x)"):
    model = graph("y = Relu(x)", x=np.zeros(2, np.float32)).model
    model.graph.node[0].CopyFrom(onnx.parser.parse_node(nodes))
    for value in (*model.graph.input, *model.graph.output):
        value.type.tensor_type.ClearField("shape")
    return model


def amount(model):
    """What a loaded adder adds."""
    [value] = set(ingot.Context(model, threads=1).run({"x": np.zeros(1, np.float32)})["y"].tolist())
    return value


def start_python(code, **variables):
    """In it, `show(model)` prints an adder's amount."""
    prelude = (
        "import ingot, numpy\n"
        "def show(model): print(ingot.Context(model).run({'x': numpy.zeros(1, 'f')})['y'][0], flush=True)\n"
    )
    path = os.pathsep.join(filter(None, [str(ROOT / "python"), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"} | variables
    return subprocess.Popen(
        [sys.executable, "-c", prelude + code],
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    """Gives its output and its log."""
    output, log = process.communicate(timeout=HANG_SECONDS)
    assert process.returncode == 0, log
    return output, log
