"""Serves one model on another engine: `python -m bench.peer ENGINE MODEL THREADS OUTPUTS.npz`.

A process of its own keeps the engine's threads and memory apart from every other contestant's. It loads
the model, runs it once, saves the outputs and prints the cost of that as a line of JSON. Then it answers
each repeat count on standard input with the median time of that many runs, in milliseconds.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from . import tensors
from .catalog import MODELS, Model
from .int8.models import MODELS as QUANTIZED_MODELS
from .tensors import Tensors


class Engine(Protocol):
    def load(self, model: Model, threads: int) -> None: ...

    def bind(self, inputs: Tensors) -> Tensors:
        """Runs once, returns the outputs, and keeps the buffers for `run`."""

    def run(self) -> None: ...


class OnnxRuntime:
    def __init__(self, has_exact_sums: bool = False) -> None:
        import onnxruntime

        self.api = onnxruntime
        self.has_exact_sums = has_exact_sums  # of 8-bit integers, which otherwise may saturate on x86-64

    def load(self, model: Model, threads: int) -> None:
        self.load_file(model.onnx, model.dims, threads)

    def load_file(self, path: Path, dims: Mapping[str, int], threads: int) -> None:
        options = self.api.SessionOptions()
        options.graph_optimization_level = self.api.GraphOptimizationLevel.ORT_ENABLE_ALL
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.x64quantprecision", str(int(self.has_exact_sums)))
        for name, size in dims.items():
            options.add_free_dimension_override_by_name(name, size)
        self.session = self.api.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def bind(self, inputs: Tensors) -> Tensors:
        names = [output.name for output in self.session.get_outputs()]
        outputs = dict(zip(names, self.session.run(names, inputs), strict=True))
        self.binding = self.session.io_binding()
        for name, array in inputs.items():
            self.binding.bind_cpu_input(name, array)
        self.buffers = {name: self.api.OrtValue.ortvalue_from_numpy(array) for name, array in outputs.items()}
        for name, buffer in self.buffers.items():
            self.binding.bind_ortvalue_output(name, buffer)
        return outputs

    def run(self) -> None:
        self.session.run_with_iobinding(self.binding)


def import_openvino() -> Any:
    # With this module hidden, importing OpenVINO sends no usage statistics.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    return openvino


def openvino_settings(threads: int, may_round: bool = False) -> dict[str, object]:
    """Left alone, it would pick bfloat16 where it can, and round activations to 8 bits for 4-bit weights."""
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
    }
    return (
        settings
        if may_round
        else settings | {"DYNAMIC_QUANTIZATION_GROUP_SIZE": 0, "KV_CACHE_PRECISION": "f32"}
    )


class OpenVino:
    def __init__(self) -> None:
        self.core = import_openvino().Core()

    def load(self, model: Model, threads: int) -> None:
        graph = self.core.read_model(model.onnx)
        if model.dims:
            graph.reshape({name: list(array.shape) for name, array in tensors.load(model.inputs).items()})
        self.request = self.core.compile_model(
            graph, "CPU", openvino_settings(threads)
        ).create_infer_request()

    def bind(self, inputs: Tensors) -> Tensors:
        results = self.request.infer(dict(inputs), share_outputs=True)
        return {name: array for port, array in results.items() for name in port.get_names()}

    def run(self) -> None:
        self.request.infer(share_outputs=True)


ENGINES: dict[str, Callable[[], Engine]] = {
    "onnxruntime": OnnxRuntime,
    "onnxruntime-exact": partial(OnnxRuntime, has_exact_sums=True),
    "openvino": OpenVino,
}


def milliseconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1e3


def peak_mib() -> float:
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) / 1024


def serve(engine_name: str, model: Model, threads: int, outputs_path: Path) -> None:
    interpreter_mib = peak_mib()  # Python and NumPy are not the engine's cost
    engine = ENGINES[engine_name]()
    inputs = tensors.load(model.inputs)
    load_ms = milliseconds(lambda: engine.load(model, threads))
    outputs = engine.bind(inputs)
    cost = {"load_ms": load_ms, "peak_mib": peak_mib() - interpreter_mib}
    tensors.save(outputs_path, outputs)
    print(json.dumps(cost), flush=True)

    for line in sys.stdin:
        engine.run()
        print(statistics.median(milliseconds(engine.run) for _ in range(int(line))), flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], {**MODELS, **QUANTIZED_MODELS}[sys.argv[2]], int(sys.argv[3]), Path(sys.argv[4]))
