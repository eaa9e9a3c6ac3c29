"""The part `cpu`. Every model is loaded and checked at once; nothing runs beside a race."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from ..int8.models import ORIGINS
from .cases import Case, Result
from .processes import HANG_S, OutOfTimeError, Worker, python
from .workshop import Workshop, blamed_on

ROUNDS_ON_MOST_THREADS = 5
ROUNDS = 3


def cpu_cases(models: Sequence[str], thread_counts: Iterable[int]) -> list[Case]:
    """The race that has a bar comes first."""
    kinds = [(model, "float32") for model in models] + [(m, "int8") for m in models if m in ORIGINS]
    counts = sorted(thread_counts, reverse=True)
    return [Case(model, 1, precision, threads) for threads in counts for model, precision in kinds]


@dataclass
class CpuSteps:
    workshop: Workshop
    deadline: float

    def check(self, results: Sequence[Result], worker: Worker) -> None:
        """Those of one pair."""
        first, *others = results
        self.workshop.compile(first, "llvm", self.deadline)
        for result in others:
            vars(result).update(vars(replace(first, case=result.case)))
        for result in results:
            if result.status == "ready":
                with blamed_on(result, "run"):
                    request = {"threads": result.case.threads, "rounds": 0}
                    vars(result).update(worker.ask(request, self.deadline))

    def race(self, result: Result, worker: Worker, rounds: int) -> None:
        with blamed_on(result, "time"):
            try:
                request = {"threads": result.case.threads, "rounds": rounds}
                vars(result).update(worker.ask(request, self.deadline))
            except OutOfTimeError:
                result.message = "no time was left to time it"

    def run(self, results: Sequence[Result]) -> Iterator[Result]:
        """Yields each result once it is final."""
        folder = self.workshop.folder
        groups: dict[Path, list[Result]] = {}
        for result in results:
            groups.setdefault(result.case.pair(folder), []).append(result)

        with ExitStack() as stack:
            workers = {}
            for pair, (first, *_) in groups.items():
                command = python("cpu_trial", first.case.onnx(folder), pair)
                workers[pair] = stack.enter_context(closing(Worker(command, HANG_S)))
                stack.callback(self.workshop.discard, first.case)
            with ThreadPoolExecutor(self.workshop.jobs) as pool:
                self.workshop.start_exports([result.case for result in results], pool, self.deadline)
                list(pool.map(self.check, groups.values(), workers.values()))
            for result in results:
                if result.status == "right":
                    rounds = (
                        ROUNDS_ON_MOST_THREADS if result.case.threads == results[0].case.threads else ROUNDS
                    )
                    self.race(result, workers[result.case.pair(folder)], rounds)
                yield result
