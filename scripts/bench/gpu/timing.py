"""Contestants in one process, timed in turns."""

import statistics
import time
from collections.abc import Callable, Mapping

Call = Callable[[], object]


def median_ms(call: Call, turn_s: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + turn_s
    while not times or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def take_turns(
    contestants: Mapping[str, Call], rounds: int, turn_s: float, pause_s: float = 0
) -> dict[str, list[float]]:
    """A call must return only when its result is ready."""
    rounds_ms: dict[str, list[float]] = {name: [] for name in contestants}
    order = list(contestants)
    for _ in range(rounds):
        for name in order:
            time.sleep(pause_s)
            rounds_ms[name].append(median_ms(contestants[name], turn_s))
        order = order[1:] + order[:1]  # nobody always goes first
    return rounds_ms
