"""Exports and compiles, for all the parts of one command."""

import json
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ..contestants import INGOT
from .cases import Case, Result
from .processes import OutOfTimeError, StepError, python, run

CONVERTERS = {"float16": "halve", "int8": "quantize"}


@contextmanager
def blamed_on(result: Result, step: str) -> Iterator[None]:
    try:
        yield
    except OutOfTimeError:
        result.status, result.message = "skipped", f"no time was left to {step} it"
    except StepError as error:
        result.status, result.message = "failed", f"cannot {step} it:\n{error}"


@dataclass
class Workshop:
    folder: Path
    largest_batch: int
    jobs: int
    keeps_files: bool
    exports: dict[Path, Future[str]] = field(default_factory=dict)

    def start_exports(self, cases: Sequence[Case], pool: Executor, deadline: float) -> None:
        """A pool starts its tasks in order, so a later one may wait for these."""
        self.exports = {path: done for path, done in self.exports.items() if not done.exception()}
        for case in [*(Case(case.model, 1, "float32") for case in cases), *cases]:
            if (path := case.onnx(self.folder)) not in self.exports:
                step = self.convert if case.dtype in CONVERTERS else self.export
                self.exports[path] = pool.submit(step, case, deadline)

    def export(self, case: Case, deadline: float) -> str:
        folder = self.folder / case.model
        folder.mkdir(exist_ok=True)
        threads = max(1, len(os.sched_getaffinity(0)) // self.jobs)
        export = python("export", case.model, self.largest_batch, folder)
        return run(["env", f"OMP_NUM_THREADS={threads}", *export], deadline)

    def convert(self, case: Case, deadline: float) -> str:
        source = self.exported(Case(case.model, 1, "float32"))
        return run(python(CONVERTERS[case.dtype], source, case.onnx(self.folder)), deadline)

    def exported(self, case: Case) -> Path:
        """Waits for the file."""
        path = case.onnx(self.folder)
        self.exports[path].result()
        return path

    def compile(self, result: Result, target: str, deadline: float) -> None:
        """If all goes well, the result is then ready."""
        case, pair = result.case, result.case.pair(self.folder)
        with blamed_on(result, "export"):
            model = self.exported(case)
            with blamed_on(result, "compile"):
                flags = ["--target", target, f"--dim=batch={case.batch}", "--json"]
                compiled = json.loads(run([INGOT, "compile", model, "-o", pair, *flags], deadline))
                plan = json.loads(run([INGOT, "inspect", pair.with_suffix(".json"), "--json"], deadline))
                result.compile_s = compiled["compile_ms"] / 1000
                result.kernel_calls, result.cpu_calls = plan["kernel_calls"], plan.get("cpu_calls")
                result.status = "ready"

    def discard(self, case: Case) -> None:
        if not self.keeps_files:
            case.pair(self.folder).with_suffix(".so").unlink(missing_ok=True)
