"""The speedups that the project holds itself to: on two threads, untuned, over the faster peer."""

import sys
from collections.abc import Iterable, Iterator, Sequence

from .catalog import PADDED_MINILM, SETS
from .results import Result, mean_speedup

THREADS = 2
MEANS = {"suite": 1.45, "field": 1.9}
LEAST = 1.1  # for each model of those sets
HIGHER = {PADDED_MINILM.name: 2.5}


def misses(results: Sequence[Result]) -> Iterator[str]:
    raced = {result.model: result for result in results if result.threads == THREADS}
    for name, least_mean in MEANS.items():
        members = [raced[model.name] for model in SETS[name] if model.name in raced]
        for result in members:
            if result.speedup() < (least := HIGHER.get(result.model, LEAST)):
                yield f"the speedup of {result.model} is {result.speedup():.2f}x, under {least}x"
        if len(members) == len(SETS[name]) and (mean := mean_speedup(members) or 0) < least_mean:
            yield f"the mean speedup of the set {name} is {mean:.2f}x, under {least_mean}x"


def warn(missed: Iterable[str]) -> None:
    for miss in missed:
        print(f"warning: {miss}", file=sys.stderr)
