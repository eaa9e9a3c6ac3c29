"""Runs pairs under NVIDIA's compute-sanitizer: pytest -k hardware -o usefixtures=sanitized tests/e2e/gpu"""

import re
import shlex
from pathlib import Path

import pytest

from harness import INGOT, Pair, execute, load_npz, save_npz

# What each tool prints when it has found nothing. Its exit status overlooks warnings.
ALL_CLEAR = {"memcheck": "ERROR SUMMARY: 0 errors", "racecheck": "RACECHECK SUMMARY: 0 hazards"}

# The runtime checks the driver's results itself, and expects some calls to fail.
FLAGS = ["--report-api-errors", "no", "--print-limit", "4"]

# Instructions that tell the variants of a template apart.
MARKS = {
    "float16": r"\.f16\b",
    "mma": r"mma\.sync\S*\.f16\b",
    "TF32 mma": r"mma\.sync\S*\.tf32\b",
    "int8 mma": r"mma\.sync\S*\.[su]8\b",
    "dp4a": r"dp4a\.",
    "ldmatrix": r"ldmatrix\.",
    "cp.async": r"cp\.async\.",
}


def kinds_of_kernels(ptx):
    """Such as "conv (TF32 mma, cp.async)"."""
    for entry in ptx.split(".entry ingot_")[1:]:
        template = re.match(r"(\w+?)(_\d+)?\(", entry)[1]
        marks = ", ".join(mark for mark, pattern in MARKS.items() if re.search(pattern, entry))
        yield f"{template} ({marks})" if marks else template


@pytest.fixture
def sanitized(monkeypatch, record_property):
    """Every run of a pair that a machine has compiled goes through each tool."""
    plain_run = Pair.run

    def run(pair, inputs, flags=""):
        ptx, given, taken = (Path(f"{pair.prefix}.{suffix}") for suffix in ["ptx", "in.npz", "out.npz"])
        if not ptx.exists():
            return plain_run(pair, inputs, flags)
        save_npz(given, inputs)
        command = [INGOT, "run", f"{pair.prefix}.json", "-i", given, "-o", taken, *shlex.split(flags)]
        for tool, all_clear in ALL_CLEAR.items():
            process = execute("compute-sanitizer", "--tool", tool, *FLAGS, *command)
            log = process.stdout + process.stderr
            if all_clear not in log:
                pytest.fail(f"{tool}:\n{log}", pytrace=False)
        for kind in kinds_of_kernels(ptx.read_text()):
            record_property("sanitized_kernel", kind)
        return load_npz(taken)

    monkeypatch.setattr(Pair, "run", run)
