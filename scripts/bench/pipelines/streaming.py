"""Silero VAD, whose Context keeps its state, against ONNX Runtime with the state passed by hand."""

import importlib.util
import subprocess
from pathlib import Path

import numpy as np
import scipy.io.wavfile
import scipy.signal

import ingot

from ..contestants import INGOT
from ..peer import OnnxRuntime
from .models import RECORDINGS

CHUNKS = 1000


def largest_differences(folder: Path) -> dict[str, float]:
    """In the probability of speech, by the kind of sound."""
    package = importlib.util.find_spec("silero_vad")  # importing it would load PyTorch
    assert package
    assert package.origin
    path = Path(package.origin).with_name("data") / "silero_vad.onnx"
    subprocess.run(
        [INGOT, "compile", path, "-q", "-o", folder / "vad", "--state", "state=stateN"], check=True
    )
    context = ingot.Context(ingot.Model(folder / "vad"), threads=1)
    peer = OnnxRuntime()
    peer.load_file(path, {}, 1)

    def largest_difference(sound: np.ndarray, rate: int) -> float:
        context.reset_states()
        state, largest = np.zeros((2, 1, 128), np.float32), 0.0
        hop = rate * 32 // 1000
        for start in range(0, CHUNKS * hop, hop):
            inputs = {
                "input": sound[None, start : start + hop * 9 // 8].astype(np.float32),
                "sr": np.array(rate),
            }
            expected, state = peer.session.run(None, inputs | {"state": state})
            largest = max(largest, float(np.abs(context.run(inputs)["output"] - expected).max()))
        return largest

    speech = scipy.io.wavfile.read(RECORDINGS / "demo-instruct.wav")[1] / 2**15
    resampled = scipy.signal.resample_poly(speech, 2, 1)
    hiss = np.random.default_rng(0).normal(0, 0.003, resampled.size)
    return {
        "speech as recorded, at 8 kHz": largest_difference(speech, 8000),
        "resampled to 16 kHz": largest_difference(resampled, 16000),
        "the same, with a faint hiss": largest_difference(resampled + hiss, 16000),
    }
