"""Optimum transcribes recordings with Whisper-tiny."""

import sys
from pathlib import Path

import numpy as np
from optimum.onnxruntime import ORTModelForSpeechSeq2Seq
from transformers import AutoProcessor

inputs = Path(sys.argv[1])
processor = AutoProcessor.from_pretrained(inputs)
model = ORTModelForSpeechSeq2Seq.from_pretrained(inputs)

texts = []
for recording in sorted(inputs.glob("*.npy")):
    features = processor(np.load(recording), sampling_rate=16000, return_tensors="pt").input_features
    texts += processor.batch_decode(model.generate(features), skip_special_tokens=True)
np.savez(sys.argv[2], texts=texts)
