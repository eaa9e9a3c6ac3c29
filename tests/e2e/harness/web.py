"""Compiles for WebAssembly, and runs the result under Node or in headless Chromium."""

import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import ml_dtypes  # noqa: F401 (NumPy then knows the narrow types by name)
import numpy as np
import onnx
import pytest
from onnx import helper

from bench.wasm import engines

from .narrow import as_written
from .tool import ingot

FOR_THE_WEB = f"--target '{engines.TARGET}'"
serials = itertools.count()


@pytest.fixture(scope="module")
def node(tmp_path_factory):
    with engines.node(tmp_path_factory.getbasetemp()) as engine:
        yield engine


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    with engines.chromium(tmp_path_factory.getbasetemp()) as engine:
        yield engine


def dtypes_of(values):
    """Of the tensors that have a declared type, other than strings."""
    codes = {value.name: value.type.tensor_type.elem_type for value in values}
    unknown = (onnx.TensorProto.UNDEFINED, onnx.TensorProto.STRING)
    return {
        name: helper.tensor_dtype_to_np_dtype(code) for name, code in codes.items() if code not in unknown
    }


@dataclass(frozen=True)
class WebModel:
    engine: engines.Engine
    module: Path
    graph: onnx.GraphProto

    def run(self, inputs):
        types = dtypes_of([*self.graph.input, *self.graph.output])
        self.engine.load(self.module)
        outputs, _ = self.engine.run({name: np.asarray(x, types.get(name)) for name, x in inputs.items()})
        return {name: as_written(y.view(types.get(name, y.dtype))) for name, y in outputs.items()}

    def script(self, body):
        """Runs JavaScript that has `load`, `net`, the `url` of the .wasm, and the `failure` of a function."""
        module, wasm = (
            json.dumps(self.engine.url(self.module.with_suffix(end))) for end in (".mjs", ".wasm")
        )
        return self.engine.evaluate(f"""
            const {{ load }} = await import({module}), url = {wasm}, net = await load();
            const failure = (action) => Promise.resolve().then(action).then(() => "no failure", String);
            {body}""")


def compile_web(engine, case, flags=""):
    prefix = f"net{next(serials)}"  # an engine imports each path only once
    onnx.save(case.model, f"{prefix}.onnx")
    ingot(f"compile {prefix}.onnx -o {prefix} {FOR_THE_WEB} {flags}")
    return WebModel(engine, Path(f"{prefix}.mjs").resolve(), case.model.graph)
