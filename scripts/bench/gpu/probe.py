"""`python -m bench.gpu.probe DEVICE` prints, as JSON, what the race will run on."""

import json
import sys
from typing import Any

import onnx
import torch

from ..report import machine


def probe(device: str) -> dict[str, Any]:
    found: dict[str, Any] = {"cpu": machine(), "torch": torch.__version__, "onnx": onnx.__version__}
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
