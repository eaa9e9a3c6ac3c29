"""The method: each engine runs the whole program in a new process, in turns, and every result is checked."""

import json
import os
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from .. import tensors
from ..contestants import ContestantError, execute
from ..tensors import Tensors
from .catalog import Program

STOPWATCH = Path(__file__).with_name("stopwatch.py")


@dataclass(frozen=True)
class Session:
    """What the stopwatch saw of one InferenceSession."""

    model: str
    open_s: float
    run_s: float
    calls: int


Turn = Sequence[Session]


@dataclass(frozen=True)
class Engine:
    """A way to start a Python script."""

    command: Sequence[str | Path]
    variables: Mapping[str, str] = field(default_factory=dict)

    def run(self, program: Program, inputs: Path, folder: Path) -> tuple[Tensors, Turn]:
        results, times = folder / "results.npz", folder / "times.json"
        results.unlink(missing_ok=True)
        inherited = {name: v for name, v in os.environ.items() if not name.startswith(("PYTHON", "INGOT"))}
        # The stopwatch's folder must not be searched: its modules would hide the programs' own.
        variables = inherited | {"PYTHONSAFEPATH": "1"} | dict(self.variables)
        execute(*self.command, STOPWATCH, times, program.driver, inputs, results, env=variables, cwd=folder)
        return tensors.load(results), [Session(**record) for record in json.loads(times.read_text())]


def check(program: Program, actual: Tensors, expected: Tensors) -> float:
    """Insists on equal texts and integers, and on close floats, whose largest error it returns."""
    if actual.keys() != expected.keys():
        raise ContestantError(f"wrong answer: results {list(actual)} in place of {list(expected)}")
    if not expected or not all(array.size for array in expected.values()):
        raise ContestantError("a result is empty, so a match would prove nothing")
    floats = {name: array for name, array in expected.items() if array.dtype.kind == "f"}
    for name in expected.keys() - floats.keys():
        if not np.array_equal(actual[name], expected[name]):
            raise ContestantError(f"wrong answer: {name} are\n{actual[name]}\nin place of\n{expected[name]}")
    error = tensors.relative_error(actual, floats)
    if error >= program.tolerance:
        raise ContestantError(f"wrong answer: error {error:.1e}")
    return error


@dataclass(frozen=True)
class Comparison:
    """One quantity, as each round measured it."""

    ingot: Sequence[float]
    peer: Sequence[float]

    @property
    def speedup(self) -> float:
        """The median of the rounds' ratios, in which a slow spell of the machine cancels out."""
        return statistics.median(theirs / ours for ours, theirs in zip(self.ingot, self.peer, strict=True))


@dataclass
class Result:
    program: Program
    cold: Turn  # Ingot's, with nothing in its cache
    error: float = 0
    ingot: list[Turn] = field(default_factory=list)
    peer: list[Turn] = field(default_factory=list)

    def compare(self, quantity: Callable[[Turn], float]) -> Comparison:
        return Comparison([quantity(turn) for turn in self.ingot], [quantity(turn) for turn in self.peer])

    def running(self) -> Comparison:
        return self.compare(lambda turn: sum(session.run_s for session in turn))

    def opening(self, session: int) -> Comparison:
        return self.compare(lambda turn: turn[session].open_s)


def race(program: Program, ingot: Engine, peer: Engine, rounds: int, folder: Path) -> Result:
    """With no rounds, only checks the results."""
    expected, _ = peer.run(program, program.inputs, folder)
    actual, cold = ingot.run(program, program.inputs, folder)
    result = Result(program, cold, check(program, actual, expected))
    order = [(peer, result.peer), (ingot, result.ingot)]
    for _ in range(rounds):
        for engine, turns in order:
            actual, turn = engine.run(program, program.inputs, folder)
            result.error = max(result.error, check(program, actual, expected))
            turns.append(turn)
        order.reverse()  # nobody always goes first
    return result
