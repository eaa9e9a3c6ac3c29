"""The steps of a run. Exports and compiles share the cores; nothing runs beside a race."""

import dataclasses
import json
import os
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from ..contestants import INGOT
from .cases import TENSOR_CORES, Result
from .processes import OutOfTimeError, StepError, Worker, python, run

SAMPLE_MODEL = Path(__file__).parents[3] / "samples" / "digits" / "model.onnx"
SAMPLE_S = 30
HANG_S = 120


@contextmanager
def blamed_on(result: Result, step: str) -> Iterator[None]:
    try:
        yield
    except OutOfTimeError:
        result.status, result.message = "skipped", f"no time was left to {step} it"
    except StepError as error:
        result.status, result.message = "failed", f"cannot {step} it:\n{error}"


@dataclasses.dataclass
class Steps:
    device: str
    compute_capability: int
    largest_batch: int
    jobs: int
    work: Path
    keep: bool
    profile: bool
    deadline: float
    exports: dict[str, Future[str]] = dataclasses.field(default_factory=dict)

    def target(self, precision: str) -> str:
        if self.device == "cuda":
            return f"cuda -arch=sm_{self.compute_capability} -tensor-cores={TENSOR_CORES[precision]}"
        return "llvm" if self.device == "cpu" else "opencl"

    def sample(self) -> dict[str, str]:
        program, pair = INGOT.with_name("zero_copy"), self.work / "digits"
        if self.device != "cuda":
            return {"status": "skipped", "message": "it needs CUDA"}
        try:
            deadline = min(self.deadline, time.monotonic() + SAMPLE_S)
            run([INGOT, "compile", SAMPLE_MODEL, "-o", pair, "--target", self.target("float32")], deadline)
            return {"status": "right", "message": run([program, f"{pair}.json"], deadline).strip()}
        except OutOfTimeError:
            return {"status": "failed", "message": "it did not finish"}
        except StepError as error:
            return {"status": "failed", "message": str(error)}

    def export(self, model: str, deadline: float) -> str:
        folder = self.work / model
        folder.mkdir(exist_ok=True)
        threads = max(1, len(os.sched_getaffinity(0)) // self.jobs)
        export = python("export", model, self.largest_batch, folder)
        return run(["env", f"OMP_NUM_THREADS={threads}", *export], deadline)

    def compile(self, result: Result, deadline: float) -> None:
        case = result.case
        with blamed_on(result, "export"):
            self.exports[case.model].result()
            model, pair = self.work / case.model / "float32.onnx", case.pair(self.work)
            if case.dtype == "float16":
                run(python("halve", model, pair.with_suffix(".onnx")), deadline)
                model = pair.with_suffix(".onnx")

            with blamed_on(result, "compile"):
                flags = ["--target", self.target(case.precision), f"--dim=batch={case.batch}", "--json"]
                compiled = json.loads(run([INGOT, "compile", model, "-o", pair, *flags], deadline))
                plan = json.loads(run([INGOT, "inspect", pair.with_suffix(".json"), "--json"], deadline))
                result.compile_s = compiled["compile_ms"] / 1000
                result.kernel_calls, result.cpu_calls = plan["kernel_calls"], plan.get("cpu_calls")

                # The driver assembles the kernels at the first load and caches them: do it in parallel.
                with blamed_on(result, "load"):
                    run(python("runtime", pair), deadline)
                    result.status = "ready"

    def prepare(self, results: Sequence[Result]) -> None:
        deadline = (time.monotonic() + self.deadline) / 2  # the other half is for racing what is ready
        with ThreadPoolExecutor(self.jobs) as pool:
            for model in dict.fromkeys(result.case.model for result in results):
                if model not in self.exports:
                    self.exports[model] = pool.submit(self.export, model, deadline)
            list(pool.map(lambda result: self.compile(result, deadline), results))

    def race(self, results: Sequence[Result]) -> None:
        with closing(Worker(python("trial", self.device, self.work), HANG_S)) as worker:
            for result in results:
                if result.status == "ready":
                    with blamed_on(result, "run"):
                        request = {"case": dataclasses.asdict(result.case), "profile": self.profile}
                        vars(result).update(worker.ask(request, self.deadline))
                    if result.message:  # whatever went wrong may have damaged the process
                        worker.close()
                    print(f"  {result.case}: {result.status}", file=sys.stderr)
                if not self.keep:
                    for suffix in (".so", ".onnx"):
                        result.case.pair(self.work).with_suffix(suffix).unlink(missing_ok=True)
