"""Runs the parts, and keeps the report's files up to date, so that a run that is cut off loses little."""

import argparse
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .cases import TENSOR_CORES, Case, Result
from .cpu_steps import CpuSteps, cpu_cases
from .report import Part, Report
from .steps import SuiteSteps
from .summary import as_markdown
from .testing import SELECTIONS, Tests, missing
from .workshop import Workshop

PARTS = ["suite", *SELECTIONS, "cpu"]

Progress = Iterator[str]  # a line for the log whenever the report has changed


class LeftOutError(Exception):
    """This machine or device cannot run the part."""


@dataclass
class Parts:
    arguments: argparse.Namespace
    workshop: Workshop
    report: Report

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(self.arguments.models))

    @property
    def target(self) -> str:
        if self.report.device == "cuda":
            return f"cuda -arch=sm_{self.report.machine['compute_capability']}"
        return "llvm" if self.report.device == "cpu" else "opencl"

    def suite(self, deadline: float) -> Progress:
        report, arguments = self.report, self.arguments
        has_tensor_cores = report.machine.get("compute_capability", 0) >= 80
        report.results = [
            Result(Case(model, batch, precision))
            for precision in arguments.precisions or (TENSOR_CORES if has_tensor_cores else ["float32"])
            for batch in arguments.batches
            for model in self.models
        ]
        steps = SuiteSteps(self.workshop, report.device, self.target, arguments.profile, deadline)
        report.sample = steps.sample()
        yield f"the zero-copy sample: {report.sample['status']}"
        yield from (f"{result.case}: {result.status}" for result in steps.run(report.results))

    def cpu(self, deadline: float) -> Progress:
        self.report.cpu_results = []
        if obstacle := missing("onnxruntime"):
            raise LeftOutError(obstacle)
        cores = self.report.machine["cores"]
        cases = cpu_cases(self.models, self.arguments.threads or {1, min(4, cores), cores})
        results = self.report.cpu_results = [Result(case) for case in cases]
        yield "compiling"
        yield from (f"{r.case}: {r.status}" for r in CpuSteps(self.workshop, deadline).run(results))

    def tests(self, name: str, deadline: float) -> Progress:
        tests = Tests(name, self.report.device, self.target, self.workshop.jobs, deadline)
        if obstacle := tests.obstacle():
            raise LeftOutError(obstacle)
        part = self.report.parts[name]
        for checks in tests.run():
            if checks != part.checks:
                part.checks = checks
                yield f"{len(checks)} tests, of which {self.report.statuses(name).count('failed')} failed"

    def progress(self, name: str, deadline: float) -> Progress:
        if name in SELECTIONS:
            return self.tests(name, deadline)
        return self.suite(deadline) if name == "suite" else self.cpu(deadline)

    def run(self) -> None:
        for name in self.arguments.parts:
            start = time.monotonic()
            part = self.report.parts[name] = Part(message="it was cut off")
            try:
                for line in self.progress(name, start + self.arguments.seconds):
                    part.seconds = time.monotonic() - start
                    print(f"{name}, {part.seconds:.0f} s: {line}", file=sys.stderr)
                    self.save()
                part.message = ""
            except LeftOutError as reason:
                part.message = f"skipped: {reason}"
            part.seconds = time.monotonic() - start
            self.save()

    def save(self) -> None:
        self.arguments.json.write_text(self.report.as_json())
        Path(f"{self.arguments.json}.md").write_text(as_markdown(self.report) + "\n")
