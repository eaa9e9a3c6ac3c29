"""The decoders' results as Markdown, and the bars that they miss."""

from collections.abc import Callable, Iterator, Sequence

from ..catalog import SMOLLM2
from ..report import figure, table
from ..results import TITLES
from .models import DECODERS
from .race import Entry, Phase, Result

PEERS = ["onnxruntime", "openvino"]  # they run the same file as Ingot
LLAMA_CPP = "llama.cpp"
LONG_PROMPT = 4000
LONG_PROMPT_SPEEDUP = 1.6  # of SmolLM2 in 4 bits, over ONNX Runtime


def engines_in(results: Sequence[Result]) -> list[str]:
    return list(dict.fromkeys(engine for result in results for engine in result.entries))


def cells(result: Result, engines: Sequence[str], text: Callable[[Entry], str]) -> list[str]:
    return [text(result.entries[engine]) if engine in result.entries else "" for engine in engines]


def speeds(results: Sequence[Result], phase: Phase, shown: Callable[[float], float]) -> str:
    """`shown` turns seconds into the table's unit."""
    engines = engines_in(results)
    rivals = {"Over the faster peer": PEERS} | (
        {"Over llama.cpp": [LLAMA_CPP]} if LLAMA_CPP in engines else {}
    )

    def row(result: Result) -> list[str]:
        times = cells(result, engines, lambda entry: figure(shown(entry.median_s(phase))))
        speedups = (result.speedup(phase, some) for some in rivals.values())
        return [result.model, str(result.depth), *times, *(f"{x:.2f}x" if x else "" for x in speedups)]

    return table(["Model", "Depth", *(TITLES[e] for e in engines), *rivals], [row(r) for r in results])


def errors(results: Sequence[Result]) -> str:
    engines = engines_in(results)
    rows = [
        [r.model, str(r.depth), *cells(r, engines, lambda entry: f"{entry.error:.2e}, {entry.agreement:.0%}")]
        for r in results
    ]
    return table(["Model", "Depth", *(TITLES[engine] for engine in engines)], rows)


def memory(results: Sequence[Result]) -> str:
    def row(result: Result) -> list[str]:
        share = result.bytes_a_token / result.bandwidth / result.entries["ingot"].median_s("token")
        amounts = figure(result.bytes_a_token / 1e6), figure(result.bandwidth / 1e9)
        return [result.model, str(result.depth), *amounts, f"{share:.0%}"]

    return table(["Model", "Depth", "MB a token", "Memory, GB/s", "Ingot's share"], [row(r) for r in results])


def as_markdown(results: Sequence[Result]) -> str:
    sections = {
        "Prompt, ms": speeds(results, "prompt", lambda seconds: seconds * 1e3),
        "Decoding, tokens a second": speeds(results, "token", lambda seconds: 1 / seconds),
        "Error against PyTorch, and the share of steps with the same likeliest token": errors(results),
        "Memory traffic when decoding": memory(results),
    }
    return "\n\n".join(f"### {title}\n\n{body}" for title, body in sections.items())


def misses(results: Sequence[Result]) -> Iterator[str]:
    for result in results:
        decoder = DECODERS[result.model]
        if decoder.repository != SMOLLM2 or decoder.accuracy_level is None:
            continue
        bars: list[tuple[Phase, str, float]] = [("prompt", LLAMA_CPP, 1), ("token", LLAMA_CPP, 1)]
        if result.depth >= LONG_PROMPT:
            bars.append(("prompt", "onnxruntime", LONG_PROMPT_SPEEDUP))
        for phase, rival, least in bars:
            if (speedup := result.speedup(phase, [rival])) and speedup < least:
                case = f"{result.model}, a {phase} at a depth of {result.depth}"
                yield f"{case}: the speedup over {TITLES[rival]} is {speedup:.2f}x, under {least}x"
