"""Calls a small model many times, which shows the cost of a call."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime

session = onnxruntime.InferenceSession(Path(sys.argv[1], "model.onnx"))
inputs = dict(np.load(Path(sys.argv[1], "inputs.npz")))
for _ in range(20_000):
    outputs = session.run(None, inputs)
np.savez(sys.argv[2], *outputs)
