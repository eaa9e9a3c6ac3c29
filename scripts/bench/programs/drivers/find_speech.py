"""Silero VAD finds where a recording has speech."""

import sys
from pathlib import Path

import numpy as np
import torch
from silero_vad import get_speech_timestamps, load_silero_vad

model = load_silero_vad(onnx=True)
recording = torch.from_numpy(np.load(Path(sys.argv[1], "recording.npy")))
spans = get_speech_timestamps(recording, model)
np.savez(
    sys.argv[2],
    spans=[(span["start"], span["end"]) for span in spans],
    probabilities=model.audio_forward(recording, 16000),
)
