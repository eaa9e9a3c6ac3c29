"""The command line of scripts/check_gpu."""

import argparse
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from .cases import MODELS, TENSOR_CORES, Case, Result
from .processes import OutOfTimeError, StepError, python, run
from .report import Report
from .steps import Steps

GIB = 2**30
HOST_BYTES_A_JOB = 4 * GIB
GPU_BYTES_A_JOB = 3 * GIB


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def batches(text: str) -> list[int]:
    return sorted({positive(word) for word in text.split(",")})


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/check_gpu",
        description="Exports the suite, checks Ingot's answers against PyTorch, and races the two.",
        epilog=f"models: {' '.join(MODELS)}",
    )
    option = parser.add_argument
    option("models", nargs="*", default=list(MODELS), help="by default, all")
    option("--device", choices=["cuda", "cpu", "opencl"], default="cuda", help="Ingot's (default: cuda)")
    option("--batches", type=batches, default=[1, 32], help="default: 1,32")
    option("--precisions", type=lambda text: text.split(","), help=f"some of {','.join(TENSOR_CORES)}")
    option("--seconds", type=positive, default=460, help="skip what is unfinished by then (default: 460)")
    option("--jobs", type=positive, help="exports and compiles at a time")
    option("--profile", action="store_true", help="time every kernel call too")
    option("--json", type=Path, default=Path("check_gpu.json"), metavar="FILE", help="default: %(default)s")
    option("--keep", type=Path, metavar="FOLDER", help="leave the models and the compiled pairs there")

    arguments = parser.parse_args()
    if unknown := [word for word in arguments.models if word not in MODELS]:
        parser.error(f"no model is named {', '.join(unknown)}; --help lists them")
    if unknown := [word for word in arguments.precisions or [] if word not in TENSOR_CORES]:
        parser.error(f"no precision is named {', '.join(unknown)}; --help lists them")
    if arguments.device != "cuda" and "tf32" in (arguments.precisions or []):
        parser.error("only CUDA has tf32")
    if not os.access(arguments.json.parent, os.W_OK):
        parser.error(f"cannot write {arguments.json}; choose another file with --json")
    return arguments


def affordable_jobs(machine: dict[str, Any]) -> int:
    host_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    limits = [len(os.sched_getaffinity(0)), host_bytes // HOST_BYTES_A_JOB]
    if "free_gpu_bytes" in machine:
        limits.append(machine["free_gpu_bytes"] // GPU_BYTES_A_JOB)
    return max(1, min(limits))


def check(arguments: argparse.Namespace, work: Path) -> Report:
    start = time.monotonic()
    deadline = start + arguments.seconds
    machine = json.loads(run(python("probe", arguments.device), deadline).splitlines()[-1])
    steps = Steps(
        device=arguments.device,
        compute_capability=machine.get("compute_capability", 0),
        largest_batch=max(arguments.batches),
        jobs=arguments.jobs or affordable_jobs(machine),
        work=work,
        keep=arguments.keep is not None,
        profile=arguments.profile,
        deadline=deadline,
    )
    report = Report(machine, arguments.device, steps.sample(), results=[], seconds=0)

    precisions = arguments.precisions or (TENSOR_CORES if steps.compute_capability >= 80 else ["float32"])
    models = dict.fromkeys(arguments.models)
    for precision in dict.fromkeys(precisions):
        results = [Result(Case(model, batch, precision)) for batch in arguments.batches for model in models]
        print(f"{time.monotonic() - start:.0f} s: compiling {precision}", file=sys.stderr)
        steps.prepare(results)
        print(f"{time.monotonic() - start:.0f} s: racing", file=sys.stderr)
        steps.race(results)
        report.results += results
        report.seconds = time.monotonic() - start
        arguments.json.write_text(report.as_json())
    return report


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory(prefix="ingot-check-") as temporary:
        work = (arguments.keep or Path(temporary)).resolve()
        # The driver's usual cache may be off, or too small for the suite.
        os.environ |= {
            "CUDA_CACHE_PATH": f"{temporary}/driver-cache",
            "CUDA_CACHE_MAXSIZE": str(2 * GIB),
            "CUDA_CACHE_DISABLE": "0",
        }
        try:
            work.mkdir(parents=True, exist_ok=True)
            report = check(arguments, work)
        except OutOfTimeError:
            sys.exit("error: the time ran out before PyTorch had started")
        except (StepError, OSError) as error:
            sys.exit(f"error: {error}")
    print(report.as_markdown())
    sys.exit(0 if report.passed() else 1)


if __name__ == "__main__":
    main()
