"""The command line of scripts/check_gpu."""

import argparse
import importlib.util
import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from ..names import require_known
from .cases import MODELS, TENSOR_CORES
from .parts import PARTS, Parts
from .processes import OutOfTimeError, StepError, python, run
from .report import Report
from .summary import as_markdown
from .workshop import Workshop

GIB = 2**30
HOST_BYTES_A_JOB = 4 * GIB
GPU_BYTES_A_JOB = 3 * GIB


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def numbers(text: str) -> list[int]:
    return sorted({positive(word) for word in text.split(",")})


def words(text: str) -> list[str]:
    return list(dict.fromkeys(text.split(",")))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="scripts/check_gpu",
        description="Checks Ingot on this machine's GPU and CPU, and races PyTorch and ONNX Runtime.",
        epilog=f"models: {' '.join(MODELS)}",
    )
    option = parser.add_argument
    option("models", nargs="*", default=list(MODELS), help="by default, all")
    option("--parts", type=words, default=PARTS, help=f"by default, all of {','.join(PARTS)}")
    option("--device", choices=["cuda", "cpu", "opencl"], default="cuda", help="Ingot's (default: cuda)")
    option("--batches", type=numbers, default=[1, 32], help="default: 1,32")
    option("--precisions", type=words, help=f"some of {','.join(TENSOR_CORES)}")
    option("--threads", type=numbers, help="for the part cpu (default: 1, 4 and all cores)")
    option("--seconds", type=positive, default=460, help="for each part; the rest is skipped (default: 460)")
    option("--jobs", type=positive, help="exports, compiles and tests at a time")
    option("--profile", action="store_true", help="time every kernel call too")
    option("--json", type=Path, default=Path("check_gpu.json"), metavar="FILE", help="default: %(default)s")
    option("--keep", type=Path, metavar="FOLDER", help="leave the models and the compiled pairs there")

    arguments = parser.parse_args()
    require_known(parser, arguments.models, MODELS)
    if unknown := [word for word in arguments.precisions or [] if word not in TENSOR_CORES]:
        parser.error(f"no precision is named {', '.join(unknown)}; --help lists them")
    if unknown := [word for word in arguments.parts if word not in PARTS]:
        parser.error(f"no part is named {', '.join(unknown)}; --help lists them")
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
    deadline = time.monotonic() + arguments.seconds
    machine = json.loads(run(python("probe", arguments.device), deadline).splitlines()[-1])
    jobs = arguments.jobs or affordable_jobs(machine)
    workshop = Workshop(work, max(arguments.batches), jobs, keeps_files=arguments.keep is not None)
    report = Report.continuing(arguments.json, machine, arguments.device)
    Parts(arguments, workshop, report).run()
    return report


def cache_bytecode(folder: str) -> None:
    """Some installers compile none, and every step would then compile PyTorch again."""
    torch = importlib.util.find_spec("torch")
    if torch and torch.cached and not Path(torch.cached).exists():
        os.environ |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}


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
        cache_bytecode(f"{temporary}/bytecode")
        try:
            work.mkdir(parents=True, exist_ok=True)
            report = check(arguments, work)
        except OutOfTimeError:
            sys.exit("error: the time ran out before PyTorch had started")
        except (StepError, OSError) as error:
            sys.exit(f"error: {error}")
    print(as_markdown(report))
    sys.exit(0 if report.passed(arguments.parts) else 1)


if __name__ == "__main__":
    main()
