"""`python -m bench.gpu.probe DEVICE` prints, as JSON, what the race will run on."""

import json
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import onnx
import torch

from ..report import machine
from .testing import missing

# As Linux names them, on x86-64 and on AArch64.
FEATURES = "avx2 avx_vnni avx512f avx512_vnni avx512_bf16 avx512_fp16 amx_int8 amx_bf16 asimddp i8mm sve"


def probe(device: str) -> dict[str, Any]:
    flags = set(Path("/proc/cpuinfo").read_text().split())
    found: dict[str, Any] = {
        "cpu": machine(),
        "cores": len(os.sched_getaffinity(0)),
        "cpu_features": [feature for feature in FEATURES.split() if feature in flags],
        "torch": torch.__version__,
        "onnx": onnx.__version__,
        "onnxruntime": None if missing("onnxruntime") else import_module("onnxruntime").__version__,
    }
    if device == "cuda":
        if not torch.cuda.is_available():
            sys.exit("PyTorch finds no CUDA device. `--device cpu` tries everything else.")
        major, minor = torch.cuda.get_device_capability()
        found |= {
            "gpu": torch.cuda.get_device_name(),
            "compute_capability": 10 * major + minor,
            "free_gpu_bytes": torch.cuda.mem_get_info()[0],
        }
    return found


if __name__ == "__main__":
    print(json.dumps(probe(sys.argv[1])))
