"""The part `suite`. Exports and compiles share the cores; nothing runs beside a race."""

import dataclasses
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from ..contestants import INGOT
from .cases import TENSOR_CORES, Case, Result
from .processes import HANG_S, OutOfTimeError, StepError, Worker, python, run
from .workshop import Workshop, blamed_on

SAMPLE_MODEL = Path(__file__).parents[3] / "samples" / "digits" / "model.onnx"
SAMPLE_S = 30


@dataclasses.dataclass
class SuiteSteps:
    workshop: Workshop
    device: str
    plain_target: str
    profile: bool
    deadline: float

    def target(self, precision: str) -> str:
        tensor_cores = f" -tensor-cores={TENSOR_CORES[precision]}" if self.device == "cuda" else ""
        return self.plain_target + tensor_cores

    def sample(self) -> dict[str, str]:
        program, pair = INGOT.with_name("zero_copy"), self.workshop.folder / "digits"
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

    def compile(self, result: Result, deadline: float) -> None:
        self.workshop.compile(result, self.target(result.case.precision), deadline)
        if result.status == "ready":
            # The driver assembles the kernels at the first load and caches them: do it in parallel.
            with blamed_on(result, "load"):
                run(python("runtime", result.case.pair(self.workshop.folder)), deadline)

    def prepare(self, results: Sequence[Result], worker: Worker) -> None:
        deadline = (time.monotonic() + self.deadline) / 2  # the other half is for racing what is ready
        cases = [result.case for result in results]
        with ThreadPoolExecutor(self.workshop.jobs) as pool:
            self.workshop.start_exports(cases, pool, deadline)
            compiles = pool.map(lambda result: self.compile(result, deadline), results)
            if self.device == "cuda":
                self.work_out_answers(cases, worker, deadline)
            list(compiles)

    def work_out_answers(self, cases: Sequence[Case], worker: Worker, deadline: float) -> None:
        """While the GPU has little else to do. A failure here will come again in the race."""
        with suppress(StepError, OutOfTimeError):
            for case in cases:
                self.workshop.exported(Case(case.model, 1, "float32"))
                worker.ask({"case": dataclasses.asdict(case), "races": False, "profile": False}, deadline)

    def run(self, results: Sequence[Result]) -> Iterator[Result]:
        """Yields each result once it is final."""
        with closing(Worker(python("trial", self.device, self.workshop.folder), HANG_S)) as worker:
            self.prepare(results, worker)
            for result in results:
                if result.status == "ready":
                    with blamed_on(result, "run"):
                        request = {"case": dataclasses.asdict(result.case), "profile": self.profile}
                        vars(result).update(worker.ask(request | {"races": True}, self.deadline))
                    if result.status == "right" and result.message:  # a broken capture leaves a mess
                        worker.close()
                self.workshop.discard(result.case)
                yield result
