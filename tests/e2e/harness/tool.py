"""Calls the `ingot` binary: build/ingot, or the one that the variable INGOT names.

INGOT_TARGET, such as "opencl", is the target of every compile that names none itself.
"""

import json
import os
import re
import shlex
import subprocess
from dataclasses import dataclass
from pathlib import Path

import onnx

from .arrays import load_npz, save_npz
from .schemas import check_report, jsonschema_rs, validator

ROOT = Path(__file__).resolve().parents[3]
INGOT = Path(os.environ.get("INGOT") or ROOT / "build" / "ingot").resolve()
BUILD = INGOT.parent
HANG_SECONDS = 300


def execute(*command, status=0, **options):
    """Runs a program, insists on its exit status, and returns the finished process."""
    words = [str(word) for word in command]
    process = subprocess.run(
        words, capture_output=True, text=True, errors="replace", timeout=HANG_SECONDS, check=False, **options
    )
    assert process.returncode == status, f"{shlex.join(words)}\n{process.stdout}{process.stderr}"
    return process


def target_flags():
    target = os.environ.get("INGOT_TARGET")
    return ["--target", target] if target else []


def ingot(line, *more, status=0):
    """Splits `line` as a shell would; `more` go as they are. Graphs and reports must fit their schemas."""
    words = [*shlex.split(line), *map(str, more)]
    if words[:1] == ["compile"] and not any(word.startswith("--target") for word in words):
        words += target_flags()
    process = execute(INGOT, *words, status=status)
    if not jsonschema_rs:
        return process
    is_standalone = any(word == "static" or "wasm32" in word for word in words)
    if status == 0 and words[0] == "compile" and "-o" in words and not is_standalone:
        validator("graph").validate(json.loads(Path(f"{words[words.index('-o') + 1]}.json").read_text()))
    if "--json" in words and process.stdout:
        check_report(words, json.loads(process.stdout))
    return process


def ingot_json(line, *more):
    return json.loads(ingot(line, *more, "--json").stdout)


def refused(line, *patterns, status=1):
    """The command must fail cleanly, with a message that matches every pattern. Returns the message."""
    process = ingot(line, status=status)
    assert process.stdout == ""
    assert process.stderr != ""
    for pattern in patterns:
        assert re.search(pattern, process.stderr, re.IGNORECASE), f"no {pattern!r} in: {process.stderr}"
    return process.stderr


@dataclass(frozen=True)
class Pair:
    """A compiled PREFIX.so and PREFIX.json."""

    prefix: str

    def run(self, inputs, flags=""):
        save_npz(f"{self.prefix}.in.npz", inputs)
        ingot(f"run {self.prefix}.json -i {self.prefix}.in.npz -o {self.prefix}.out.npz {flags}")
        return load_npz(f"{self.prefix}.out.npz")

    def usual_steps(self):
        """Those of the special version, if the pair has two."""
        steps = json.loads(Path(f"{self.prefix}.json").read_text())["steps"]
        return steps[0]["then"] if steps and steps[0].get("condition") == "size.is_special" else steps

    def inspect(self):
        return ingot_json(f"inspect {self.prefix}.json")


def compile_case(case, flags="", prefix="model"):
    onnx.save(case.model, f"{prefix}.onnx")
    ingot(f"compile {prefix}.onnx -o {prefix} {flags}")
    return Pair(prefix)
