"""Ingot and its peers, each driven as a separate process."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from . import run_raw, tensors
from .catalog import Model
from .tensors import Tensors

INGOT = Path(os.environ.get("INGOT") or Path(__file__).parents[2] / "build" / "ingot")
RUN_RAW = INGOT.with_name("run_raw")  # samples/run_raw.cpp


class ContestantError(Exception):
    """A contestant failed, or gave a wrong answer."""


def execute(*command: object, **options: Any) -> str:
    words = [str(word) for word in command]
    process = subprocess.run(words, capture_output=True, text=True, check=False, **options)
    if process.returncode != 0:
        raise ContestantError(f"{' '.join(words)} exited with {process.returncode}\n{process.stderr.strip()}")
    return process.stdout


def dim_flags(model: Model) -> list[str]:
    return [f"--dim={name}={size}" for name, size in model.dims.items()]


class Ingot:
    """A model, compiled into `folder`."""

    def __init__(self, model: Model, folder: Path, flags: Sequence[str]) -> None:
        self.model = model
        self.folder = folder
        self.graph = folder / "model.json"
        self.load_times_ms: list[float] = []
        start = time.perf_counter()
        execute(INGOT, "compile", model.onnx, "-o", folder / "model", *dim_flags(model), *flags)
        self.compile_s = time.perf_counter() - start

    @property
    def library_mib(self) -> float:
        return self.graph.with_suffix(".so").stat().st_size / 2**20

    def run_cli(self, threads: int) -> Tensors:
        outputs = self.folder / "ingot.npz"
        execute(INGOT, "run", self.graph, "-i", self.model.inputs, "-o", outputs, "--threads", threads)
        return tensors.load(outputs)

    def run_api(self) -> tuple[Tensors, float]:
        """The outputs and the peak MiB of a program that links the runtime alone."""
        run_raw.write_inputs(self.graph, self.folder, tensors.load(self.model.inputs))

        # A child of this process would start with our peak as its own; a child of `time` does not.
        peak_kib = self.folder / "peak_kib"
        execute("time", "--format=%M", f"--output={peak_kib}", RUN_RAW, self.graph, self.folder)
        return run_raw.read_outputs(self.graph, self.folder), int(peak_kib.read_text()) / 1024

    def median_ms(self, threads: int, repeat: int) -> float:
        flags = ["--inputs", self.model.inputs, "--threads", threads, "--repeat", repeat, "--json"]
        report = json.loads(execute(INGOT, "bench", self.graph, *flags))
        self.load_times_ms.append(report["load_ms"])
        return float(report["median_ms"])


class Server:
    """An engine in a running module of this package, which answers each line with a line of JSON."""

    def __init__(self, module: str, engine: str, *arguments: object) -> None:
        self.engine = engine
        command = [sys.executable, "-m", module, engine, *map(str, arguments)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def answer(self) -> Any:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return json.loads(line)
        raise ContestantError(f"{self.engine} exited with {self.process.wait()}")

    def ask(self, question: object) -> Any:
        print(question, file=self.process.stdin, flush=True)
        return self.answer()

    def close(self) -> None:
        self.process.communicate()


class Peer(Server):
    """A model, loaded by another engine."""

    def __init__(self, engine: str, model: Model, threads: int, folder: Path) -> None:
        outputs = folder / f"{engine}.npz"
        super().__init__("bench.peer", engine, model.name, threads, outputs)
        cost = self.answer()
        self.load_ms: float = cost["load_ms"]
        self.peak_mib: float = cost["peak_mib"]
        self.outputs = tensors.load(outputs)

    def median_ms(self, repeat: int) -> float:
        return float(self.ask(repeat))


AnyServer = TypeVar("AnyServer", bound=Server)


@contextmanager
def serving(engines: Sequence[str], start: Callable[[str], AnyServer]) -> Iterator[list[AnyServer]]:
    """OpenVINO is left out if it cannot take the file. Any other failure is an error."""
    with ExitStack() as stack:
        servers = []
        for engine in engines:
            try:
                servers.append(stack.enter_context(closing(start(engine))))
            except ContestantError as error:
                if not engine.startswith("openvino"):
                    raise
                print(f"warning: {error}, and is left out", file=sys.stderr)
        yield servers
