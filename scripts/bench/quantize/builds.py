"""A model, compiled with some flags."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

from .. import tensors
from ..contestants import INGOT, execute
from ..tensors import Tensors
from .models import Subject

NO_BUDGET = "--max-error=1e9"


class Build:
    def __init__(self, subject: Subject, prefix: Path, flags: Sequence[str]) -> None:
        self.graph = prefix.with_suffix(".json")
        start = time.perf_counter()
        self.report = json.loads(execute(INGOT, "compile", subject.onnx, "-o", prefix, "--json", *flags))
        self.compile_s = time.perf_counter() - start

    def outputs(self, sample: Path) -> Tensors:
        path = self.graph.with_suffix(".npz")
        execute(INGOT, "run", self.graph, "-i", sample, "-o", path)
        return tensors.load(path)
