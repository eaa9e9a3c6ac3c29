"""A model's tuning records, and the pair that is compiled with them."""

import json
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from .catalog import Model
from .contestants import INGOT, ContestantError, Ingot, dim_flags, execute


@dataclass
class Records:
    """The files of one model at one thread count, in `folder`."""

    model: Model
    threads: int
    folder: Path

    @property
    def path(self) -> Path:
        return self.folder / f"{self.model.name}.{self.threads}.jsonl"

    @property
    def report(self) -> Path:
        return self.path.with_suffix(".report.json")

    @property
    def tune_s(self) -> float | None:
        return json.loads(self.report.read_text())["wall_s"] if self.report.exists() else None

    def tune(self, seconds: float, flags: Sequence[str]) -> None:
        """Starts afresh, so that the records are the work of one budget."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self.path.unlink(missing_ok=True)
        self.report.unlink(missing_ok=True)
        command = ["tune", self.model.onnx, "-o", self.path, "--budget", seconds, "--json"]
        workload = ["--inputs", self.model.inputs, "--threads", self.threads, *dim_flags(self.model)]
        start = time.perf_counter()
        report = json.loads(execute(INGOT, *command, *workload, *flags))
        self.report.write_text(json.dumps(report | {"wall_s": time.perf_counter() - start}, indent=2))

    def compile(self, within: Path, flags: Sequence[str]) -> Ingot:
        if not self.path.exists():
            raise ContestantError(f"there is no {self.path}; --tune SECONDS writes it")
        return Ingot(
            self.model, Path(tempfile.mkdtemp(dir=within)), [*flags, f"--tuning-records={self.path}"]
        )
