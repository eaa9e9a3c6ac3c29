"""Piper reads a text aloud. Without its noise, it does so the same way every time."""

import sys
from pathlib import Path

import numpy as np
from piper import PiperVoice, SynthesisConfig

inputs = Path(sys.argv[1])
voice = PiperVoice.load(inputs / "voice.onnx")
no_noise = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0)
sentences = voice.synthesize((inputs / "text.txt").read_text(), no_noise)
np.savez(sys.argv[2], *(sentence.audio_float_array for sentence in sentences))
