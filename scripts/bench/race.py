"""The method: check the answers, then time the contestants in turns."""

import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial

from .contestants import ContestantError, Ingot, Peer, serving
from .results import Entry, Result
from .tensors import TOLERANCE, Tensors, relative_error

REFERENCE = "onnxruntime"
TURN_MS = 250
MIN_REPEAT = 3
LONGEST_TURN_MS = 1000  # a slow model gets fewer calls rather than a longer turn
PAUSE_S = 0.15  # idle workers spin for a while, and would take the next contestant's cores

Timer = Callable[[int], float]  # from a repeat count to the median milliseconds


def checked_entry(ingot: Ingot, expected: Tensors, threads: int) -> tuple[Entry, float]:
    """Also gives the error through the C++ API. A wrong answer from Ingot is never timed."""
    cli_error = relative_error(ingot.run_cli(threads), expected)
    api_outputs, peak_mib = ingot.run_api()
    api_error = relative_error(api_outputs, expected)
    if max(cli_error, api_error) >= TOLERANCE:
        raise ContestantError(f"wrong answer: error {cli_error:.1e} by CLI, {api_error:.1e} by C++ API")
    return Entry(cli_error, peak_mib), api_error


def check(ingot: Ingot, peers: Sequence[Peer], threads: int) -> Result:
    """Holds every contestant against the first peer."""
    expected = peers[0].outputs
    entry, api_error = checked_entry(ingot, expected, threads)
    return Result(
        model=ingot.model.name,
        in_mean=ingot.model.in_mean,
        threads=threads,
        compile_s=ingot.compile_s,
        api_error=api_error,
        ingot=entry,
        peers={p.engine: Entry(relative_error(p.outputs, expected), p.peak_mib, p.load_ms) for p in peers},
        file_mib=ingot.model.file_mib,
        library_mib=ingot.library_mib,
    )


def take_turns(
    pairs: Sequence[tuple[Ingot, Entry]], peers: Sequence[Peer], result: Result, rounds: int
) -> None:
    turns: list[tuple[Timer, Entry]] = [(partial(p.median_ms, result.threads), entry) for p, entry in pairs]
    turns += [(peer.median_ms, result.peers[peer.engine]) for peer in peers]
    call_ms = peers[0].median_ms(1)
    repeat = max(round(TURN_MS / call_ms), min(MIN_REPEAT, int(LONGEST_TURN_MS / call_ms)), 1)
    for _ in range(rounds):
        for timer, entry in turns:
            time.sleep(PAUSE_S)
            entry.rounds_ms.append(timer(repeat))
        turns = turns[1:] + turns[:1]  # nobody always goes first


def race(ingot: Ingot, tuned: Ingot | None, other_peers: Sequence[str], threads: int, rounds: int) -> Result:
    """With no rounds, only checks the answers."""
    start = partial(Peer, model=ingot.model, threads=threads, folder=ingot.folder)
    with serving([REFERENCE, *other_peers], start) as peers:
        result = check(ingot, peers, threads)
        pairs = [(ingot, result.ingot)]
        if tuned:
            result.tuned, _ = checked_entry(tuned, peers[0].outputs, threads)
            pairs.append((tuned, result.tuned))
        if rounds > 0:
            take_turns(pairs, peers, result, rounds)
            for pair, entry in pairs:
                entry.load_ms = statistics.median(pair.load_times_ms[-rounds:])
        return result
