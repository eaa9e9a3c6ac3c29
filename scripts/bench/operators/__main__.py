"""Races every supported operator against ONNX Runtime, at a size and at ten times that size."""

import argparse
import os
import re
import shlex
import statistics
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import ingot

from .. import bars, report
from ..contestants import INGOT, ContestantError, execute
from ..results import threads_title
from .case import Case
from .families import FAMILIES
from .race import Settings, Times, race

MOST_RATIO = 1.5
LEVEL = 1.05  # a race of an engine against itself varies by this much
LEAST_LEVEL_SHARE = 0.9
MOST_GROWTH = 15  # the larger job may leave a cache


@dataclass(frozen=True)
class Result:
    title: str
    small: Times
    large: Times

    @property
    def ratios(self) -> list[float]:
        return [times.ratio for times in (self.small, self.large) if times.ratio]

    @property
    def growth(self) -> float:
        return self.large.ours / self.small.ours

    def misses(self) -> Iterator[str]:
        if (worst := max(self.ratios, default=0)) > MOST_RATIO:
            yield f"{self.title} takes {worst:.2f} times as long as in ONNX Runtime"
        if self.growth > MOST_GROWTH and (self.large.ratio or self.growth) > LEVEL:
            yield f"{self.title} takes {self.growth:.0f} times as long for ten times the job"

    def row(self) -> list[str]:
        def cells(times: Times) -> list[str]:
            peer = [report.figure(times.peer), f"{times.ratio:.2f}"] if times.peer else ["", ""]
            return [report.figure(times.ours), *peer]

        return [self.title, *cells(self.small), *cells(self.large), f"{self.growth:.1f}"]


def cases(patterns: Sequence[str]) -> list[tuple[Case, Case]]:
    return [
        (small, large)
        for family in FAMILIES
        for small, large in zip(family(1), family(10), strict=True)
        if not patterns or any(p == family.__name__ or re.search(p, small.title) for p in patterns)
    ]


def unraced() -> list[str]:
    rows = execute(INGOT, "inspect", "--operators").splitlines()[2:]
    supported = {name.strip() for row in rows for name in row.split("|")[2].split(",")}
    return sorted(supported - {name for case, _ in cases([]) for name in (case.operator, *case.covers)})


def summary(results: Sequence[Result]) -> Iterator[str]:
    """Prints it, and gives what misses a bar."""
    ratios = [ratio for result in results for ratio in result.ratios] or [1]
    share = sum(ratio <= LEVEL for ratio in ratios) / len(ratios)
    print(f"\n{len(ratios)} races: {share:.0%} are level or faster. ", end="")
    print(f"The mean ratio is {statistics.geometric_mean(ratios):.2f}, and the worst {max(ratios):.2f}.")
    yield from (miss for result in results for miss in result.misses())
    if share < LEAST_LEVEL_SHARE:
        yield f"only {share:.0%} of the races are level or faster"


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark operators", description=__doc__)
    option = parser.add_argument
    names = ", ".join(family.__name__ for family in FAMILIES)
    option("patterns", nargs="*", help=f"a regular expression for titles, or one of: {names}")
    option("--threads", type=int, default=bars.THREADS)
    option("--rounds", type=int, default=3)
    option("--free", action="store_true", help="leave the dimensions that grow free, on both engines")
    option("--flags", type=shlex.split, default=[], help="for ingot compile, as in --flags='-O2'")
    arguments = parser.parse_args()
    settings = Settings(arguments.threads, arguments.rounds, arguments.free, arguments.flags)
    os.environ["INGOT_RUNTIME_LIBRARY"] = str(INGOT.absolute().with_name("libingot_runtime.so"))

    results, failures = [], []
    with tempfile.TemporaryDirectory(prefix="ingot-operators-") as name:
        for small, large in cases(arguments.patterns):
            try:
                sizes = (race(*pair, settings, Path(name)) for pair in [(small, large), (large, small)])
                results.append(Result(small.title, *sizes))
            except (ContestantError, ingot.Error) as error:
                failures.append(f"error: {small.title}: {error}")

    print(f"{report.machine()}; {threads_title(settings.threads)}. A ratio is our time over the peer's.\n")
    columns = ["Ingot, µs", "ONNX Runtime, µs", "Ratio"]
    print(
        report.table(
            ["Case", *columns, *(f"10x: {c}" for c in columns), "Growth"], [*map(Result.row, results)]
        )
    )
    bars.warn(summary(results))
    if not arguments.patterns:
        failures += [f"error: no case has {operator}" for operator in unraced()]
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
