"""`scripts/benchmark int8`: races the peers on the files that ONNX Runtime's quantizer writes."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from .. import report, tensors
from ..__main__ import add_openvino_option
from ..contestants import INGOT, ContestantError, Ingot, Peer, execute, serving
from ..names import require_known
from ..peer import ENGINES
from ..race import take_turns
from ..results import TITLES, Entry, Result, peers_in, threads_title
from ..tensors import Tensors
from .models import MODELS, WORST_ERROR_RATIO, Quantized

USUAL, EXACT, OPENVINO = "onnxruntime", "onnxruntime-exact", "openvino"


def outputs_on_samples(model: Quantized, run: Callable[[Tensors], Tensors]) -> Tensors:
    samples = tensors.load(model.samples)
    inputs = (dict(zip(samples, arrays, strict=True)) for arrays in zip(*samples.values(), strict=True))
    return {"output": np.stack([run(sample)["output"].copy() for sample in inputs])}


def ingot_outputs(ingot: Ingot, model: Quantized) -> Tensors:
    def run(inputs: Tensors) -> Tensors:
        given, taken = ingot.folder / "sample.npz", ingot.folder / "answer.npz"
        tensors.save(given, inputs)
        execute(INGOT, "run", ingot.graph, "-i", given, "-o", taken)
        return tensors.load(taken)

    return outputs_on_samples(model, run)


def peer_outputs(model: Quantized, threads: int, peer: str) -> Tensors:
    engine = ENGINES[peer]()
    engine.load(model, threads)
    return outputs_on_samples(model, engine.bind)


def check(ingot: Ingot, model: Quantized, threads: int, engines: Sequence[str]) -> tuple[Result, float]:
    """Also gives how far saturation moves the peer's answers, which is 0 if no sum saturates."""
    answers = {peer: peer_outputs(model, threads, peer) for peer in engines}
    floats = tensors.load(model.float_outputs)
    peers = {name: Entry(tensors.relative_error(answer, floats), 0) for name, answer in answers.items()}
    error = tensors.relative_error(ingot_outputs(ingot, model), floats)
    if error > WORST_ERROR_RATIO * peers[EXACT].error:
        raise ContestantError(f"wrong answer: error {error:.3f}, where the peer has {peers[EXACT].error:.3f}")
    sizes = model.file_mib, ingot.library_mib
    result = Result(model.name, True, threads, ingot.compile_s, error, Entry(error, 0), peers, *sizes)
    return result, tensors.relative_error(answers[USUAL], answers[EXACT])


def time_in_turns(ingot: Ingot, result: Result, rounds: int) -> None:
    start = partial(Peer, model=ingot.model, threads=result.threads, folder=ingot.folder)
    with serving(list(result.peers), start) as peers:
        take_turns([(ingot, result.ingot)], peers, result, rounds)


def errors(results: Sequence[Result], shifts: dict[str, float]) -> str:
    def row(result: Result) -> list[str]:
        figures = (f"{entry.error:.4f}" for entry in [result.ingot, *result.peers.values()])
        saturates = f"yes, by {shift:.3f}" if (shift := shifts[result.model]) else "no"
        return [result.model, *figures, saturates, *map(report.figure, (result.file_mib, result.library_mib))]

    engines = (TITLES[engine] for engine in ["ingot", *peers_in(results)])
    header = ["Model", *engines, "ONNX Runtime saturates", "File, MiB", "Library, MiB"]
    return report.table(header, [row(result) for result in results])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/benchmark int8",
        description="Races the peers on quantized models, and holds all against the float model.",
    )
    option = parser.add_argument
    option("models", nargs="*", default=list(MODELS), help=f"by default, all of: {' '.join(MODELS)}")
    option("--threads", type=int, default=len(os.sched_getaffinity(0)))
    option("--rounds", type=int, default=5, help="turns that each contestant takes (default: 5)")
    option("--check", dest="rounds", action="store_const", const=0, help="measure the errors; time nothing")
    add_openvino_option(parser)
    arguments = parser.parse_args()
    require_known(parser, arguments.models, MODELS)
    return arguments


def main() -> None:
    arguments = parse_arguments()
    if missing := [name for name in arguments.models if not MODELS[name].folder.exists()]:
        subprocess.run([sys.executable, "-m", "bench.int8.export", *missing], check=True)

    engines = [USUAL, EXACT, OPENVINO] if arguments.openvino else [USUAL, EXACT]
    results, shifts, failed = [], {}, []
    for name in arguments.models:
        try:
            with tempfile.TemporaryDirectory(prefix="ingot-benchmark-") as folder:
                ingot = Ingot(MODELS[name], Path(folder), [])
                result, shifts[name] = check(ingot, MODELS[name], arguments.threads, engines)
                if arguments.rounds:
                    time_in_turns(ingot, result, arguments.rounds)
            results.append(result)
            print(f"{name}: error {result.ingot.error:.4f}", file=sys.stderr)
        except ContestantError as error:
            print(f"{name}: {error}", file=sys.stderr)
            failed.append(name)

    print(f"{report.machine()}; {threads_title(arguments.threads)}. A speedup is over the fastest peer.")
    for reduces_range, title in [(False, "Weights of 8 bits"), (True, "Weights of 7 bits")]:
        group = [result for result in results if MODELS[result.model].reduces_range == reduces_range]
        if group and arguments.rounds:
            print(f"\n### {title}\n\n{report.speeds(group)}")
    print(f"\n### Errors against the float model, and sizes\n\n{errors(results, shifts)}")
    if failed:
        sys.exit(f"error: failed, and missing from the results: {', '.join(failed)}")


if __name__ == "__main__":
    main()
