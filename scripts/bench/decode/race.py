"""The method: hold Ingot against the float model, then time the engines in turns."""

import json
import math
import statistics
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import onnx

from ..contestants import INGOT, ContestantError, Server, execute, serving
from ..race import PAUSE_S
from ..results import median_ratio
from ..tensors import TOLERANCE
from .last_token import keep_last_logits
from .models import PAST, PRESENT, SHORT_DEPTH, STEPS, Decoder
from .serve import Pass

Phase = Literal["prompt", "token"]


@dataclass
class Entry:
    """One engine's figures. In each phase, it has the rounds of its fastest variant."""

    error: float
    agreement: float
    rounds_s: dict[Phase, list[float]]

    def median_s(self, phase: Phase) -> float:
        return statistics.median(self.rounds_s[phase])


@dataclass
class Result:
    model: str
    depth: int
    bytes_a_token: float
    bandwidth: float  # in bytes a second, the best of the rounds
    entries: dict[str, Entry]

    def speedup(self, phase: Phase, rivals: Iterable[str]) -> float | None:
        """Over the fastest of those that ran."""
        ours = self.entries["ingot"].rounds_s[phase]
        theirs = (self.entries[rival].rounds_s[phase] for rival in rivals if rival in self.entries)
        return min((median_ratio(rounds, ours) for rounds in theirs), default=None)


@dataclass(frozen=True)
class Rules:
    threads: int
    rounds: dict[int, int]  # at each depth
    flags: Sequence[str]
    has_openvino: bool


class Contestant(Server):
    def __init__(self, engine: str, decoder: Decoder, file: Path, threads: int, longest: int) -> None:
        super().__init__("bench.decode.serve", engine, decoder.name, file, threads, longest)
        self.answer()
        self.warm_up = self.take_turn(SHORT_DEPTH)

    def take_turn(self, depth: int) -> Pass:
        time.sleep(PAUSE_S)
        return Pass(**self.ask(depth))


def entries_of(passes: dict[str, list[Pass]]) -> dict[str, Entry]:
    variants: dict[str, list[list[Pass]]] = {}
    for name, rounds in passes.items():
        variants.setdefault(name.partition("/")[0], []).append(rounds)

    def entry(each: list[list[Pass]]) -> Entry:
        prompts = min(([p.prompt_s for p in rounds] for rounds in each), key=statistics.median)
        tokens = min(([p.token_s for p in rounds] for rounds in each), key=statistics.median)
        return Entry(each[0][0].error, each[0][0].agreement, {"prompt": prompts, "token": tokens})

    return {engine: entry(each) for engine, each in variants.items()}


def check(ours: Pass, peer: Pass, flags: Sequence[str]) -> None:
    """With --weights among the flags, the error is the user's choice."""
    is_converted = any(flag.startswith("--weights") for flag in flags)
    if ours.error >= max(TOLERANCE, 2 * peer.error) and not is_converted:
        raise ContestantError(f"wrong answer: error {ours.error:.1e}")


def bytes_a_token(graph: onnx.GraphProto, depth: int) -> float:
    """What a step cannot avoid reading: the operands of the products as the file has them, and the cache."""
    operands = {name for node in graph.node if node.op_type.startswith("MatMul") for name in node.input}
    weights = sum(onnx.numpy_helper.to_array(t).nbytes for t in graph.initializer if t.name in operands)
    shapes = (port.type.tensor_type.shape.dim for port in graph.input if port.name.startswith(PAST))
    entry = sum(4 * math.prod(max(dim.dim_value, 1) for dim in shape) for shape in shapes)
    return float(weights + entry * (depth + STEPS / 2))


class MemoryProbe:
    """`ingot bench --profile` times plain reads of as much memory as its model touches, up to 128 MiB."""

    def __init__(self, threads: int, folder: Path) -> None:
        self.threads, self.pair = threads, folder / "probe"
        graph = "probe (float[20000000] x) => (float[20000000] y) { y = Relu(x) }"
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}')
        onnx.save(model, folder / "probe.onnx")
        execute(INGOT, "compile", folder / "probe.onnx", "-o", self.pair)

    def bytes_a_second(self) -> float:
        time.sleep(PAUSE_S)
        flags = ["--threads", self.threads, "--fill-mode", "zeros", "--repeat", 1, "--profile", "--json"]
        report = json.loads(execute(INGOT, "bench", self.pair, *flags))
        return float(report["bandwidths"][-1]["gb_per_s"] * 1e9)


def race(decoder: Decoder, rules: Rules, folder: Path) -> Iterator[Result]:
    model, file, pair = onnx.load(decoder.onnx), folder / "model.onnx", folder / "model"
    keep_last_logits(model)
    onnx.save(model, file)
    execute(INGOT, "compile", file, "-o", pair, "--dim=batch=1", f"--cache={PAST}*={PRESENT}*", *rules.flags)
    files = {"ingot": pair, "onnxruntime": file} | ({"openvino": file} if rules.has_openvino else {})
    if decoder.gguf:
        files |= {"llama.cpp/flash": decoder.gguf, "llama.cpp/plain": decoder.gguf}
    depths = decoder.depths_among(rules.rounds)
    probe = MemoryProbe(rules.threads, folder)

    def start(engine: str) -> Contestant:
        return Contestant(engine, decoder, files[engine], rules.threads, max([SHORT_DEPTH, *depths]))

    with serving(list(files), start) as contestants:
        check(contestants[0].warm_up, contestants[1].warm_up, rules.flags)
        for depth in depths:
            passes: dict[str, list[Pass]] = {contestant.engine: [] for contestant in contestants}
            bandwidth = 0.0
            for _ in range(rules.rounds[depth]):
                for contestant in contestants:
                    passes[contestant.engine].append(contestant.take_turn(depth))
                contestants.append(contestants.pop(0))  # nobody always goes first
                check(passes["ingot"][-1], passes["onnxruntime"][-1], rules.flags)
                bandwidth = max(bandwidth, probe.bytes_a_second())
            entries = entries_of({engine: passes[engine] for engine in files if engine in passes})
            yield Result(decoder.name, depth, bytes_a_token(model.graph, depth), bandwidth, entries)
