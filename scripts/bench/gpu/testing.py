"""The parts that are tests of tests/e2e, run on the device."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .cases import Check
from .processes import failure

ROOT = Path(__file__).parents[3]
GPU_TESTS = ROOT / "tests" / "e2e" / "gpu"
ON_HARDWARE = ["-k", "hardware"]
SELECTIONS: dict[str, list[object]] = {
    "nodes": [GPU_TESTS / "test_opencl_nodes.py", "--all-node-tests"],
    "graphs": [GPU_TESTS / "test_opencl_graphs.py"],
    "tests": [GPU_TESTS, "--ignore-glob=*/test_opencl*", *ON_HARDWARE],
    "sanitizer": [
        GPU_TESTS / "test_cuda_kernels.py",
        GPU_TESTS / "test_cuda_schedules.py",
        "--override-ini=usefixtures=sanitized",
        *ON_HARDWARE,
    ],
}
NEED_CUDA = {"tests", "sanitizer"}

# A process takes most of a second to open a GPU, so many graphs go into one model.
SEEDS = {"INGOT_SEEDS": "0:96", "INGOT_SEEDS_TOGETHER": "12"}
TOOLKIT = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "bin"
POLL_S = 2


@dataclass
class Tests:
    part: str
    device: str
    target: str
    jobs: int
    deadline: float

    def environment(self) -> dict[str, str]:
        return {
            **SEEDS,
            # Those of an outer pytest would make this one take itself for a worker.
            **{name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")},
            "INGOT_TARGET": "" if self.part in NEED_CUDA else self.target,  # those tests name their own
            "OMP_NUM_THREADS": "1",
            "PATH": f"{os.environ.get('PATH', os.defpath)}:{TOOLKIT}",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }

    def obstacle(self) -> str | None:
        if self.part in NEED_CUDA and self.device != "cuda":
            return "it needs CUDA"
        if self.part == "sanitizer" and not shutil.which(
            "compute-sanitizer", path=self.environment()["PATH"]
        ):
            return "it needs compute-sanitizer, from the CUDA toolkit"
        return missing("pytest", "onnxruntime")

    def command(self, scratch: Path) -> list[str]:
        words = [sys.executable, "-m", "pytest", "-c", ROOT / "pyproject.toml", *SELECTIONS[self.part]]
        words += ["-p", f"{__package__}.outcomes", "-p", "no:cacheprovider", f"--basetemp={scratch}/tests"]
        words += ["--tb=short", "--continue-on-collection-errors"]
        if self.jobs > 1 and not missing("xdist"):
            words += ["-p", "xdist.plugin", f"--numprocesses={self.jobs}", "--dist=worksteal"]
        return [str(word) for word in words]

    def run(self) -> Iterator[list[Check]]:
        """Yields all the checks so far, every few seconds."""
        with tempfile.TemporaryDirectory(prefix="ingot-tests-") as scratch:
            outcomes, log = Path(scratch, "outcomes.jsonl"), Path(scratch, "log")
            outcomes.touch()
            with log.open("w") as output:
                process = subprocess.Popen(
                    self.command(Path(scratch)),
                    env=self.environment() | {"INGOT_OUTCOMES": str(outcomes)},
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            try:
                while process.poll() is None and time.monotonic() < self.deadline:
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(POLL_S)
                    yield read(outcomes)
                status = process.poll()
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()

            checks = read(outcomes)
            if status is None:
                checks.append(Check("the other tests", "skipped", "no time was left"))
            elif status != 0 and not (status == 1 and any(check.status == "failed" for check in checks)):
                checks.append(
                    Check("pytest", "failed", str(failure(status, log.read_text(errors="replace"))))
                )
            yield checks


def missing(*packages: str) -> str | None:
    absent = [package for package in packages if not importlib.util.find_spec(package)]
    return f"it needs Python's {' and '.join(absent)}" if absent else None


def read(outcomes: Path) -> list[Check]:
    *lines, _unfinished = outcomes.read_text().split("\n")
    return [Check(**json.loads(line)) for line in lines]
