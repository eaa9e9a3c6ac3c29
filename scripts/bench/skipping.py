"""Measures what skipping gains and costs: in causal attention, over long contexts, and with no padding."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from . import bars, report, tensors
from .__main__ import export_missing
from .catalog import PADDED_MINILM, Model, Source
from .contestants import INGOT, Ingot, execute
from .results import threads_title

WIDTH = 64  # of a head
TOKENS = 4096
LENGTHS = [2000, 4000, 8000, 16000, 32000]
MOST_CAUSAL_SHARE = 0.6
MOST_UNPADDED_SHARE = 1.02

UNMASKED = "y = Attention(q, k, v)"
CAUSAL = {
    "an attribute": "y = Attention<is_causal = 1>(q, k, v)",
    "a computed mask": """
        length = Shape<start = 2, end = 3>(q)
        square = Concat<axis = 0>(length, length)
        ones = ConstantOfShape<value = bool[1] {1}>(square)
        visible = Trilu<upper = 0>(ones)
        y = Attention(q, k, v, visible)""",
    "a mask that is data": "y = Attention(q, k, v, mask)",
}


@dataclass(frozen=True)
class Scratch(Model):
    """A model that is written for one measurement."""

    place: Path = Path()

    @property
    def folder(self) -> Path:
        return self.place


def attention(
    within: Path, body: str, heads: int, queries: int, keys: int, takes_mask: bool = False
) -> Ingot:
    """Its lengths are free. The mask that it may take is causal."""
    model = Scratch("attention", Source.HUB, "", place=Path(tempfile.mkdtemp(dir=within)))
    generator = np.random.default_rng(0)
    lengths = {"q": queries, "k": keys, "v": keys}
    inputs = {
        name: generator.standard_normal((1, heads, n, WIDTH), np.float32) for name, n in lengths.items()
    }
    ports = [f"float[1, {heads}, {'queries' if name == 'q' else 'keys'}, {WIDTH}] {name}" for name in inputs]
    if takes_mask:
        inputs["mask"] = np.tri(queries, keys, dtype=bool)
        ports.append("bool[queries, keys] mask")
    graph = f"attention ({', '.join(ports)}) => (float[1, {heads}, queries, {WIDTH}] y) {{ {body} }}"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 11, opset_import: ["" : 23]> {graph}'), model.onnx)
    tensors.save(model.inputs, inputs)
    return Ingot(model, model.folder, [])


def share_of_time(pair: Ingot, baseline: Ingot, inputs: Path, threads: int) -> float:
    flags = ["--baseline", baseline.graph, "--inputs", inputs, "--threads", threads, "--repeat", 15, "--json"]
    return 1 + json.loads(execute(INGOT, "bench", pair.graph, *flags))["slowdown_percent"] / 100


def causal_shares(folder: Path, threads: int) -> Iterator[tuple[str, float, float]]:
    # A pair and its baseline must have the same inputs, so all take the mask that one of them reads.
    unmasked = attention(folder, UNMASKED, 4, TOKENS, TOKENS, takes_mask=True)
    for spelling, body in CAUSAL.items():
        causal = attention(folder, body, 4, TOKENS, TOKENS, takes_mask=True)
        share = share_of_time(causal, unmasked, causal.model.inputs, threads)
        yield f"Causal by {spelling}, against unmasked", share, MOST_CAUSAL_SHARE


def unpadded_share(folder: Path, threads: int) -> tuple[str, float, float]:
    export_missing([PADDED_MINILM])
    inputs = dict(tensors.load(PADDED_MINILM.inputs))
    inputs["attention_mask"] = np.ones_like(inputs["attention_mask"])
    tensors.save(folder / "unpadded.npz", inputs)
    skipping, plain = (
        Ingot(PADDED_MINILM, Path(tempfile.mkdtemp(dir=folder)), flags)
        for flags in ([], ["--disabled-pass=skip-padding"])
    )
    share = share_of_time(skipping, plain, folder / "unpadded.npz", threads)
    return "No padding, with skip-padding against without", share, MOST_UNPADDED_SHARE


def long_context(folder: Path, keys: int, threads: int) -> list[str]:
    """Nanoseconds are for each head, query and key that it sees."""
    prompt = attention(folder, CAUSAL["an attribute"], 1, keys, keys)
    step = attention(folder, UNMASKED, 8, 1, keys)
    tensors_mib = 4 * keys * WIDTH * 4 / 2**20
    figures = [
        prompt.median_ms(threads, 3) * 1e6 / (keys * (keys + 1) / 2),
        prompt.run_api()[1] - tensors_mib,
        step.median_ms(threads, 50) * 1e6 / (8 * keys),
    ]
    return [f"{keys:,}", *map(report.figure, figures)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark skipping", description=__doc__)
    parser.add_argument("--threads", type=int, default=bars.THREADS)
    threads = parser.parse_args().threads
    with tempfile.TemporaryDirectory(prefix="ingot-skipping-") as name:
        folder = Path(name)
        shares = [unpadded_share(folder, threads), *causal_shares(folder, threads)]
        lengths = [long_context(folder, keys, threads) for keys in LENGTHS]

    print(f"{report.machine()}; {threads_title(threads)}.\n")
    rows = [[case, f"{share:.3f}", f"{most}"] for case, share, most in shares]
    print(report.table(["Case", "Share of the time", "At most"], rows), end="\n\n")
    header = ["Keys", "Causal prompt, ns a key", "Its memory beside the tensors, MiB", "One query, ns a key"]
    print(report.table(header, lengths))
    bars.warn(f"{case}: {share:.3f} is over {most}" for case, share, most in shares if share > most)


if __name__ == "__main__":
    main()
