"""`--weights int4` with samples, against the same without."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .. import report, tensors
from ..decode import engines
from ..decode.models import DECODERS, PAST, PRESENT
from .builds import NO_BUDGET, Build
from .encoders import in_turns
from .models import Subject


@dataclass(frozen=True)
class Outcome:
    """Each pair of figures is with samples and without."""

    name: str
    compile_s: float
    bits: float  # of the library's weights, for each of the model's
    agreements: Sequence[float]
    tokens_a_second: Sequence[float]


def decode(engine: engines.Ingot, sample: Path) -> tuple[NDArray[np.intp], float]:
    """Feeds a text token by token. Gives the likeliest token after each, and the median seconds of a step."""
    text = tensors.load(sample)["input_ids"]
    engine.start_over()
    picks, seconds = [], []
    for step in range(text.size):
        inputs = {"input_ids": text[:, step : step + 1], "position_ids": np.full((1, 1), step)}
        inputs["attention_mask"] = np.ones((1, step + 1), np.int64)
        run = engine.prepare(inputs)
        start = time.perf_counter()
        run()
        seconds.append(time.perf_counter() - start)
        picks.append(engine.logits().argmax())
    return np.array(picks), statistics.median(seconds)


def measure(subject: Subject, folder: Path, threads: int, rounds: int) -> Outcome:
    cached = f"--cache={PAST}*={PRESENT}*"
    floats = Build(subject, folder / "float", [cached])
    flags = [cached, "--weights=int4"]
    calibrated = Build(
        subject, folder / "calibrated", [*flags, f"--calibration={subject.calibration}", NO_BUDGET]
    )
    builds = calibrated, Build(subject, folder / "nearest", flags)
    rounded = [
        engines.Ingot(engines.Setup(DECODERS[subject.name], build.graph, threads, 0)) for build in builds
    ]
    samples = subject.unseen_files
    wanted = [floats.outputs(sample)["logits"][0].argmax(1) for sample in samples]

    def agreement(engine: engines.Ingot) -> float:
        return float(np.mean(np.equal([decode(engine, sample)[0] for sample in samples], wanted)))

    def speed(engine: engines.Ingot) -> float:
        return 1 / decode(engine, samples[0])[1]

    speeds = in_turns([partial(speed, engine) for engine in rounded], rounds)
    bits = 32 * calibrated.report["weight_bytes"] / floats.report["weight_bytes"]
    return Outcome(subject.name, calibrated.compile_s, bits, list(map(agreement, rounded)), speeds)


def table(outcomes: Sequence[Outcome]) -> str:
    def row(one: Outcome) -> list[str]:
        speed, usual = one.tokens_a_second
        agreements = (f"{share:.1%}" for share in one.agreements)
        return [
            one.name,
            f"{one.compile_s:.0f}",
            f"{one.bits:.2f}",
            *agreements,
            f"{speed:.0f}",
            f"{speed / usual:.2f}x",
        ]

    header = ["Model", "Compile, s", "Bits a weight", "Same token", "Without samples", "Tokens a second"]
    return report.table([*header, "Over that without samples"], list(map(row, outcomes)))
