"""`python -m bench.pipelines.export NAME...` has Optimum and CTranslate2 convert the published weights."""

import sys

import numpy as np
import scipy.io.wavfile
import scipy.signal
import transformers
from ctranslate2.converters import TransformersConverter
from optimum.exporters.onnx import main_export

from .. import tensors
from ..tensors import Tensors
from .models import MERGED, PIPELINES, RECORDINGS, WHISPER, Pipeline

RECORDING = RECORDINGS / "basic-pbx-ivr-main.wav"
TEXT = (
    "translate English to German: The committee met on Tuesday to discuss the new bridge, which will connect "
    "the old town with the harbour. Most of the members were in favour, but several of them asked who would "
    "pay for it, and how long the work would take."
)


def inputs_of(pipeline: Pipeline) -> Tensors:
    if pipeline is not WHISPER:
        return dict(
            transformers.AutoTokenizer.from_pretrained(pipeline.repository)(TEXT, return_tensors="np")
        )
    sound = scipy.signal.resample_poly(scipy.io.wavfile.read(RECORDING)[1] / 2**15, 2, 1)
    extract = transformers.AutoFeatureExtractor.from_pretrained(pipeline.repository)
    return {"input_features": np.array(extract(sound, sampling_rate=16000).input_features, np.float32)}


def export(pipeline: Pipeline) -> None:
    if not pipeline.onnx(MERGED).exists():
        main_export(pipeline.repository, pipeline.folder, pipeline.task, do_validation=False)
    TransformersConverter(pipeline.repository).convert(
        str(pipeline.converted), quantization="float32", force=True
    )
    tensors.save(pipeline.inputs, inputs_of(pipeline))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        export(PIPELINES[name])
